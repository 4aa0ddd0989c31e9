"""What MEMBER loses by folding users in, and what each expert does alone.

    python -m benchmarks.member_fold_in FOLDER [--config FILE.toml]

FOLDER holds events.csv.gz and test.csv.gz. A bundle has no trained user vectors, so this scores
the torch network. A fifth of the users are left out of training, and there is no refit.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from models.algorithms.member.train import Trainer
from models.data.history import History
from models.data.readers.reading import read_shop
from models.data.tables import PURCHASE
from models.evaluation.metrics import margin
from models.nn.run import Run
from models.training.prepare import prepare
from models.training.settings import read_settings

BATCH = 256


def examples_of(events, test, row_of):
    """For each user of `events`, as they first appear: the history, and the test row or -1."""
    row = pl.col("item_id").replace_strict(row_of, default=-1, return_dtype=pl.Int64)
    users = (
        events.with_columns(row=row, kind=pl.col("event_type").to_physical().cast(pl.Int64))
        .group_by("user_id", maintain_order=True)
        .agg(pl.col("row", "kind").filter(pl.col("row") >= 0))
        .join(
            test.select("user_id", target=row).unique("user_id", keep="first"),
            on="user_id",
            how="left",
            maintain_order="left",
        )
    )
    return [
        (History(np.array(rows, int), np.array(kinds, int), np.zeros(len(rows))), target)
        for _, rows, kinds, target in users.iter_rows()
    ]


def ranks_of(tables, examples, users=None):
    """Each target's rank in the whole list, its rank among its own expert's rows, and which."""
    found = []
    for start in range(0, len(examples), BATCH):
        histories, targets = zip(*examples[start : start + BATCH], strict=True)
        vectors = tables.users(histories) if users is None else users[start : start + BATCH]
        all_scores = tables.gated(vectors, histories).numpy()
        for history, target, scores in zip(histories, targets, all_scores, strict=True):
            if target is None:
                continue
            visited = np.zeros(len(scores), bool)
            visited[history.rows[history.types != PURCHASE]] = True
            scores[history.rows[history.types == PURCHASE]] = -np.inf
            ahead = scores >= scores[target]
            rivals = ahead & (visited == visited[target])
            known = target >= 0
            found.append((ahead.sum(), rivals.sum(), visited[target]) if known else (1e9, 1e9, 0))
    return np.array(found, float).T


def show(name, ranks):
    hits = (ranks <= 10).astype(float)
    metrics = f"{hits.mean():.4f} / {np.mean(hits / np.log2(1 + ranks)):.4f}"
    print(f"{name:48}{len(ranks):7,}  {metrics}  (recall ±{margin(hits):.4f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path)
    arguments = parser.parse_args()
    shop = read_shop(arguments.folder / "events.csv.gz", None).shop
    test = read_shop(arguments.folder / "test.csv.gz", None).shop.events

    everyone = shop.events["user_id"].unique(maintain_order=True)
    is_stranger = pl.col("user_id").is_in(everyone.sample(fraction=0.2, seed=0).implode())
    events, strangers = shop.events.filter(~is_stranger), shop.events.filter(is_stranger)
    prepared = prepare(replace(shop, events=events), 0, "random-purchase", "purchased")
    data, config = prepared.fitting, read_settings(arguments.config).member
    trainer = Trainer(data, np.unique(data.log.types).tolist(), config, Run())
    trainer.fit("member", config.schedule)

    with torch.no_grad():
        views = trainer.network.views(trainer.graphs)
        trained = trainer.network.vectors(views.overall, views.local)[data.size :]
    tables = trainer.fold_in()
    row_of = {product: row for row, product in enumerate(prepared.product_ids[: data.size])}
    examples = examples_of(events, test, row_of)
    if len(examples) != data.log.user_count:
        raise SystemExit("Every user needs an event besides the one held out for validation.")
    examples = [examples[user] for user in trainer.steps.users]

    print(f"{'':48}  users  Recall@10 / NDCG@10")
    show("trained users, their trained vectors", ranks_of(tables, examples, trained)[0])
    whole, own, visited = ranks_of(tables, examples)
    show("trained users, folded in", whole)
    show(
        "users never trained on, folded in",
        ranks_of(tables, examples_of(strangers, test, row_of))[0],
    )
    show("visited expert, among visited products", own[visited > 0])
    show("unvisited expert, among unvisited products", own[visited == 0])


if __name__ == "__main__":
    main()
