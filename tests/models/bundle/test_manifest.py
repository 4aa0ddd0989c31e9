import hashlib
import json
import os
import shutil

import pytest

from models.algorithms.cooccurrence.config import CooccurrenceConfig
from models.bundle import manifest
from models.bundle.manifest import FORMAT, MANIFEST, Bundle, current_version
from models.core.errors import BundleError


@pytest.fixture
def folder(artifacts, tmp_path):
    return shutil.copytree(artifacts / current_version(artifacts), tmp_path / "v1")


@pytest.mark.parametrize("name", ["eager/tables.safetensors", "items.parquet", MANIFEST])
@pytest.mark.parametrize(
    "damage", [lambda p: p.unlink(), lambda p: p.write_bytes(p.read_bytes()[:-9])]
)
def test_a_damaged_bundle_is_refused_by_name(folder, name, damage):
    damage(folder / name)
    with pytest.raises(BundleError, match=f"v1 is damaged: {name}"):
        Bundle.open(folder)


def test_a_newer_format_is_refused_by_name(folder):
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(BundleError, match=f"v1 has format {FORMAT + 1}"):
        Bundle.open(folder)


def test_a_newer_format_of_one_model_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"format": 99, "added_later": 1}')
    with pytest.raises(BundleError, match=f"{tmp_path.name} has format 99"):
        CooccurrenceConfig.load(tmp_path)


def test_a_folder_without_a_bundle_says_what_to_do(tmp_path):
    with pytest.raises(BundleError, match="tandem train"):
        Bundle.current(tmp_path)


def test_a_bundle_holds_only_portable_files_that_anyone_may_read(folder, encoder):
    for path in filter(lambda p: p.is_file(), folder.rglob("*")):
        assert path.suffix in {".json", ".onnx", ".safetensors", ".parquet"}
        assert path.stat().st_mode & 0o004
        assert b"site-packages" not in path.read_bytes() and bytes(encoder) not in path.read_bytes()


def test_a_large_file_is_read_again_only_after_it_has_changed(tmp_path, monkeypatch):
    content, hashed, reads = bytes(2**25), manifest._hashed, []
    (path := tmp_path / "table").write_bytes(content)
    monkeypatch.setattr(manifest, "_hashed", lambda path: reads.append(path) or hashed(path))
    checksums = {"table": hashlib.sha256(content).hexdigest()}
    for _ in range(2):
        manifest.verify(tmp_path, checksums)
    assert reads == [path]
    before = path.stat()
    path.write_bytes(b"1" + content[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(BundleError, match="table does not match"):
        manifest.verify(tmp_path, checksums)
