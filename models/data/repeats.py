"""What shoppers' own histories say about coming back to a product."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.kernels import DoubleVector, IntVector, kernel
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
    products, _, entries = RowLists.union([events])
    summary = _summarise(events.offsets, entries, types, times, len(products.rows))
    return Repeats(products, entries, *summary)


@kernel
def _summarise(
    offsets: IntVector, entries: IntVector, types: IntVector, times: DoubleVector, count: int
) -> tuple[Ints, Ints, Floats]:
    latest, counts = np.zeros(count, np.int64), np.zeros(count, np.int64)
    purchases, was_bought = np.zeros(count), np.zeros(count, np.bool_)
    signals = np.zeros((len(REPEAT_SIGNALS), count), np.float32)
    for history in range(len(offsets) - 1):
        end, newest = offsets[history + 1], -np.inf
        for event in range(offsets[history], end):
            newest = max(newest, times[event])
        for event in range(offsets[history], end):
            entry = entries[event]
            latest[entry] = event
            counts[entry] += 1
            signals[0, entry], signals[1, entry] = 1, (end - event) ** -0.5
            if types[event] == CART:
                signals[2, entry] = 1
            elif types[event] == PURCHASE:
                was_bought[entry] = True
                purchases[entry] += 0.5 ** ((newest - times[event]) / _PURCHASE_HALF_LIFE)
    for entry in range(count):
        if was_bought[entry]:
            signals[:3, entry], signals[3, entry] = 0, np.log1p(purchases[entry])
    return latest, counts, signals
