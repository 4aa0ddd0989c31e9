"""Ways to hold events out. In each, a user's history is all of that user's training events."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

# How training takes its validation events out of a shop's.
Holdout = Literal["auto", "last-event", "last-purchase", "random-purchase"]

USER = "user_id"
_IS_PURCHASE = pl.col("event_type") == "purchase"


@dataclass(frozen=True)
class Split:
    train: pl.DataFrame
    targets: pl.DataFrame


def in_sequence(events: pl.DataFrame) -> pl.DataFrame:
    """Events by user (as they first appear), then by time, with a `step` for each event or order.

    Ties keep the file's order, and an order's purchases stand together at the first one's place.
    """
    line, order = pl.col("line"), pl.when(_IS_PURCHASE).then(pl.col("order_id"))
    events = (
        events.drop("step", strict=False).with_row_index("line").with_columns(order.alias("order"))
    )
    in_order = pl.col("order").is_not_null()
    step_line = pl.when(in_order).then(line.first().over(USER, "order")).otherwise(line)
    step_time = pl.col("timestamp").min().over("step_line")
    return (
        events.with_columns(user_line=line.first().over(USER), step_line=step_line)
        .with_columns(step_time=step_time)
        .sort("user_line", "step_time", "step_line", "line")
        .with_columns(step=pl.col("step_line").rle_id().cast(pl.Int64))
        .drop("line", "order", "user_line", "step_line", "step_time")
    )


def last_event(events: pl.DataFrame, min_steps: int = 2) -> Split:
    """Each user's last event, or last order. Takes events `in_sequence`, as all splits do."""
    step = pl.col("step")
    held = (step == step.max().over(USER)) & (step.n_unique().over(USER) >= min_steps)
    return Split(events.filter(~held), events.filter(held))


def last_purchase(events: pl.DataFrame, min_purchases: int = 3) -> Split:
    """Each user's last purchase. Whatever that user did at the same time or later is left out."""
    step, time = pl.col("step"), pl.col("timestamp")
    purchases = step.filter(_IS_PURCHASE)
    marked = events.with_columns(
        held=(step == purchases.max().over(USER)).fill_null(False)
        & (purchases.n_unique().over(USER) >= min_purchases)
    )
    clock = step if events["timestamp"].has_nulls() else time
    earlier = (clock < clock.filter("held").min().over(USER)).fill_null(True)
    return Split(marked.filter(earlier).drop("held"), marked.filter("held").drop("held"))


def at_time(events: pl.DataFrame, moment: float) -> Split:
    """Each known customer's first order from a moment on. Nothing later is trained on."""
    before = pl.col("timestamp") < moment
    train = events.filter(before)
    later = events.filter(~before).join(train, on=USER, how="semi", maintain_order="left")
    if later.select(_IS_PURCHASE.any()).item():
        later = later.filter(_IS_PURCHASE)
    return Split(train, later.filter(pl.col("step") == pl.col("step").min().over(USER)))


def from_time(events: pl.DataFrame, moment: float) -> Split:
    """Every event from a moment on. An order stays whole, on the side of its last line."""
    before = pl.col("timestamp").max().over("step") < moment
    return Split(events.filter(before), events.filter(~before))


def random_purchase(events: pl.DataFrame, seed: int) -> Split:
    """One purchase of each user, for events whose order means nothing."""
    draws = pl.Series(np.random.default_rng(seed).random(len(events)))
    draw = pl.col("draw")
    marked = events.with_columns(draw=pl.when(_IS_PURCHASE).then(draws))
    held = (draw == draw.max().over(USER)).fill_null(False)
    return Split(marked.filter(~held).drop("draw"), marked.filter(held).drop("draw"))


def without_items(split: Split, item_ids: Collection[str]) -> Split:
    """The same targets, with some items gone from training and so from every history."""
    return Split(split.train.filter(~pl.col("item_id").is_in(list(item_ids))), split.targets)
