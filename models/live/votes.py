"""From events to votes, so that one shopper or one address has bounded weight."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.data.tables import EVENT_TYPES
from models.live.events import LiveEvents

# Sessions cost nothing to start, so all those at one address get no more than one shopper can.
ADDRESS_VOTES = len(EVENT_TYPES)
_DIGIT_BITS = 16


class Votes(NamedTuple):
    """One entry for each shopper and product, in the order of the events."""

    events: Ints  # the position of the latest event that it stands for
    counts: Floats  # as in training, one for each type of event


def votes_in(events: LiveEvents) -> Votes:
    order = by_value(events.rows)
    firsts = run_starts(events.rows[order], events.shoppers[order])
    if not len(firsts):
        return Votes(order, np.empty(0, np.float32))
    latest = order[np.append(firsts[1:], len(order)) - 1]
    counts = np.zeros(events.size, np.float32)
    counts[latest] = np.bitwise_count(np.bitwise_or.reduceat(1 << events.types[order], firsts))

    # The backend vouches for a shopper, whatever their browser sent too.
    from_browser = np.minimum.reduceat(events.addresses[order], firsts) > 0
    counts[_beyond_address_limit(events, latest[from_browser][::-1], counts)] = 0
    kept = counts.nonzero()[0]
    return Votes(kept, counts[kept])


def by_value(values: Ints) -> Ints:
    """A stable argsort of values below 2**32. Numpy has its quick radix sort only for 16 bits."""
    order = values.astype(np.uint16).argsort(kind="stable")
    if values.max(initial=0) >> _DIGIT_BITS:
        order = order[(values[order] >> _DIGIT_BITS).astype(np.uint16).argsort(kind="stable")]
    return order


def run_starts(*columns: Ints) -> Ints:
    """Where any of the columns changes its value."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return changes.nonzero()[0]


def _beyond_address_limit(events: LiveEvents, entries: Ints, counts: Floats) -> Ints:
    """`entries` are grouped by product, newest first."""
    entries = entries[by_value(events.addresses[entries])]
    firsts = run_starts(events.addresses[entries], events.rows[entries])
    running = counts[entries].cumsum(dtype=np.float64)
    before = (running - counts[entries])[firsts].repeat(np.diff(firsts, append=len(entries)))
    beyond: Ints = entries[running - before > ADDRESS_VOTES]
    return beyond
