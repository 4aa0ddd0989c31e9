"""How much one shopper may count in training, however many events they send.

Two limits hold for every model. Training keeps no more of a shopper's repeats than the shop's
ordinary shoppers make. And counts are sums of votes: a shopper has one for each product and event
type, which their repeats share. Only buying again on another day earns another.
"""

import numpy as np

from models.core.arrays import Floats, Ints, Mask
from models.data.tables import EVENT_TYPES, PURCHASE

_DAY = 86_400
_ORDINARY_SHARE = 0.95  # of shoppers. What the others do can neither set nor raise a limit


def votes_of(users: Ints, rows: Ints, types: Ints | int, times: Floats) -> Floats:
    """Each event's share of its shopper's vote: 1 / n for each of n repeats."""
    _, repeats = np.unique(_repeat_keys(users, rows, types), return_inverse=True)
    days, day = np.unique(np.where(types == PURCHASE, times // _DAY, 0), return_inverse=True)
    _, groups, sizes = np.unique(repeats * len(days) + day, return_inverse=True, return_counts=True)
    shares: Floats = 1 / sizes[groups]
    return shares


def ordinary_limit(by_shopper: Ints) -> int:
    """Given an amount for each shopper, the most that an ordinary one has. At least 1."""
    if not len(by_shopper):
        return 1
    return max(int(np.quantile(by_shopper, _ORDINARY_SHARE, method="lower")), 1)


def ordinary_events(users: Ints, rows: Ints, types: Ints) -> Mask:
    """Which events to train on: all but a shopper's earliest repeats beyond the ordinary number.

    The events are sorted by user, then by time, and users are numbered from zero.
    """
    keys = _repeat_keys(users, rows, types)
    order = keys.argsort(kind="stable")
    sorted_keys = keys[order]
    # 1 for the latest event of its kind, 2 for the one before it, and so on.
    from_latest = np.empty(len(keys), np.int64)
    from_latest[order] = sorted_keys.searchsorted(sorted_keys, "right") - np.arange(len(keys))
    most_repeats = np.zeros(users.max(initial=-1) + 1, np.int64)
    np.maximum.at(most_repeats, users, from_latest)
    return from_latest <= ordinary_limit(most_repeats)


def _repeat_keys(users: Ints, rows: Ints, types: Ints | int) -> Ints:
    """Equal for events that repeat each other: the same shopper, product and type."""
    keys: Ints = (users * (rows.max(initial=0) + 1) + rows) * len(EVENT_TYPES) + types
    return keys
