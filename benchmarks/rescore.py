"""Score another system's lists of 11 with Tandem's last-event split and metrics.

python -m benchmarks.rescore FOLDER lists.csv    (user_id, item_id, score; best first)
"""

import sys
from pathlib import Path

import polars as pl

from models.data.readers.reading import read_shop
from models.data.tables import Item
from models.evaluation.metrics import metrics_at, target_ranks
from models.evaluation.protocols import choose_protocol
from models.ranking.request import Recommendation


def main():
    shop = read_shop(Path(sys.argv[1], "events.csv.gz"), None).shop
    targets = choose_protocol(shop, None, None, None).split.targets
    lists = {}
    for row in pl.read_csv(sys.argv[2], infer_schema=False).iter_rows(named=True):
        found = Recommendation(Item(row["item_id"]), float(row["score"]), "outside")
        lists.setdefault(row["user_id"], []).append(found)
    rows = [
        metrics_at(target_ranks(lists.get(user, []), {target}), 1, 10)
        for user, target in targets.select("user_id", "item_id").iter_rows()
    ]
    print(pl.DataFrame(rows).mean().row(0, named=True))


if __name__ == "__main__":
    main()
