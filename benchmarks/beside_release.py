"""`auto` over HTTP, beside an earlier release and an empty FastAPI endpoint, in one run.

    python -m benchmarks.beside_release FOLDER ARTIFACTS CHECKOUT ITS_ARTIFACTS [--turns 4]

FOLDER holds events.csv.gz. CHECKOUT holds the other release's source, which runs on this
environment's packages. Each release serves the bundle that it trained, with its default settings
and a new SQLite store. Both stores first get some thousands of the log's events, and more arrive
throughout.

The servers have core 0 and take turns, so that a shared host's changing speed falls on all; those
that wait are suspended. The load generator has core 1. It needs Linux and wrk, and takes about
three minutes.
"""

import argparse
import asyncio
import json
import os
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.serving import Baseline, pinned
from benchmarks.traffic import bodies_of, open_loop, real_histories, saturate
from tests.service.deployments import copy_artifacts

SHOPPERS_BEFORE = 500  # whose events are posted before the first turn
EVENT_RATE = 5  # further events a second, one in each request
LONE_RATE = 40  # requests a second, few enough that they seldom overlap
# A turn is about as long as the slowest background job's period, so that it holds all of them.
HALF_SECONDS, FULL_SECONDS, LONE_SECONDS = 6, 3, 2
REST = 0.3  # seconds, for the requests that wrk leaves behind


class Release:
    """A running server, and what has been measured on it."""

    def __init__(self, server, histories):
        self.server = server
        self.rates, self.lone, self.at_half, self.failed = [], [], [], 0
        self.at_same_rate = []  # half of the other release's capacity
        self._bodies = cycle(bodies_of(histories[SHOPPERS_BEFORE:], "auto"))
        self._seeds = iter(range(10**6))
        before = list(events_of(histories[:SHOPPERS_BEFORE], "before"))
        for start in range(0, len(before), 500):
            batch = {"events": before[start : start + 500]}
            server.http.post("/events", json=batch).raise_for_status()
        self.events_before = len(before)
        later = events_of(reversed(histories), "later")
        self._events = (json.dumps({"events": [event]}) for event in later)

    def warm_up(self):
        self._first_rate = self._saturate()

    @property
    def capacity(self):
        return np.median(self.rates or [self._first_rate])

    def take_turn(self, other):
        # A suspended server's mapped files may have been paged out.
        self._milliseconds(LONE_RATE, 1)
        self.at_half.append(self._milliseconds(self.capacity / 2, HALF_SECONDS))
        self.at_same_rate.append(
            self.at_half[-1]
            if self is other
            else self._milliseconds(other.capacity / 2, HALF_SECONDS)
        )
        self.rates.append(self._saturate())
        self.lone.append(self._milliseconds(LONE_RATE, LONE_SECONDS))

    def _saturate(self):
        bodies = [next(self._bodies) for _ in range(2000 * FULL_SECONDS)]
        load = asyncio.to_thread(saturate, self.server.port, bodies, FULL_SECONDS, REST)
        return self._beside_events(load, FULL_SECONDS)

    def _milliseconds(self, rate, seconds):
        load = open_loop(self.server.port, self._bodies, [(rate, seconds)], seed=next(self._seeds))
        _, latencies, statuses = self._beside_events(load, seconds)
        self.failed += np.count_nonzero(statuses != 200)
        return latencies * 1000

    def _beside_events(self, load, seconds):
        steps, seed = [(EVENT_RATE, seconds)], next(self._seeds)

        async def both():
            events = open_loop(self.server.port, self._events, steps, path="/events", seed=seed)
            return await asyncio.gather(load, events)

        result, (_, _, statuses) = uvloop.run(both())
        assert (statuses // 100 == 2).all(), self.server.log[-2000:]
        return result


def events_of(histories, prefix):
    """Without times, so that they happen now and no bundle has trained on them."""
    for number, history in enumerate(histories):
        for item_id in history:
            yield {"user_id": f"{prefix}-{number}", "item_id": item_id}


def server_of(checkout, artifacts, scratch):
    """With its own store and its own copy of the bundle."""
    server = pinned(copy_artifacts(artifacts, scratch), f"sqlite:///{scratch}/store.db")
    # Without the safe path, Python would import from the working directory first.
    server.env |= {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}
    return server


@contextmanager
def its_turn(server):
    """An idle server's background jobs would else be charged to the one that is measured."""
    server.signal(signal.SIGCONT)
    yield
    server.signal(signal.SIGSTOP)


def report(ours, theirs, empty_rates):
    def row(name, figure, digits):
        own, other = figure(ours), figure(theirs)
        print(f"{name:34}{own:>10,.{digits}f}{other:>10,.{digits}f}{own / other:>8.2f}")

    def percentile(turns, which):
        return np.percentile(np.concatenate(turns), which)

    print(f"{'':34}{'this':>10}{'other':>10}{'ratio':>8}")
    row("requests/s", lambda one: np.median(one.rates), 0)
    row("% of the empty endpoint's", lambda one: 100 * np.median(one.rates / empty_rates), 1)
    row("a lone request, ms", lambda one: percentile(one.lone, 50), 2)
    row("p50 at half its capacity, ms", lambda one: percentile(one.at_half, 50), 1)
    row("p99 at half its capacity, ms", lambda one: percentile(one.at_half, 99), 1)
    row("p99 at half of the other's, ms", lambda one: percentile(one.at_same_rate, 99), 1)
    print(f"\nBy turn, after {ours.events_before:,} events and with {EVENT_RATE} more a second:")
    print(f"  empty: {np.round(empty_rates)} requests/s")
    for name, one in (("this", ours), ("other", theirs)):
        lone = np.round([np.median(turn) for turn in one.lone], 2)
        p99 = np.round([np.percentile(turn, 99) for turn in one.at_half], 1)
        print(f"  {name}: {np.round(one.rates)} requests/s, lone {lone}, p99 {p99}", end="")
        print(f"; {one.failed} failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "artifacts", "checkout", "its_artifacts"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--turns", type=int, default=4)
    options = parser.parse_args()
    if not (options.checkout / "service" / "cli").is_dir():
        parser.error(f"{options.checkout} is not a checkout of Tandem.")
    histories, here = real_histories(options.folder), Path(__file__).resolve().parents[1]
    bodies = bodies_of(histories, "auto")
    os.sched_setaffinity(0, {1})

    releases, empty_rates = [], []
    with ExitStack() as stack:
        for source in ((here, options.artifacts), (options.checkout, options.its_artifacts)):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(server_of(*source, scratch))
            with its_turn(server):
                releases.append(Release(server, histories))
                releases[-1].warm_up()
        empty = stack.enter_context(Baseline("empty", options.artifacts))
        with its_turn(empty):
            saturate(empty.port, bodies, 1, REST)
        for _ in range(options.turns):
            for release in releases:
                with its_turn(release.server):
                    release.take_turn(releases[1])
                if release is releases[0]:
                    with its_turn(empty):
                        empty_rates.append(saturate(empty.port, bodies, 2, REST))
    report(*releases, np.array(empty_rates))


if __name__ == "__main__":
    main()
