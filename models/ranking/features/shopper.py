"""The history as a whole. The same for every candidate, it changes how much the rest count."""

import numpy as np

from models.algorithms.interface import Features
from models.core.arrays import Floats
from models.core.kernels import DoubleVector, IntVector, MaskVector, kernel
from models.core.lists import RowLists
from models.data.tables import EVENT_TYPES, PURCHASE
from models.ranking.context import RankingContext
from models.ranking.features.group import FeatureGroup

_HOUR, _SAME_DAY = 3600, 12 * 3600
_NAMES = (
    "length",
    "distinct",
    "timed",
    "newest_is_new",
    "last_gap",
    "idle",
    "span",
    "same_day",
    "bought",
    *(f"newest_{name}" for name in EVENT_TYPES),
)


def compute(context: RankingContext, candidates: RowLists) -> Features:
    histories = context.histories
    events, distinct = histories.events, histories.repeats.products.lengths
    given = histories.types, histories.times, context.models.cold[events.rows]
    values = _summarise(events.offsets, *given, distinct, context.timed, context.request_times)
    return dict(zip(SHOPPER.names, values.repeat(candidates.lengths, axis=1), strict=True))


@kernel
def _summarise(
    offsets: IntVector,
    types: IntVector,
    times: DoubleVector,
    is_new: MaskVector,
    distinct: IntVector,
    timed: MaskVector,
    request_times: DoubleVector,
) -> Floats:
    """[_NAMES, histories]; all zero for an empty history."""
    values = np.zeros((len(_NAMES), len(timed)), np.float32)
    for history in range(len(timed)):
        oldest, newest = offsets[history], offsets[history + 1] - 1
        length, same_day, bought = newest + 1 - oldest, 0, 0
        if not length:
            continue
        for event in range(oldest, newest + 1):
            same_day += abs(times[newest] - times[event]) < _SAME_DAY
            bought += types[event] == PURCHASE
        own = (
            np.log(length),
            distinct[history] / length,
            1.0 * timed[history],
            1.0 * is_new[newest],
            np.log1p(abs(times[newest] - times[max(newest - 1, oldest)]) / _HOUR),
            np.log1p(abs(request_times[history] - times[newest]) / _HOUR),
            np.log1p(abs(times[newest] - times[oldest]) / _HOUR),
            np.log(same_day),
            bought / length,
        )
        for line, value in enumerate(own):
            values[line, history] = value
        values[len(own) + types[newest], history] = 1
    return values


SHOPPER = FeatureGroup(tuple(f"context.{name}" for name in _NAMES), compute)
