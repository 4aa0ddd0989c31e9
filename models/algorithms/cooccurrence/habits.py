"""How each product is chosen: by regulars or by passers-by, and where in a day's shopping.

Pairs say nothing of this. Yet what shoppers begin with seldom comes next, and what they end with
is seldom followed by anything like it.
"""

import numpy as np

from models.core.arrays import Floats
from models.core.kernels import FloatMatrix, IntVector, kernel
from models.data.dataset import EventLog

HABITS = ("shoppers_events", "comes_after", "comes_before")
FEATURES = tuple(f"rules.{whose}{habit}" for whose in ("", "newest_") for habit in HABITS)
_SAME_DAY = 12 * 3600
_PRIOR_VOTES = 3  # of the shop's usual habits, added to every product's
_MOST_EVENTS = 1000  # of one shopper that count


def count_habits(log: EventLog, size: int) -> Floats:
    """[products, HABITS], each as a mean over the product's events, less the shop's mean.

    They are the log of the number of the shopper's events, and whether that shopper had another
    within half a day before it, and after it.
    """
    sums, votes = np.zeros((len(HABITS), size)), np.zeros(size)
    for part in log.parts():
        lengths = np.diff(part.starts)[part.users].clip(max=_MOST_EVENTS)
        is_after = np.diff(part.users, prepend=-1) == 0
        is_after &= np.abs(np.diff(part.times, prepend=0)) < _SAME_DAY
        for own, values in zip(
            sums, (np.log(lengths), is_after, np.roll(is_after, -1)), strict=True
        ):
            own += np.bincount(part.rows, part.votes * values, size)
        votes += np.bincount(part.rows, part.votes, size)
    usual = sums.sum(axis=1, keepdims=True) / max(votes.sum(), 1)
    return np.ascontiguousarray(((sums - usual * votes) / (votes + _PRIOR_VOTES)).T, np.float32)


@kernel
def habit_features(
    habits: FloatMatrix,
    event_offsets: IntVector,
    events: IntVector,
    offsets: IntVector,
    rows: IntVector,
) -> Floats:
    """[FEATURES, rows]: each row's own, and those of its history's newest product."""
    values = np.zeros((len(FEATURES), len(rows)), np.float32)
    for history in range(len(offsets) - 1):
        end = event_offsets[history + 1]
        for entry in range(offsets[history], offsets[history + 1]):
            for habit in range(len(HABITS)):
                values[habit, entry] = habits[rows[entry], habit]
                if end > event_offsets[history]:
                    values[len(HABITS) + habit, entry] = habits[events[end - 1], habit]
    return values
