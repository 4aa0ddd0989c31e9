"""A small Korean catalogue (model-written and model-labelled), under two text encoders.

    python -m benchmarks.korean

Training sees the titles alone. The categories only judge each product's first recommendation.
"""

import tempfile
from pathlib import Path

import polars as pl

from models.data.tables import EVENT_SCHEMA, Item, Shop, table_from_items
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from models.training.pipeline import Job, train_bundle
from models.training.settings import read_settings

ENCODERS = ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2")


def main():
    rows = pl.read_csv(Path(__file__).with_name("korean_items.csv"), infer_schema=False).rows()
    items = table_from_items(Item(item_id, title) for item_id, title, _ in rows)
    shelf = {item_id: category for item_id, _, category in rows}
    shop = Shop(pl.DataFrame(schema=EVENT_SCHEMA), items)
    for encoder in ENCODERS:
        with tempfile.TemporaryDirectory() as folder:
            job = Job(shop, read_settings(None, f"sentence-transformers/{encoder}"))
            recommender, alike = Recommender.load(train_bundle(job, Path(folder), Run())), 0
            for item_id, title, category in rows:
                (first,) = recommender.recommend(Query(0, [Entry(item_id)], k=1)).items
                alike += shelf[first.item.item_id] == category
                print(f"  {title} -> {first.item.title}")
            print(f"{encoder}: {alike} of {len(rows)} share the category")


if __name__ == "__main__":
    main()
