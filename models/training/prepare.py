"""From a shop's tables to TrainingData: ids become rows, and validation events are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from models.core.arrays import Floats
from models.data import splits
from models.data.aliases import with_resolved_items
from models.data.dataset import EventLog, TrainingData, ValidationExample
from models.data.history import SeenRule
from models.data.splits import USER, Holdout, Split
from models.data.tables import PURCHASE, Item, Shop, items_from_table

_MAX_EXAMPLES, _MAX_GATE_EXAMPLES = 40_000, 5000
_MIN_EXAMPLES = 20  # fewer would say nothing, and are better spent on training
_MIN_BUYERS = 500  # with fewer, purchases alone are too few to validate on
_HIDDEN_SHARE = 0.1  # of the products; they show the ranker what a new product is worth
_RECENCY_HALF_LIFE = 90 * 86_400
_BUNDLE_AGE = 86_400  # at a typical request, when a shop retrains nightly
_REPEAT_SHARE = 0.03  # of validation targets, above which repeats are allowed
# The part of the examples that measures accuracy. A small shop gives up to a third, to reach 100.
_CHECK_SHARE, _WANTED_CHECKS, _MAX_CHECKS = 0.15, 100, 1500


@dataclass(frozen=True)
class Prepared:
    """A shop's data, as each stage of training takes it."""

    product_ids: list[str]  # in row order
    items: list[Item]
    fitting: TrainingData  # without any held-out event; it has the validation examples
    # Held out too, but they fit and stop nothing, so accuracy on them is a fair estimate.
    check_examples: list[ValidationExample]
    gate_examples: list[ValidationExample]  # events that the active bundle has not seen either
    without_gate: TrainingData  # all events but the gate's
    complete: TrainingData  # all events, for the refit


def prepare(
    shop: Shop,
    seed: int = 0,
    holdout: Holdout = "auto",
    exclude_seen: SeenRule | Literal["auto"] = "auto",
    unseen_after: float | None = None,
    text_attributes: Sequence[str] = (),
) -> Prepared:
    """Number the products, and hold out at most one example of each kind for each user.

    Given `unseen_after`, events later than that are set aside for the promotion gate. Models train
    on no more repeats than ordinary shoppers make; an example keeps its whole history, as a
    request would.
    """
    rng = np.random.default_rng(seed)
    items = items_from_table(shop.items)
    events = splits.in_sequence(with_resolved_items(shop.events, shop.items))
    events, product_ids, size = _numbered(events, items)
    variants: dict[str, list[Item]] = {product: [] for product in product_ids}
    for item in items:
        variants[item.product_id].append(item)

    everything = without_gate = _event_log(events).with_ordinary_repeats()
    gate_examples = []
    if unseen_after is not None:
        recent = _validation_split(events, holdout, seed, _MAX_GATE_EXAMPLES, unseen_after)
        events, earlier = recent.train, _event_log(recent.train)
        gate_examples = _examples(recent, earlier, rng, holdout)
        without_gate = earlier.with_ordinary_repeats()
    split = _validation_split(events, holdout, seed, _MAX_EXAMPLES)
    log = _event_log(split.train)
    examples = _examples(split, log, rng, holdout)
    first_check = len(examples) - _check_count(len(examples))
    fitting = TrainingData(
        log=log.with_ordinary_repeats(),
        size=size,
        products=[tuple(group) for group in variants.values()],
        validation=examples[:first_check],
        hidden=(rng.random(size) < _HIDDEN_SHARE) & bool(examples),
        exclude_seen=_seen_rule(examples) if exclude_seen == "auto" else exclude_seen,
        ordered=holdout != "random-purchase",
        text_attributes=text_attributes,
    )
    return Prepared(
        product_ids,
        items,
        fitting,
        check_examples=examples[first_check:],
        gate_examples=gate_examples,
        without_gate=replace(fitting, log=without_gate, validation=[]),
        complete=replace(fitting, log=everything, validation=[]),
    )


def _check_count(examples: int) -> int:
    at_least = min(examples // 3, _WANTED_CHECKS)
    return min(max(int(examples * _CHECK_SHARE), at_least), _MAX_CHECKS)


def _numbered(events: pl.DataFrame, items: list[Item]) -> tuple[pl.DataFrame, list[str], int]:
    """Give each event its product's row. Products with events come first, as they first appear."""
    product_of = {item.item_id: item.product_id for item in items if item.group_id}
    products = events["item_id"].replace(product_of) if product_of else events["item_id"]
    warm: list[str] = products.unique(maintain_order=True).to_list()
    rows = products.replace_strict(warm, range(len(warm)), return_dtype=pl.Int64)
    events = events.with_columns(row=rows.cast(pl.Int64))
    return (
        events.unique(["step", "row"], keep="first", maintain_order=True),
        list(dict.fromkeys(warm + [item.product_id for item in items])),
        len(warm),
    )


def _validation_split(
    events: pl.DataFrame, holdout: Holdout, seed: int, limit: int, after: float | None = None
) -> Split:
    if holdout == "auto":
        purchases = events.filter(pl.col("event_type") == "purchase")
        for_purchases = len(purchases) < len(events) and purchases[USER].n_unique() >= _MIN_BUYERS
        holdout = "last-purchase" if for_purchases else "last-event"
    if holdout == "last-event":
        split = splits.last_event(events)
    elif holdout == "last-purchase":
        split = splits.last_purchase(events, min_purchases=1)
    else:
        split = splits.random_purchase(events, seed)

    targets = split.targets if after is None else split.targets.filter(pl.col("timestamp") > after)
    users = targets.join(split.train, on=USER, how="semi", maintain_order="left")[USER]
    users = users.unique(maintain_order=True)
    # Most users of some shops act only twice; holding all of them out would leave no sequences.
    transitions = events["step"].n_unique() - events[USER].n_unique()
    count = min(len(users), limit, transitions // 3)
    chosen = pl.col(USER).is_in(users.sample(count * (count >= _MIN_EXAMPLES), seed=seed).implode())
    kept = ~chosen | pl.col("step").is_in(split.train["step"].implode())
    return Split(events.filter(kept), split.targets.filter(chosen))


def _event_log(events: pl.DataFrame) -> EventLog:
    users = events[USER].rle_id().to_numpy().astype(np.int64)
    return EventLog(
        starts=np.append(np.flatnonzero(np.diff(users, prepend=-1)), len(users)),
        rows=events["row"].to_numpy(writable=True),
        types=events["event_type"].to_physical().cast(pl.Int64).to_numpy(writable=True),
        times=events["timestamp"].fill_null(0.0).to_numpy(writable=True),
        steps=events["step"].rle_id().cast(pl.Int64).to_numpy(writable=True),
        in_order=events["order_id"].is_not_null().to_numpy(writable=True),
    )


def _examples(
    split: Split, log: EventLog, rng: np.random.Generator, holdout: Holdout
) -> list[ValidationExample]:
    numbers = split.train.select(pl.col(USER).unique(maintain_order=True)).with_row_index("user")
    held = (
        split.targets.join(numbers, on=USER, maintain_order="left")
        .group_by("user", maintain_order=True)
        .agg("row", pl.col("timestamp").max().fill_null(0.0))
    )
    weights = _recency_weights(held["timestamp"].to_numpy())
    examples = [
        ValidationExample(user, log.history(user), np.array(rows), weight)
        for user, rows, weight in zip(held["user"], held["row"].to_list(), weights, strict=True)
    ]
    if holdout == "auto":
        # In use, a request comes about when its next event does, and the bundle is a day old.
        # The named protocols ask at the time of the history's last event.
        examples = [
            replace(
                example,
                idle=max(moment - example.history.times[-1], 0.0),
                data_lead=moment - _BUNDLE_AGE - example.history.times[-1],
            )
            for example, moment in zip(examples, held["timestamp"], strict=True)
        ]
    return [examples[i] for i in rng.permutation(len(examples))]


def _recency_weights(times: Floats) -> Floats:
    """The latest weeks count up to twice as much as the distant past."""
    weights: Floats = 1 + 0.5 ** ((times.max(initial=0.0) - times) / _RECENCY_HALF_LIFE)
    return weights


def _seen_rule(examples: list[ValidationExample]) -> SeenRule:
    """Allow the kinds of repeat that this shop's customers really make."""

    def common(histories: list[np.ndarray]) -> bool:
        shares = [
            np.isin(one.targets, rows).mean() for one, rows in zip(examples, histories, strict=True)
        ]
        return sum(shares) > _REPEAT_SHARE * len(examples)

    if common([example.history.rows[example.history.types == PURCHASE] for example in examples]):
        return "none"
    return "purchased" if common([example.history.rows for example in examples]) else "all"
