"""Asking a Recommender about held-out events, and scoring its answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.algorithms.registry import MODELS
from models.data.dataset import ValidationExample
from models.data.tables import EVENT_TYPES
from models.evaluation.metrics import margin, metrics_at, target_ranks
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query

LONGEST_HISTORY = 1000  # as over HTTP
_BATCH = 16
_FULL_PASS_CASES = 200


@dataclass(frozen=True, slots=True)
class TestExample:
    """A query, and the held-out products that a good list would hold."""

    __test__ = False  # for pytest, which goes by the name

    query: Query
    targets: frozenset[str]  # product ids


@dataclass(frozen=True, slots=True)
class Outcome:
    trial: TestExample
    ranks: list[int]
    listed: list[str]  # product ids, best first


def score_examples(
    recommender: Recommender, trials: Sequence[TestExample], k: int
) -> list[Outcome]:
    outcomes = []
    for start in range(0, len(trials), _BATCH):
        batch = trials[start : start + _BATCH]
        answers = recommender.recommend_many([replace(trial.query, k=k + 1) for trial in batch])
        outcomes += [
            Outcome(
                trial,
                target_ranks(answer.items, trial.targets),
                [r.item.product_id for r in answer.items[:k]],
            )
            for trial, answer in zip(batch, answers, strict=True)
        ]
    return outcomes


def figures(
    outcomes: Sequence[Outcome], cutoffs: Sequence[int]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each metric's mean over the outcomes, and the margin of its 95% interval."""
    means, margins = {}, {}
    for k in cutoffs:
        rows = [metrics_at(outcome.ranks, len(outcome.trial.targets), k) for outcome in outcomes]
        for name in rows[0]:
            values = np.array([row[name] for row in rows])
            means[name], margins[name] = round(float(values.mean()), 5), round(margin(values), 5)
    return means, margins


def validation_figures(
    recommender: Recommender, cases: Sequence[ValidationExample], run: Run
) -> dict[str, dict[str, float]]:
    """Every model on the same cases, as far as time allows; Recformer's slow pass on the first."""
    trials = [as_test_example(recommender, case) for case in cases]
    outcomes: dict[str, list[Outcome]] = {model: [] for model in recommender.models}
    for start in range(0, len(trials), _BATCH):
        if start and not run.seconds_left:
            run.cut("validation figures")
            break
        for model, found in outcomes.items():
            if not is_slow(model) or start < _FULL_PASS_CASES:
                batch = [asking(trial, model=model) for trial in trials[start : start + _BATCH]]
                found += score_examples(recommender, batch, 10)
    return {
        model: figures(found, [10])[0] | {"cases": len(found)}
        for model, found in outcomes.items()
        if found
    }


def asking(trial: TestExample, **changes: object) -> TestExample:
    return TestExample(replace(trial.query, **changes), trial.targets)  # type: ignore[arg-type]


def as_test_example(recommender: Recommender, case: ValidationExample) -> TestExample:
    product_id, history = recommender.catalogue.product_id, case.history[-LONGEST_HISTORY:]
    entries = [
        Entry(product_id(row), EVENT_TYPES[kind], moment)
        for row, kind, moment in zip(
            history.rows.tolist(), history.types.tolist(), history.times.tolist(), strict=True
        )
    ]
    latest = float(history.times[-1])
    query = Query(latest + case.idle, entries, data_until=latest + case.data_lead)
    return TestExample(query, frozenset(map(product_id, case.targets)))


def is_slow(model: str) -> bool:
    """A text model that a request names encodes the history's text, which takes some 50 ms."""
    return model in MODELS and MODELS[model].reads == "text"


def with_bare_ids(trial: TestExample) -> TestExample:
    """Without types a seen item cannot be told from a bought one, so the shop excludes those."""
    query = trial.query
    bare = asking(trial, history=[Entry(entry.item_id) for entry in query.history])
    if query.exclude_seen != "purchased":
        return bare
    bought = [entry.item_id for entry in query.history if entry.event_type == "purchase"]
    return asking(bare, exclude=bought, exclude_seen="none")
