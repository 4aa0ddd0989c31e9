"""An artifacts folder: its bundles, the active one, and those that were active before it."""

import os
import shutil
from pathlib import Path

from models.bundle.manifest import CURRENT, MANIFEST, current_version, flush
from models.core.errors import BundleError

EARLIER = "earlier"


def versions(artifacts: Path) -> list[str]:
    """Oldest first, since a version begins with its time."""
    found = (path.parent.name for path in artifacts.glob(f"*/{MANIFEST}"))
    return sorted(name for name in found if not name.startswith("."))


def folder_of(artifacts: Path, version: str) -> Path:
    if version not in versions(artifacts):
        raise BundleError(f"{artifacts} has no bundle {version!r}. See `tandem models list`.")
    return artifacts / version


def promote(artifacts: Path, version: str) -> None:
    """Make a version the active one, in a single rename."""
    active = current_version(artifacts)
    if active and active != version:
        _write(artifacts / EARLIER, [*earlier_versions(artifacts), active])
    _write(artifacts / CURRENT, [version])


def earlier_versions(artifacts: Path) -> list[str]:
    """Those that a rollback can return to, the latest last."""
    file = artifacts / EARLIER
    listed = file.read_text("utf-8").split() if file.exists() else []
    available = set(versions(artifacts)) - {current_version(artifacts)}
    return [version for version in listed if version in available]


def rollback_target(artifacts: Path) -> str:
    if not (earlier := earlier_versions(artifacts)):
        raise BundleError(
            f"{artifacts} has no bundle that was active before this one. "
            "Choose one with `tandem models promote VERSION`."
        )
    return earlier[-1]


def roll_back(artifacts: Path) -> None:
    """Undo one promotion. The version that it leaves is not returned to by the next rollback."""
    _write(artifacts / CURRENT, [rollback_target(artifacts)])
    _write(artifacts / EARLIER, earlier_versions(artifacts))


def prune(artifacts: Path, keep: int) -> list[str]:
    """Delete all but the newest bundles, the active one and the one that a rollback needs."""
    needed = {current_version(artifacts), *earlier_versions(artifacts)[-1:]}
    doomed = [version for version in versions(artifacts)[::-1][keep:] if version not in needed]
    for version in doomed:
        shutil.rmtree((artifacts / version).rename(artifacts / f".draft-pruned-{version}"))
    return doomed


def _write(path: Path, lines: list[str]) -> None:
    aside = path.with_name(f".{path.name}.{os.getpid()}")
    aside.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    flush(aside)
    aside.replace(path)
