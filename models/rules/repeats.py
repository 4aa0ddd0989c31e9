"""What a shopper's own history says about coming back to a product."""

from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Ints
from models.data.tables import CART, PURCHASE
from models.scoring import History

_PURCHASE_HALF_LIFE = 120 * 86_400


class Repeats(NamedTuple):
    """One entry for each distinct product of a history, in row order."""

    rows: Ints
    latest: Ints  # the position of its latest event
    counts: Ints
    signals: Floats  # [4, products]: visited, visited lately, carted, bought before

    def spread(self, values: Floats | Ints, rows: Ints) -> Floats:
        """`values[..., product]` at each of the given rows, and zero where the history lacks it."""
        if not len(self.rows):
            return np.zeros((*values.shape[:-1], len(rows)), np.float32)
        places = self.rows.searchsorted(rows).clip(max=len(self.rows) - 1)
        return (values[..., places] * (self.rows[places] == rows)).astype(np.float32)


def repeats(history: History) -> Repeats:
    rows, products = np.unique(history.rows, return_inverse=True)
    latest = np.zeros(len(rows), np.int64)
    np.maximum.at(latest, products, np.arange(len(history)))
    bought = history.types == PURCHASE
    ages = history.times.max(initial=0.0) - history.times
    unbought = np.bincount(products, bought, len(rows)) == 0
    signals = [
        unbought,
        unbought / np.sqrt(len(history) - latest),
        unbought & (np.bincount(products, history.types == CART, len(rows)) > 0),
        np.log1p(np.bincount(products, bought * 0.5 ** (ages / _PURCHASE_HALF_LIFE), len(rows))),
    ]
    return Repeats(rows, latest, np.bincount(products), np.array(signals, np.float32))
