"""Makes the fixtures with a released Tandem: `python -m tests.released.make CHECKOUT`."""

import argparse
import json
import lzma
import sys
import tempfile
from pathlib import Path

from tests.released.fixtures import FOLDER

PARTS = ("bundles", "lists", "stores", "interface")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help=f"a checkout of commit {FOLDER.name}")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    if not (arguments.checkout / "service").is_dir():
        parser.error(f"{arguments.checkout} is not a checkout of Tandem")

    # From here on `models`, `service` and the tests' helpers are the checkout's. It has no
    # `tests/released`, so that one package still comes from this tree.
    sys.path.insert(0, str(arguments.checkout.resolve()))
    from tests.released.make import bundles, goldens, interface, stores

    makers = {"bundles": bundles, "lists": goldens, "stores": stores, "interface": interface}
    FOLDER.mkdir(exist_ok=True)
    for part in filter(arguments.only.__contains__, PARTS):
        with tempfile.TemporaryDirectory() as scratch:
            for name, contents in makers[part].make(Path(scratch)):
                _write(name, contents)


def _write(name, contents):
    """Each part yields file names with bytes, or with data to be written as JSON."""
    if not isinstance(contents, bytes):
        contents = json.dumps(contents, indent=1).encode()
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(contents))
    print(f"Wrote {name}.xz")


if __name__ == "__main__":
    main()
