"""What a shopper's own history says about coming back to a product."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints, distinct
from models.data.history import History
from models.data.tables import CART, PURCHASE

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
        found: Floats = values[..., places] * (self.rows[places] == rows)
        return found.astype(np.float32)


def repeats(history: History) -> Repeats:
    rows = distinct(history.rows)
    products = rows.searchsorted(history.rows)
    latest = np.zeros(len(rows), np.int64)
    np.maximum.at(latest, products, np.arange(len(history)))
    ages = history.times.max(initial=0.0) - history.times
    bought = history.types == PURCHASE
    signals = np.zeros((4, len(rows)), np.float32)
    signals[3] = np.log1p(np.bincount(products, bought * np.exp2(ages / -_PURCHASE_HALF_LIFE)))
    if not bought.all():
        signals[0], signals[1] = 1, (len(history) - latest) ** -0.5
        signals[2, products[history.types == CART]] = 1
        signals[:3, products[bought]] = 0
    return Repeats(rows, latest, np.bincount(products), signals)
