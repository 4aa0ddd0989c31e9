"""Who did what to which product, as sparse matrices of users by rows. Each holds ones."""

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import Ints
from models.data.dataset import EventLog
from models.data.tables import PURCHASE


def edges(users: Ints, rows: Ints, shape: tuple[int, int]) -> csr_array:
    matrix = csr_array((np.ones(len(rows), np.float32), (users, rows)), shape=shape)
    matrix.data[:] = 1
    return matrix


def patterns(visits: list[csr_array]) -> csr_array:
    """How each product was visited: bit b is set by an edge of `visits[b]`."""
    return sum((matrix * 2**bit for bit, matrix in enumerate(visits[1:], 1)), visits[0])


def visits_after_purchase(log: EventLog, size: int) -> Ints:
    """Events on a product that the user had bought already, other than further purchases.

    Left in the graph, they would give that purchase away.
    """
    pairs = log.users * size + log.rows
    purchases = np.flatnonzero(log.types == PURCHASE)
    bought, firsts = np.unique(pairs[purchases], return_index=True)
    found = bought.searchsorted(pairs).clip(max=len(bought) - 1)
    later = (bought[found] == pairs) & (purchases[firsts][found] < np.arange(len(log)))
    return np.flatnonzero(later & (log.types != PURCHASE))
