"""What shoppers' own histories say about coming back to a product."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.lists import RowLists
from models.data.tables import CART, PURCHASE

REPEAT_SIGNALS = ("visited", "visited_lately", "carted", "bought_before")
_PURCHASE_HALF_LIFE = 120 * 86_400


class Repeats(NamedTuple):
    """One entry for each distinct product of each history."""

    products: RowLists  # each list sorted by row
    entry_of_event: Ints
    latest: Ints  # the product's latest event, as a position among all the events
    counts: Ints
    signals: Floats  # [REPEAT_SIGNALS, entries]; the first three are zero once it was bought


def repeats_in(events: RowLists, types: Ints, times: Floats) -> Repeats:
    order = events.keys.argsort(kind="stable")
    keys = events.keys[order]
    is_latest = np.ones(len(keys), bool)
    np.not_equal(keys[:-1], keys[1:], out=is_latest[:-1])
    latest = order[is_latest]
    entry_of_event = keys[is_latest].searchsorted(events.keys)
    products = events.select(latest)

    ages = events.reduce(np.maximum, times)[events.owners] - times
    bought = types == PURCHASE
    signals = np.zeros((len(REPEAT_SIGNALS), len(latest)), np.float32)
    purchases = np.bincount(entry_of_event, bought * np.exp2(ages / -_PURCHASE_HALF_LIFE))
    signals[3] = np.log1p(purchases)
    if not bought.all():
        signals[0] = 1
        signals[1] = (events.offsets[products.owners + 1] - latest) ** -0.5
        signals[2, entry_of_event[types == CART]] = 1
        signals[:3, entry_of_event[bought]] = 0
    return Repeats(products, entry_of_event, latest, np.bincount(entry_of_event), signals)
