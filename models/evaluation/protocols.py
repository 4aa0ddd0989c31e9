"""The evaluation protocols: what is held out, what a history is, and what a list leaves out."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Literal

import numpy as np
import polars as pl

from models.core.errors import ConfigError, DataError
from models.data import splits
from models.data.history import SeenRule
from models.data.readers.times import parse_time
from models.data.splits import USER, Holdout, Split
from models.data.tables import Shop
from models.evaluation.examples import LONGEST_HISTORY, TestExample
from models.ranking.request import Entry, Query

_FIELDS = ("item_id", "event_type", "timestamp")  # of an Entry


@dataclass(frozen=True)
class Protocol:
    """One way to evaluate: the split of the events, and how its test users are asked."""

    name: str
    split: Split
    holdout: Holdout  # how training takes its validation events out of `split.train`
    exclude_seen: SeenRule | Literal["auto"]
    now: float | None = None  # otherwise the time of each history's last event
    cold_items: frozenset[str] = frozenset()
    # Whether every test event or order is a target in turn, where others have one for each user.
    stepwise: Literal["replay", "sessions"] | None = None


def choose_protocol(
    shop: Shop, split: str | None, test: pl.DataFrame | None, cold_items: Collection[str] | None
) -> Protocol:
    events = splits.in_sequence(shop.events)
    if test is not None and split:
        raise ConfigError("--test and --split each choose the test events. Give one of them.")
    if test is not None:
        protocol = Protocol("test file", Split(events, test), "random-purchase", "purchased")
    elif split in (None, "last-event"):
        protocol = Protocol("last-event", splits.last_event(events), "auto", "all")
    elif split == "last-purchase":
        protocol = Protocol(split, splits.last_purchase(events), "auto", "purchased")
    elif split and split.startswith("time:"):
        moment = _moment(split, events)
        protocol = Protocol(split, splits.at_time(events, moment), "auto", "none", moment)
    elif split and split.startswith("replay:"):
        replayed = splits.from_time(events, _moment(split, events))
        if replayed.train.is_empty():
            raise DataError(f"--split {split} leaves no events to train on. Give a later date.")
        protocol = Protocol(split, replayed, "auto", "auto", stepwise="replay")
    else:
        raise ConfigError(
            f"--split {split}: use last-event, last-purchase, time:DATE or replay:DATE."
        )
    if protocol.split.targets.is_empty():
        raise DataError(f"{protocol.name} holds out no events of these files. Try another --split.")
    return protocol if cold_items is None else _with_cold_items(protocol, shop, cold_items)


def of_sessions(shop: Shop, sessions: pl.DataFrame) -> Protocol:
    """Each user of the file is one session, which begins with no history."""
    tested = splits.in_sequence(sessions)
    if tested["step"].n_unique() == tested[USER].n_unique():
        raise DataError("--sessions needs a session with two events. Each user id is one session.")
    split = Split(splits.in_sequence(shop.events), tested)
    return Protocol("sessions", split, "auto", "none", stepwise="sessions")


def training_shop(protocol: Protocol, shop: Shop) -> Shop:
    """The shop without its test events. The whole catalogue stays."""
    return Shop(protocol.split.train.drop("step"), shop.items)


def shuffle_ties(events: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Events with equal times in random order, since a file's own order can be learnt."""
    if events["timestamp"].has_nulls():
        raise ConfigError("--shuffle-ties needs events with times.")
    return events[np.random.default_rng(seed).permutation(len(events))]


def examples_of(protocol: Protocol, shop: Shop, seed: int) -> list[TestExample]:
    """In random order, so that any first part is a fair sample."""
    product_of = dict(shop.items.drop_nulls("group_id").select("item_id", "group_id").iter_rows())
    examples = (_for_each_step if protocol.stepwise else _for_each_user)(protocol, product_of)
    return [examples[i] for i in np.random.default_rng(seed).permutation(len(examples))]


def _for_each_step(protocol: Protocol, product_of: dict[str, str]) -> list[TestExample]:
    """A replay asks at each event's own time. A session asks after each of its prefixes."""
    events, is_replay = protocol.split.targets, protocol.stepwise == "replay"
    earlier: dict[str, list[Entry]] = {}
    if is_replay:
        own = protocol.split.train.join(events, on=USER, how="semi", maintain_order="left")
        for user, *fields in own.select(USER, *_FIELDS).iter_rows():
            earlier.setdefault(user, []).append(Entry(*fields))
    examples = []
    rows = events.select(USER, "step", *_FIELDS).iter_rows()
    for (user, _), lines in groupby(rows, itemgetter(0, 1)):
        history, entries = earlier.setdefault(user, []), [Entry(*line[2:]) for line in lines]
        if is_replay or history:
            now = min(one.timestamp or 0.0 for one in (entries if is_replay else history[-1:]))
            query = Query(now, history[-LONGEST_HISTORY:], exclude_seen=protocol.exclude_seen)
            targets = frozenset(product_of.get(one.item_id, one.item_id) for one in entries)
            examples.append(TestExample(query, targets))
        history += entries
    return examples


def _for_each_user(protocol: Protocol, product_of: dict[str, str]) -> list[TestExample]:
    histories = protocol.split.train.group_by(USER).agg(pl.col(*_FIELDS).tail(LONGEST_HISTORY))
    users = (
        protocol.split.targets.group_by(USER, maintain_order=True)
        .agg(targets="item_id")
        .join(histories, on=USER, how="left", maintain_order="left")
    )
    examples = []
    for targets, *columns in users.select("targets", *_FIELDS).iter_rows():
        history = list(map(Entry, *(column or [] for column in columns)))
        now = protocol.now or (history[-1].timestamp if history else None) or 0.0
        query = Query(now, history, exclude_seen=protocol.exclude_seen)
        examples.append(
            TestExample(query, frozenset(product_of.get(item, item) for item in targets))
        )
    return examples


def _moment(split: str, events: pl.DataFrame) -> float:
    if events["timestamp"].has_nulls():
        raise ConfigError(f"--split {split}: the events have no times. Use --split last-event.")
    try:
        return parse_time(split.partition(":")[2])
    except DataError as error:
        raise ConfigError(f"--split {split}: {error}") from error


def _with_cold_items(protocol: Protocol, shop: Shop, listed: Collection[str]) -> Protocol:
    if protocol.name != "last-event":
        raise ConfigError("--cold-items works with --split last-event only.")
    items = shop.items.select("item_id", product=pl.coalesce("group_id", "item_id"))
    named = pl.col("item_id").is_in(list(listed)) | pl.col("product").is_in(list(listed))
    products = frozenset(items.filter(named)["product"])
    if not products:
        raise DataError("--cold-items names no item of the catalogue.")
    variants = items.filter(pl.col("product").is_in(list(products)))["item_id"]
    split = splits.without_items(protocol.split, {*variants, *products})
    return replace(protocol, split=split, cold_items=products)
