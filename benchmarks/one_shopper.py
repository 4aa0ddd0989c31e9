"""How far one guest's 1,000 events move a product at the next training, beside one view of it.

    python -m benchmarks.one_shopper [FOLDER] [--models rules] [--events 1000]

It trains once for each row, on the sample shop or on FOLDER's events.csv.gz and items.csv.gz. The
product is the one that strangers are shown at three quarters of the way down their list. Ranks
beyond the longest list count as one past its end.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from rich.console import Console

from models.data.readers.reading import read_shop
from models.data.sample import sample_shop
from models.data.tables import EVENT_SCHEMA, Shop
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from models.ranking.strategies import STRATEGIES
from models.training.pipeline import Job, train_bundle

LONGEST_LIST = 500
SAMPLE = 100  # other shoppers, and product pages
PAGE_STRATEGIES = [name for name in STRATEGIES if name.startswith(("similar", "bought_together"))]


def trained(shop, models):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(console=Console(quiet=True))
        return Recommender.load(train_bundle(Job(shop, models=models), Path(folder), run), 1)


def with_guest(shop, events):
    """The shop with one more shopper's (item, type, order) events, in its log's last minutes."""
    end = shop.events["timestamp"].max()
    rows = [
        {"user_id": "guest", "item_id": item, "event_type": kind, "order_id": order}
        | {"timestamp": end and end - (len(events) - number) / 10}
        for number, (item, kind, order) in enumerate(events)
    ]
    return Shop(pl.concat([shop.events, pl.DataFrame(rows, schema=EVENT_SCHEMA)]), shop.items)


def guests(product, bestsellers, count):
    """Each flood follows the ordinary visit that it should be worth no more than."""
    view, top = (product, "view", None), bestsellers[0]
    others = [(bestsellers[n % len(bestsellers)], "view", None) for n in range(count // 2)]
    orders = [(item, "purchase", f"o{n}") for n in range(count // 2) for item in (top, product)]
    return {
        "one view": [view],
        f"{count:,} views": [view] * count,
        "one view after the bestseller": [others[0], view],
        f"{count:,} views, in turn with the bestseller": [others[0], view] * (count // 2),
        f"{count:,} views, in turn with every product": [e for one in others for e in (one, view)],
        "one order with the bestseller": orders[:2],
        f"{count // 2:,} such orders": orders,
    }


def queries_by_list(shop, bestsellers):
    now = shop.events["timestamp"].max() or 0.0
    histories = shop.events.group_by("user_id", maintain_order=True).agg(
        pl.col("item_id", "event_type", "timestamp").tail(50)
    )
    shoppers = [list(map(Entry, *row[1:])) for row in histories.head(SAMPLE).iter_rows()]
    queries = {
        "strangers": [Query(now, k=LONGEST_LIST)],
        "personal": [Query(now, history, LONGEST_LIST) for history in shoppers],
    }
    for strategy in PAGE_STRATEGIES:
        pages = [
            Query(now, k=LONGEST_LIST, strategy=strategy, item_ids=[item])
            for item in bestsellers[:SAMPLE]
        ]
        queries |= {strategy: pages, f"{strategy} of the bestseller": pages[:1]}
    return queries


def describe_ranks(recommender, queries, product):
    ranks = []
    for answer in recommender.recommend_many(queries):
        listed = [one.item.product_id for one in answer.items]
        ranks.append(listed.index(product) + 1 if product in listed else len(listed) + 1)
    if len(ranks) == 1:
        return str(ranks[0])
    return f"median {np.median(ranks):.0f}, {np.mean(np.array(ranks) <= 10):.0%} in the top 10"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--models", default="rules")
    parser.add_argument("--events", type=int, default=1000)
    options = parser.parse_args()
    if folder := options.folder:
        shop = read_shop(folder / "events.csv.gz", folder / "items.csv.gz").shop
    else:
        shop = sample_shop()
    models = options.models.split(",")
    untouched = trained(shop, models)
    listed = [one.item for one in untouched.recommend(Query(0, k=LONGEST_LIST)).items]
    product = listed.pop(len(listed) * 3 // 4)
    bestsellers = [item.item_id for item in listed]
    queries = queries_by_list(shop, bestsellers)
    print(f"The rank of {product.item_id} | {' | '.join(queries)}")
    for name, events in {
        "no guest": [],
        **guests(product.item_id, bestsellers, options.events),
    }.items():
        recommender = trained(with_guest(shop, events), models) if events else untouched
        cells = [describe_ranks(recommender, own, product.product_id) for own in queries.values()]
        print(f"{name} | {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
