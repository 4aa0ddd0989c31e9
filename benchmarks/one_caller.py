"""Shoppers at half capacity, alone and then beside one caller who sends its worst requests.

    python -m benchmarks.one_caller FOLDER ARTIFACTS [--caller token|address] [--flood NAME]...

FOLDER holds events.csv.gz. The server has core 0 and all the load core 1. The caller ignores every
refusal. The floods share the 60 s equally. It needs Linux.
"""

import argparse
import asyncio
import os
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from socket import SO_SNDBUF, SOL_SOCKET

import numpy as np

from benchmarks.traffic import arrivals, bodies_of, real_histories
from benchmarks.worst_requests import floods, raw_request
from tests.service.calls import token_for
from tests.service.servers import KEY, TOKEN_SECRET, Server

# Shoppers are browsers behind a trusted proxy. Each hostile caller has a loopback address.
SHOPPERS = [f"X-Forwarded-For: 10.0.{n // 250}.{n % 250}" for n in range(5000)]
CALLERS = {"token": "127.0.0.2", "address": "127.0.0.3"}
# Those that take the most CPU time or memory. The first needs most of a full budget.
WORST = ["recformer everything", "k 100", "dated history", "unfinished 128 kB", "pipelined"]
SEND_BYTES = 64 * 1024  # also each socket's buffer, or the senders would fill the kernel's memory


async def use_connection(requests, port, source, statuses):
    """Send again as soon as a request is answered, and reconnect as soon as it is dropped."""

    async def send(writer):
        request = next(requests)
        with suppress(OSError):
            for start in range(0, len(request), SEND_BYTES):
                writer.write(memoryview(request)[start : start + SEND_BYTES])
                await writer.drain()
                await asyncio.sleep(0)

    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(source, 0))
        writer.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_SNDBUF, SEND_BYTES)
        sending = asyncio.create_task(send(writer))
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                statuses[int(head[9:12])] += 1
                await asyncio.wait([sending])
                sending = asyncio.create_task(send(writer))
        except (OSError, asyncio.IncompleteReadError):
            statuses["dropped"] += 1
        finally:
            sending.cancel()
            writer.transport.abort()


async def keep_busy(requests, connections, port, source, seconds):
    """Send the requests in turn over many connections, and count the statuses."""
    statuses, requests = Counter(), cycle(requests)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as senders:
            for _ in range(connections):
                senders.create_task(use_connection(requests, port, source, statuses))
    return dict(statuses)


def send_floods(port, caller, item_ids, names, seconds):
    """Send each flood for `seconds`, all as one caller. Gives the statuses that each got."""
    token = f"Authorization: {token_for('hostile')['Authorization']}\r\n"
    known = floods(item_ids, token if caller == "token" else "")
    return [
        asyncio.run(keep_busy([flood.request], flood.connections, port, CALLERS[caller], seconds))
        for flood in map(known.get, names)
    ]


def capacity(port, bodies, seconds):
    """The requests a second that the backend gets answered."""
    key = f"Authorization: Bearer {KEY}\r\n"
    requests = [raw_request("/recommend", body.encode(), key) for body in bodies]
    answered = asyncio.run(keep_busy(requests, 24, port, "127.0.0.1", seconds))[200]
    time.sleep(1)  # the server still holds the last requests
    return answered / seconds


def megabytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1000


def p99(seconds):
    return np.percentile(seconds, 99) * 1000


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_floods_alone(server, item_ids, names, options):
    """The share of a core that each flood takes, which a busy machine distorts less than a p99."""
    each, before = options.seconds / len(names), megabytes(server, "VmRSS")
    for name in names:
        used = cpu_seconds(server)
        (statuses,) = send_floods(server.port, options.caller or "token", item_ids, [name], each)
        share, growth = (cpu_seconds(server) - used) / each, megabytes(server, "VmRSS") - before
        print(f"{name:22}{share:5.0%} of a core, {growth:+4.0f} MB so far; it got {statuses}")


def measure(server, histories, options):
    bodies = bodies_of(histories, "auto")
    item_ids = list(dict.fromkeys(item_id for history in histories for item_id in history))
    names = options.flood or WORST
    if options.no_shoppers:
        measure_floods_alone(server, item_ids, names, options)
        return
    each = options.seconds / len(names)
    rate = capacity(server.port, bodies, max(options.seconds // 10, 2)) / 2
    _, alone, status = arrivals(server.port, bodies, [(rate, options.seconds / 2)], SHOPPERS)
    print(f"alone at {rate:.0f}/s: p99 {p99(alone):.0f} ms, {(status != 200).sum()} failed")
    for caller in [options.caller] if options.caller else CALLERS:
        before = megabytes(server, "VmRSS")
        with suppress(OSError):  # resets the peak; if it cannot, the growth is overstated
            Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(p99, [0]).result()  # the process has started and imported this module
            sent = pool.submit(send_floods, server.port, caller, item_ids, names, each)
            time.sleep(0.2)
            due, beside, status = arrivals(server.port, bodies, [(rate, options.seconds)], SHOPPERS)
        print(
            f"beside one {caller}: {(status != 200).sum()} of {len(status):,} failed, "
            f"p99 {p99(beside):.0f} ms ({p99(beside) / p99(alone):.2f} times), "
            f"peak memory {megabytes(server, 'VmHWM') - before:+.0f} MB"
        )
        turn = (due // each).astype(int)
        for number, (name, statuses) in enumerate(zip(names, sent.result(), strict=True)):
            print(f"  {name:22} p99 {p99(beside[turn == number]):4.0f} ms; it got {statuses}")
    print(f"{server.log.count('Traceback')} tracebacks in the server's log")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--caller", choices=CALLERS)
    parser.add_argument("--flood", choices=floods(["any"], ""), action="append")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--no-shoppers", action="store_true", help="measure the floods' CPU time")
    options = parser.parse_args()
    histories = real_histories(options.folder)
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "TANDEM_STORE_URL": f"sqlite:///{folder}/store.db",
            "TANDEM_SECRET_KEY": KEY,
            "TANDEM_TOKEN_SECRET": TOKEN_SECRET,
            "TANDEM_PUBLIC": "true",
            "TANDEM_TRUSTED_PROXIES": "127.0.0.1",
        }
        server = Server(options.artifacts, settings)
        server.command = ["taskset", "-c", "0", *server.command]
        with server:
            os.sched_setaffinity(0, {1})
            measure(server, histories, options)


if __name__ == "__main__":
    main()
