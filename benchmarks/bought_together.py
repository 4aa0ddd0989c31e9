"""How well /bought-together completes real orders.

    python -m benchmarks.bought_together FOLDER [--start 2011-11-10] [--end DATE]

FOLDER holds online_retail.csv.gz. A bundle is trained on everything before the start. Each later
order of two products or more is split at random: half is the cart, and the rest are the targets.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from models.bundle.manifest import Bundle
from models.data.readers.reading import read_shop
from models.data.readers.times import parse_time
from models.data.writing import write_events, write_items
from models.ranking.recommender import Recommender
from models.ranking.request import Query


def train(events, items, folder):
    write_events(events, folder / "events.parquet")
    write_items(items, folder / "items.parquet")
    files = ["--events", folder / "events.parquet", "--items", folder / "items.parquet"]
    tandem = Path(sys.executable).with_name("tandem")
    subprocess.run([tandem, "train", *files, "--models", "rules", "--out", folder], check=True)
    return Bundle.current(folder)


def split_orders(events, seed):
    rng = np.random.default_rng(seed)
    orders = events.group_by("order_id", maintain_order=True).agg(
        pl.col("item_id").unique(maintain_order=True)
    )
    shuffled = (rng.permutation(order).tolist() for order in orders["item_id"].to_list())
    return [(o[: len(o) // 2], set(o[len(o) // 2 :])) for o in shuffled if len(o) > 1]


def asked(strategy, cart):
    return Query(0, strategy=strategy, item_ids=cart)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", type=parse_time, default="2011-11-10")
    parser.add_argument("--end", type=parse_time, default=math.inf)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    shop = read_shop(options.folder / "online_retail.csv.gz", None).shop
    time = pl.col("timestamp")
    later = shop.events.filter(time >= options.start, time < options.end)
    splits = [split_orders(later, seed) for seed in range(options.seeds)]
    with tempfile.TemporaryDirectory() as folder:
        bundle = train(shop.events.filter(time < options.start), shop.items, Path(folder))
        recommender = Recommender.load(bundle)
        no_orders = replace(recommender, loaded=recommender.loaded.without("baskets"))
        methods = {
            "bought together": lambda c: recommender.recommend(asked("bought_together", c)),
            "without order ids": lambda c: no_orders.recommend(asked("bought_together", c)),
            "popularity": lambda c: recommender.recommend(asked("trending_items", c)),
        }
        print(f"{len(splits[0]):,} orders; Recall@10 for each of {options.seeds} random splits")
        for name, answer in methods.items():
            recalls = [
                np.mean(
                    [
                        sum(r.item.item_id in targets for r in answer(cart).items) / len(targets)
                        for cart, targets in split
                    ]
                )
                for split in splits
            ]
            print(f"{name:18} {np.mean(recalls):.4f}   {' '.join(f'{r:.4f}' for r in recalls)}")


if __name__ == "__main__":
    main()
