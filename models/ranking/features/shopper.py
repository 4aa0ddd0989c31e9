"""The history as a whole. The same for every candidate, it changes how much the rest count."""

import numpy as np

from models.algorithms.interface import Features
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
    events, times = histories.events, histories.times
    if not len(times):
        return {}
    # An empty history borrows a neighbour's event here, and is set to zero at the end.
    lengths, newest = np.maximum(events.lengths, 1), events.offsets[1:] - 1
    ages = np.abs(times[newest][events.owners] - times)
    values = {
        "length": np.log(lengths),
        "distinct": histories.repeats.products.lengths / lengths,
        "timed": context.timed,
        "newest_is_new": context.models.cold[events.rows[newest]],
        "last_gap": np.log1p(ages[newest - (lengths > 1)] / _HOUR),
        "idle": np.log1p(np.abs(context.request_times - times[newest]) / _HOUR),
        "span": np.log1p(ages[newest + 1 - lengths] / _HOUR),
        "same_day": np.log(np.maximum(events.sums(ages < _SAME_DAY), 1)),
        "bought": events.sums(histories.types == PURCHASE) / lengths,
    }
    newest_types = np.arange(len(EVENT_TYPES))[:, None] == histories.types[newest]
    values |= {
        f"newest_{name}": is_it for name, is_it in zip(EVENT_TYPES, newest_types, strict=True)
    }
    table = np.array(list(values.values())) * (events.lengths > 0)
    return {f"context.{name}": line for name, line in zip(values, table, strict=True)}


SHOPPER = FeatureGroup(tuple(f"context.{name}" for name in _NAMES), compute, per_request=True)
