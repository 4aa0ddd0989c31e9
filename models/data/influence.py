"""How much one shopper may count in training, however many events they send.

Two limits hold for every model. Training keeps no more of a shopper's repeats than the shop's
ordinary shoppers make. And counts are sums of votes: a shopper has one for each product and event
type, which their repeats share. Only buying again on another day earns another.
"""

import numpy as np

from models.core.arrays import Floats, Ints
from models.data.tables import EVENT_TYPES, PURCHASE

_DAY = 86_400
_ORDINARY_SHARE = 0.95  # of shoppers. What the others do can neither set nor raise a limit


def votes_of(users: Ints, rows: Ints, types: Ints | int, times: Floats) -> Floats:
    """Each event's share of its shopper's vote: 1 / n for each of n repeats."""
    days = np.where(types == PURCHASE, times // _DAY, 0).astype(np.int64)
    keys = _repeat_keys(users, rows, types) * (days.max(initial=0) + 1) + days
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    shares: Floats = 1 / sizes[groups]
    return shares


def ordinary_limit(by_shopper: Ints) -> int:
    """Given an amount for each shopper, the most that an ordinary one has. At least 1."""
    if not len(by_shopper):
        return 1
    return max(int(np.quantile(by_shopper, _ORDINARY_SHARE, method="lower")), 1)


def repeats_since(users: Ints, rows: Ints, types: Ints) -> Ints:
    """1 for a shopper's latest event of some product and type, 2 for the one before, and so on.

    The events are sorted by user, then by time.
    """
    keys = _repeat_keys(users, rows, types)
    order = keys.argsort(kind="stable")
    sorted_keys = keys[order]
    from_latest = np.empty(len(keys), np.int64)
    from_latest[order] = sorted_keys.searchsorted(sorted_keys, "right") - np.arange(len(keys))
    return from_latest


def _repeat_keys(users: Ints, rows: Ints, types: Ints | int) -> Ints:
    """Equal for events that repeat each other: the same shopper, product and type."""
    keys: Ints = (users * (rows.max(initial=0) + 1) + rows) * len(EVENT_TYPES) + types
    return keys
