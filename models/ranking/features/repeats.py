"""How, how often and how lately the shopper met a candidate. Zero for one that is new to them."""

import numpy as np

from models.algorithms.interface import Features
from models.core.lists import RowLists
from models.data.repeats import REPEAT_SIGNALS
from models.data.tables import CART, PURCHASE
from models.ranking.context import RankingContext
from models.ranking.features.group import FeatureGroup

_HOUR, _DAY = 3600, 86_400
_VISIT_GAP = 1800  # seconds without an event, after which the next one starts a new visit
_VISIT_DECAY = 0.7  # what an event counts for each visit that has come since
_NAMES = (
    *REPEAT_SIGNALS,
    "seen",
    "events",
    "events_since",
    "hours_since",
    "days_old",
    "this_month",
    "visits_since",
    "share_of_visits",
    "latest_visits",
    "loyalty",
    "last_carted",
    "last_bought",
    "purchases_since",
)


def compute(context: RankingContext, candidates: RowLists) -> Features:
    if not context.has_repeats:
        return {}
    histories, own = context.histories, context.histories.repeats
    events, types, times = histories.events, histories.types, histories.times
    latest, owners, rows = own.latest, own.products.owners, own.products.rows
    newest = events.offsets[1:] - 1

    days = np.abs(context.request_times[events.owners] - times) / _DAY
    starts_visit = (np.diff(times, prepend=0) > _VISIT_GAP) | (events.places == 0)
    visits, visit_numbers = events.sums(starts_visit), starts_visit.cumsum()
    visits_ago = visit_numbers[newest][events.owners] - visit_numbers
    bought = types == PURCHASE
    purchases = bought.cumsum()
    loyalty = context.models.popularity.loyalty.take(rows, mode="clip")
    by_product = {
        **dict(zip(REPEAT_SIGNALS, own.signals, strict=True)),
        "seen": np.ones(len(rows)),
        "events": np.log1p(own.counts),
        "events_since": np.log(newest[owners] + 1 - latest),
        "hours_since": np.log1p((events.reduce(np.maximum, times)[owners] - times[latest]) / _HOUR),
        "days_old": np.log1p(days[latest]),
        "this_month": np.log1p(np.bincount(own.entry_of_event, 0.5 ** (days / 30))),
        "visits_since": np.log1p(visits_ago[latest]),
        "share_of_visits": np.log(own.counts / visits[owners]),
        "latest_visits": np.log1p(np.bincount(own.entry_of_event, _VISIT_DECAY**visits_ago)),
        "loyalty": loyalty * ~context.models.cold[rows],
        "last_carted": types[latest] == CART,
        "last_bought": bought[latest],
        "purchases_since": np.log1p(purchases[newest[owners]] - purchases[latest] + bought[latest]),
    }
    entries, is_repeat = own.products.find(candidates)
    table = np.array(list(by_product.values()), np.float32).take(entries, axis=1) * is_repeat
    features = {f"repeat.{name}": line for name, line in zip(by_product, table, strict=True)}
    visits = np.log(np.maximum(visits, 1)) * context.may_repeat
    return features | {"context.visits": visits[candidates.owners]}


REPEATS = FeatureGroup((*(f"repeat.{name}" for name in _NAMES), "context.visits"), compute)
