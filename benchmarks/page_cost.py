"""The server's CPU time for a three-placement page under 200 live rules, beside one /recommend.

    python -m benchmarks.page_cost FOLDER ARTIFACTS [--requests N]

FOLDER holds events.csv.gz. Requests are sent one at a time, so none gains from a batch. The
baseline has no rules, and what the server uses while idle is taken off both. It needs Linux.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.traffic import real_histories, server_cpu_seconds
from models.bundle.manifest import Bundle
from tests.service.calls import post, put
from tests.service.servers import Server

PLACEMENTS = ["similar", "complements", "home"]
ACTIONS = ["boost"] * 100 + ["bury"] * 40 + ["hide"] * 40 + ["pin"] * 20
ROUNDS = 3
WARM_UP = 20  # requests
IDLE_SECONDS = 3


def rules_for(items):
    """All are within their dates. Some are for one placement, or for some products' pages."""
    rng = random.Random(0)

    def some_items():
        """A brand or a category where the shop has them, or else a few ids."""
        item = rng.choice(items)
        choices = [{"item_ids": [one.item_id for one in rng.sample(items, 5)]}]
        if item.brand:
            choices.append({"brands": [item.brand]})
        if item.categories:
            choices.append({"categories": item.categories[:1], "max_price": item.price})
        return rng.choice(choices)

    for action in ACTIONS:
        rule = {"action": action, "items": some_items(), "until": time.time() + 3600}
        if action in ("pin", "hide"):
            rule["items"] = {"item_ids": [rng.choice(items).item_id]}
        if action == "pin":
            rule["position"] = rng.randint(1, 8)
        # Twenty pins on every list would leave nothing to rank.
        if action == "pin" or rng.random() < 0.3:
            rule["placements"] = [rng.choice(PLACEMENTS)]
        if rng.random() < (0.8 if action == "pin" else 0.3):
            rule["when"] = some_items()
        yield rule


def milliseconds_each(server, path, bodies, idle_share):
    for body in bodies[:WARM_UP]:
        post(server.http, path, **body)
    used, started = server_cpu_seconds(server), time.monotonic()
    for body in bodies:
        post(server.http, path, **body)
    idle = idle_share * (time.monotonic() - started)
    return (server_cpu_seconds(server) - used - idle) / len(bodies) * 1000


def main(folder, artifacts, requests):
    histories = [history for history in real_histories(folder) if history][:requests]
    plain = [{"history": history} for history in histories]
    pages = [{"history": h, "item_ids": h[-1:], "placements": PLACEMENTS} for h in histories]
    rules = list(rules_for(Bundle.current(artifacts).items()))
    readings = {"/recommend, no rules": [], "/page, no rules": [], "/page, 200 rules": []}
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"TANDEM_STORE_URL": f"sqlite:///{scratch}/store.db", "TANDEM_THREADS": "1"}
        with Server(artifacts, settings) as server:
            used = server_cpu_seconds(server)
            time.sleep(IDLE_SECONDS)
            idle = (server_cpu_seconds(server) - used) / IDLE_SECONDS
            baseline, unruled, ruled = readings.values()
            for _ in range(ROUNDS):
                baseline.append(milliseconds_each(server, "/recommend", plain, idle))
                unruled.append(milliseconds_each(server, "/page", pages, idle))
                for number, rule in enumerate(rules):
                    put(server.http, f"/merchandising/rule-{number}", **rule)
                ruled.append(milliseconds_each(server, "/page", pages, idle))
                for number in range(len(rules)):
                    server.http.delete(f"/merchandising/rule-{number}")
    for name, values in readings.items():
        median = statistics.median(values)
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"{name:22}{median:6.2f} ms ({spread}), {median / statistics.median(baseline):.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--requests", type=int, default=1000, help="in each round")
    main(**vars(parser.parse_args()))
