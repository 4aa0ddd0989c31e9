"""`auto` over HTTP, beside an earlier release in one run.

    python -m benchmarks.beside_release CHECKOUT BUNDLE FOLDER [--turns 6] [--seconds 2]

CHECKOUT holds the other release's source, which runs on this environment's packages. BUNDLE is one
version's folder, trained by that release, and FOLDER holds its events.csv.gz. Both servers have
core 0 and take short turns, so that a shared host's changing speed falls on both. The load
generator has core 1. It needs Linux and wrk, and takes about a minute and a half.
"""

import argparse
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.serving import pinned
from benchmarks.traffic import arrivals, bodies_of, real_histories, saturate
from models.bundle.manifest import CURRENT

LONE_RATE = 25  # requests a second, few enough that they seldom overlap


def server_of(checkout, bundle, scratch):
    """With its own store and its own copy of the bundle."""
    artifacts = scratch / "artifacts"
    shutil.copytree(bundle, artifacts / bundle.name)
    (artifacts / CURRENT).write_text(bundle.name)
    server = pinned(artifacts, f"sqlite:///{scratch}/store.db")
    # Without the safe path, Python would import from the working directory first.
    server.env |= {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}
    return server


def take_turn(server, bodies, seconds):
    """The saturated rate, and the median milliseconds of a lone request."""
    lone = LONE_RATE * seconds
    _, latencies, statuses = arrivals(server.port, bodies[:lone], [(LONE_RATE, seconds)])
    assert (statuses == 200).all(), server.log
    return saturate(server.port, bodies[lone:], seconds), np.median(latencies) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkout", "bundle", "folder"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--seconds", type=int, default=2)
    options = parser.parse_args()
    if not (options.checkout / "service" / "cli").is_dir():
        parser.error(f"{options.checkout} is not a checkout of Tandem.")
    bodies = bodies_of(real_histories(options.folder), "auto")
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": options.checkout}
    os.sched_setaffinity(0, {1})

    results = {name: [] for name in checkouts}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {
            name: stack.enter_context(server_of(checkout, options.bundle, scratch / name))
            for name, checkout in checkouts.items()
        }
        parts = options.turns + 1
        for server in servers.values():
            saturate(server.port, bodies[::parts], options.seconds)  # to warm it up
        for turn in range(1, parts):
            for name in servers if turn % 2 else reversed(servers):
                results[name].append(take_turn(servers[name], bodies[turn::parts], options.seconds))

    for name, turns in results.items():
        rate, milliseconds = np.median(turns, axis=0)
        print(f"{checkouts[name]}: {rate:,.0f} requests/s; a lone request {milliseconds:.2f} ms")
    ratios = np.divide(results["this"], results["other"])
    for measure, own in zip(("rate", "latency"), ratios.T, strict=True):
        spread = f"{own.min():.3f} to {own.max():.3f} over {len(own)} turns"
        print(f"this release's {measure} is {np.median(own):.3f} times the other's ({spread})")


if __name__ == "__main__":
    main()
