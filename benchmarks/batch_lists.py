"""`tandem recommend` beside the HTTP service, for the same stored shoppers on the same cores.

    python -m benchmarks.batch_lists FOLDER ARTIFACTS [--shoppers N] [--seconds S]

FOLDER holds events.csv.gz, whose shoppers are repeated under new ids until there are enough. The
command's figures include its start. wrk shares the service's cores, so the figures for each
CPU-second, which leave wrk out, are the stricter comparison. It needs Linux and wrk.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import polars as pl

from benchmarks.traffic import process_tree, real_histories, saturate, server_cpu_seconds
from models.core.cores import usable_cores
from tests.service.servers import KEY, TANDEM, Server, environment

MAX_EVENTS = 20  # of each shopper, so that filling the store takes under a minute
HTTP_SHOPPERS = 20_000  # wrk holds its requests in memory


def write_events(folder, shoppers, path):
    histories = cycle(history[-MAX_EVENTS:] for history in real_histories(folder) if history)
    last_week = time.time() - 7 * 86_400
    rows = [
        (f"shopper-{number}", item_id, "purchase", last_week + 60 * place)
        for number in range(shoppers)
        for place, item_id in enumerate(next(histories))
    ]
    columns = ["user_id", "item_id", "event_type", "timestamp"]
    pl.DataFrame(rows, columns, orient="row").write_parquet(path)


def resident_megabytes(process_id):
    pages = 0
    for member in process_tree(process_id):
        with suppress(OSError):
            pages += int(Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_service(artifacts, settings, shoppers, seconds):
    users = (f"shopper-{number}" for number in range(min(shoppers, HTTP_SHOPPERS)))
    bodies = [json.dumps({"placement": "email", "user_id": user}) for user in users]
    patient = {"TANDEM_SECRET_KEY": KEY, "TANDEM_QUEUE_DEADLINE": "10"}
    with Server(artifacts, settings | patient, workers=usable_cores()) as server:
        used = server_cpu_seconds(server)
        rate = saturate(server.port, bodies, seconds)
        used = server_cpu_seconds(server) - used
    print(f"HTTP service:     {rate:7,.0f} a second, {rate * seconds / used:7,.0f} a CPU-second")


def measure_command(artifacts, settings, shoppers, out):
    used, started, memory = children_cpu_seconds(), time.monotonic(), []
    command = [*TANDEM, "recommend", "--artifacts", artifacts, "--out", out]
    with subprocess.Popen(command, env=environment(settings)) as process:
        while process.poll() is None:
            memory.append(resident_megabytes(process.pid))
            time.sleep(0.2)
    assert process.returncode == 0
    rate, used = shoppers / (time.monotonic() - started), children_cpu_seconds() - used
    print(f"tandem recommend: {rate:7,.0f} a second, {shoppers / used:7,.0f} a CPU-second")
    quarters = (memory[len(memory) * n // 4 : len(memory) * (n + 1) // 4] for n in range(4))
    peaks = ", ".join(f"{max(quarter):.0f}" for quarter in quarters)
    print(f"Peak memory of all its processes in each quarter of the run: {peaks} MB")


def main(folder, artifacts, shoppers, seconds, suffix):
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"TANDEM_STORE_URL": f"sqlite:///{scratch}/store.db"}
        events = Path(scratch, "events.parquet")
        write_events(folder, shoppers, events)
        fill = [*TANDEM, "import", "--events", events]
        subprocess.run(fill, env=environment(settings), check=True, capture_output=True)
        measure_service(artifacts, settings, shoppers, seconds)
        measure_command(artifacts, settings, shoppers, Path(scratch, f"lists.{suffix}"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--shoppers", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=15, help="of load on the HTTP service")
    parser.add_argument("--suffix", default="csv", choices=["csv", "jsonl", "parquet"])
    main(**vars(parser.parse_args()))
