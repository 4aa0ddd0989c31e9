"""Whether a worker's memory and request time come back after many items were added and retired.

    python -m benchmarks.catalogue_churn ARTIFACTS [--items 100000] [--rounds 3]

It serves a copy of the active bundle on loopback, with one worker and SQLite. Each round imports
new items beside it, and retires them with `import --replace`. A request's cost is the worker's CPU
time, which other work on the machine disturbs less than it does latency. Linux only.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from models.bundle.manifest import Bundle
from tests.service.calls import post
from tests.service.deployments import copy_artifacts
from tests.service.servers import TANDEM, Server, eventually

REQUESTS = 1000
PATIENCE = 1200  # seconds, for the worker to follow one import


def memory_mb(server):
    pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(server):
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(server, item_ids):
    """Memory in MB, and CPU time for each request in ms."""
    rng, before = random.Random(0), cpu_seconds(server)
    for _ in range(REQUESTS):
        post(server.http, "/recommend", history=rng.sample(item_ids, 3))
    return memory_mb(server), (cpu_seconds(server) - before) / REQUESTS * 1000


def products(server):
    time.sleep(0.2)
    return server.http.get("/models").json()["catalogue"]["products"]


def backlog(server):
    return server.http.get("/models").json()["catalogue"]["vector_backlog"]


def churn(server, artifacts, items, count, number):
    """Add `count` items and retire them. Returns the memory while they were there."""

    def tandem(*arguments):
        command = [*TANDEM, *map(str, arguments), "--artifacts", artifacts]
        subprocess.run(command, env=server.env, check=True, capture_output=True)

    whole, added = artifacts / "whole.parquet", artifacts / "added.csv"
    words = [word for item in items for word in (item.title or "item").split() if word.isalpha()]
    rng, start, rebuilds = random.Random(number), products(server), server.log.count("Rebuilt")
    rows = (
        f"passing-{number}-{n},{' '.join(rng.choices(words, k=4))} {n},Sale > {n % 500},{n % 90}\n"
        for n in range(count)
    )
    added.write_text("item_id,title,categories,price\n" + "".join(rows), "utf-8")
    tandem("export", "--items", whole)
    tandem("import", "--items", added)
    eventually(lambda: products(server) == start + count, PATIENCE)
    peak = memory_mb(server)
    tandem("import", "--items", whole, "--replace", "--allow-retire")
    eventually(lambda: products(server) == start, PATIENCE)
    eventually(lambda: server.log.count("Rebuilt") > rebuilds, PATIENCE)
    time.sleep(5)  # for a second rebuild, if the first came before the last items had retired
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--items", type=int, default=100_000, help="over a tenth of the catalogue")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    items = Bundle.current(options.artifacts).items()
    item_ids = [item.item_id for item in items]
    with tempfile.TemporaryDirectory() as folder:
        artifacts = copy_artifacts(options.artifacts, Path(folder))
        with Server(artifacts, {"TANDEM_LOG_REQUESTS": "false"}) as server:
            fresh_memory, _ = measure(server, item_ids)  # the first requests fill caches
            # The first new products of any number bring the text encoder into memory, for good.
            new = [
                {"item_id": f"new-{n}", "title": f"{i.title} 2"} for n, i in enumerate(items[:50])
            ]
            post(server.http, "/items", items=new)
            eventually(lambda: not backlog(server), PATIENCE)
            print(f"before any new product: {fresh_memory:.0f} MB")
            first_memory, first_cost = measure(server, item_ids)
            print(f"start: {first_memory:.0f} MB, {first_cost:.2f} ms a request", flush=True)
            for number in range(1, options.rounds + 1):
                peak = churn(server, artifacts, items, options.items, number)
                memory, cost = measure(server, item_ids)
                print(
                    f"round {number}: {peak:.0f} MB with the items; afterwards {memory:.0f} MB "
                    f"({memory / first_memory - 1:+.0%}), {cost:.2f} ms a request "
                    f"({cost / first_cost - 1:+.0%})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
