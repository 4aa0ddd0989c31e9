"""Rebuilding a bundle's graphs and indexes from its stable files."""

import shutil
from pathlib import Path

from models.algorithms import registry
from models.bundle import manifest as bundle
from models.bundle.manifest import Bundle


def upgrade(folder: Path) -> Bundle:
    """Write a new bundle beside the old one, whose files running workers may have mapped."""
    manifest = bundle.read_manifest(folder)
    stable = {name: sha for name, sha in manifest.checksums.items() if not bundle.is_derived(name)}
    bundle.verify(folder, stable)
    version = bundle.new_version(manifest.started_at)
    draft = folder.with_name(bundle.DRAFT + version)
    try:
        for name in stable:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, draft / name)
        for model, model_folder in manifest.folders.items():
            registry.trainer(model).compile(draft / model_folder)
        changes = {"version": version, "graphs": bundle.GRAPHS}
        return bundle.seal(draft, manifest.model_copy(update=changes))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
