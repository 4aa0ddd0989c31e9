"""Asking a Recommender about held-out events, and scoring its answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.data.dataset import ValidationExample
from models.data.tables import EVENT_TYPES
from models.evaluation.metrics import margin, metrics_at, target_ranks
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query

LONGEST_HISTORY = 1000  # as over HTTP
_BATCH = 16


@dataclass(frozen=True, slots=True)
class TestExample:
    """A query, and the held-out products that a good list would hold."""

    __test__ = False  # for pytest, which goes by the name

    query: Query
    targets: frozenset[str]  # product ids


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a recommender answered one example."""

    example: TestExample
    ranks: list[int]  # of the targets that were listed, counted from 1
    listed: list[str]  # product ids, best first


def score_examples(
    recommender: Recommender, examples: Sequence[TestExample], k: int
) -> list[Outcome]:
    """Ask for a list of k for each example, and find its targets there."""
    outcomes = []
    for start in range(0, len(examples), _BATCH):
        batch = examples[start : start + _BATCH]
        answers = recommender.recommend_many([replace(example.query, k=k + 1) for example in batch])
        outcomes += [
            Outcome(
                example,
                target_ranks(answer.items, example.targets),
                [r.item.product_id for r in answer.items[:k]],
            )
            for example, answer in zip(batch, answers, strict=True)
        ]
    return outcomes


def mean_metrics(
    outcomes: Sequence[Outcome], cutoffs: Sequence[int]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each metric's mean over the outcomes, and the margin of its 95% interval."""
    means, margins = {}, {}
    for k in cutoffs:
        rows = [metrics_at(outcome.ranks, len(outcome.example.targets), k) for outcome in outcomes]
        for name in rows[0]:
            values = np.array([row[name] for row in rows])
            means[name], margins[name] = round(float(values.mean()), 5), round(margin(values), 5)
    return means, margins


def asking(example: TestExample, **changes: object) -> TestExample:
    """The same example, with some fields of its query changed."""
    return TestExample(replace(example.query, **changes), example.targets)  # type: ignore[arg-type]


def as_test_example(recommender: Recommender, example: ValidationExample) -> TestExample:
    """The request in the shop's ids that a validation example stands for."""
    product_id, history = recommender.catalogue.product_id, example.history[-LONGEST_HISTORY:]
    entries = [
        Entry(product_id(row), EVENT_TYPES[kind], moment)
        for row, kind, moment in zip(
            history.rows.tolist(), history.types.tolist(), history.times.tolist(), strict=True
        )
    ]
    latest = float(history.times[-1])
    query = Query(latest + example.idle, entries, data_until=latest + example.data_lead)
    return TestExample(query, frozenset(map(product_id, example.targets)))


def with_bare_ids(example: TestExample) -> TestExample:
    """The request of a shop that sends item ids alone, with no types or times.

    Tandem cannot then tell which items were bought, so that shop would exclude them itself.
    """
    query = example.query
    bare = asking(example, history=[Entry(entry.item_id) for entry in query.history])
    if query.exclude_seen != "purchased":
        return bare
    bought = [entry.item_id for entry in query.history if entry.event_type == "purchase"]
    return asking(bare, exclude=bought, exclude_seen="none")
