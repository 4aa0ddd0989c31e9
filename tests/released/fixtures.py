"""Unpacks what a released Tandem stored and answered. Imports nothing of Tandem's own."""

import base64
import json
import lzma
import tarfile
from pathlib import Path
from unittest import mock

FOLDER = Path(__file__).parent / "185e438"
BUNDLES = ("full", "no-text", "no-events")
STORE_BUNDLE = "full"  # the bundle that was served while the stores were written

NOW = 1_719_835_200.0  # 2024-07-01 12:00 UTC: every recorded answer was given at this time
RETENTION_DAYS = 36_500  # the stores' setting; with it, their events also outlive the real clock


def frozen_clock(moment=NOW):
    """A context in which `time.time()` stands still, in every thread of this process."""
    return mock.patch("time.time", lambda: moment)


def recorded(name):
    """The contents of one of the JSON files, such as `openapi` or `store-redis-answers`."""
    return json.loads(lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes()))


def unpack_bundle(name, artifacts):
    """Make `artifacts` a folder whose active bundle is the named one, and return it."""
    with tarfile.open(FOLDER / f"bundle-{name}.tar.xz") as archive:
        for entry in filter(tarfile.TarInfo.isfile, archive):
            path = artifacts / entry.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(entry).read())
    return artifacts


def unpack_sqlite(folder):
    """Write the SQLite store to `store.db` in the folder, and return its store URL."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "store.db").write_bytes(lzma.decompress((FOLDER / "store.db.xz").read_bytes()))
    return f"sqlite:///{folder}/store.db"


def restore_redis(client, prefix="tandem"):
    """Put the Redis store under a store prefix, each key with the lifetime that it had left."""
    for name, key in recorded("store-redis").items():
        client.restore(f"{prefix}:{name}", key["ttl_ms"], base64.b64decode(key["dump"]))
