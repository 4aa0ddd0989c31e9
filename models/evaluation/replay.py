"""Playing a shop's later events in time order: ask for a list, score it, then show the event."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from models.data.splits import USER
from models.evaluation.examples import Outcome, TestExample, score_examples
from models.live.playback import Playback
from models.ranking.recommender import Recommender

# Requests are ranked in batches, which learn nothing from each other. A batch holds this share of
# the replay at most, so a short one goes event by event.
_BATCH_SHARE, _LARGEST_BATCH = 1 / 1000, 24


def score_live(
    recommender: Recommender, events: pl.DataFrame, examples: Sequence[TestExample], k: int
) -> list[Outcome]:
    """Answer each example knowing only the `events` that are strictly earlier than its request."""
    outcomes: dict[int, Outcome] = {}
    playback = _playback(recommender, events)
    for numbers in _batches(examples):
        batch = [examples[number] for number in numbers]
        live = recommender.with_live(playback.before(batch[0].query.now))
        outcomes.update(zip(numbers, score_examples(live, batch, k), strict=True))
    return [outcomes[number] for number in range(len(examples))]


def by_acquaintance(
    recommender: Recommender, outcomes: Sequence[Outcome]
) -> dict[str, list[Outcome]]:
    """Targets that the shopper had met, those that they had not, and shoppers with no history.

    An order with targets of both kinds counts in both groups, with those targets alone.
    """
    catalogue = recommender.catalogue
    groups: dict[str, list[Outcome]] = {"met": [], "unmet": [], "no history": []}
    for outcome in outcomes:
        history, targets = outcome.example.query.history, outcome.example.targets
        met = targets.intersection(
            map(catalogue.product_id, catalogue.rows({entry.item_id for entry in history}))
        )
        for group, own in (("met", met), ("unmet" if history else "no history", targets - met)):
            if own:
                groups[group].append(_for_targets(outcome, own))
    return groups


def _for_targets(outcome: Outcome, targets: frozenset[str]) -> Outcome:
    hits = (product for product in outcome.listed if product in outcome.example.targets)
    ranks = [rank for rank, hit in zip(outcome.ranks, hits, strict=False) if hit in targets]
    return Outcome(replace(outcome.example, targets=targets), ranks, outcome.listed)


def _batches(examples: Sequence[TestExample]) -> Iterator[list[int]]:
    order = sorted(range(len(examples)), key=lambda number: examples[number].query.now)
    size = int(np.clip(len(order) * _BATCH_SHARE, 1, _LARGEST_BATCH))
    return (order[start : start + size] for start in range(0, len(order), size))


def _playback(recommender: Recommender, events: pl.DataFrame) -> Playback:
    catalogue = recommender.catalogue
    found = pl.Series([catalogue.row(item_id) for item_id in events["item_id"]], dtype=pl.Int64)
    in_order = pl.col("order_id").is_not_null() & (pl.col("event_type") == "purchase")
    table = (
        events.with_columns(row=found)
        .drop_nulls("row")
        .select(
            pl.col(USER).rle_id().cast(pl.Int64),
            "row",
            pl.col("event_type").to_physical().cast(pl.Int64),
            "timestamp",
            (pl.col("step") + 1) * in_order,
        )
    )
    shoppers, rows, types, times, orders = (column.to_numpy() for column in table)
    return Playback(shoppers, rows, types, times, orders, catalogue.size)
