"""Evidence for a product that needs no history: from the page's products, or from live events.

Each function returns [requests, products], with zero where it has nothing to say.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Mask, best
from models.core.lists import RowLists
from models.data import columns
from models.data.catalogue import Catalogue
from models.live.statistics import DAY, Neighbours
from models.ranking.context import RankingContext

_CLOSEST_BY_TEXT = 500  # only these get a text similarity; it is the longest list on offer
_LOOKALIKES = 5  # established products whose partners a new one borrows
_HALF_TRUST = 5  # shoppers with whom a live pair counts half; one alone counts for a 26th
_LIVE_DAMPING = 0.5  # as in a cosine, so that a bestseller is not every product's neighbour


class Evidence(NamedTuple):
    source: str  # what a list says of the items that it puts forward
    compute: Callable[[RankingContext], Floats]
    weight: float = 1.0


def related_by(model: str, context: RankingContext) -> Floats:
    """What one model relates to the seeds; nothing if the bundle lacks that model."""
    if (scorer := context.models.scorers.get(model)) is None:
        return np.zeros(context.eligible.shape, np.float32)
    related: Floats = scorer.related(context.seeds, context.models.size)
    return related


def relative_to_top(model: str, context: RankingContext) -> Floats:
    """The same, from 0 to 1."""
    return relative(related_by(model, context))


def shared_buyers(context: RankingContext) -> Floats:
    """From 0 to 1: what the seeds' shoppers also chose, in training or since."""
    related, models = relative_to_top("rules", context), context.models
    if models.live.is_empty:
        return related
    found = models.live.neighbours(context.seeds, np.ones(len(context.seeds.rows)))
    damping = (models.recent_events[found.lists.rows] + 1) ** -_LIVE_DAMPING
    cells = found.lists.owners, found.lists.rows
    live = _trusted(found._replace(evidence=found.evidence * damping))
    related[cells] += live * (1 - related[cells])
    return related


def with_live_orders(context: RankingContext, trained: Floats) -> Floats:
    """Evidence from trained orders, and up to 1 more for what shared an order since."""
    if context.models.live.is_empty:
        return trained
    found, related = context.models.live.partners(context.seeds), trained.copy()
    related[found.lists.owners, found.lists.rows] += _trusted(found)
    return related


def shared_orders(context: RankingContext) -> Floats:
    return with_live_orders(context, relative_to_top("baskets", context))


def _trusted(found: Neighbours) -> Floats:
    """As shares of each list's highest, and far less for a pair that few shoppers made."""
    top = found.lists.reduce(np.maximum, found.evidence)[found.lists.owners]
    trust = found.shoppers**2 / (found.shoppers**2 + _HALF_TRUST**2)
    trusted: Floats = found.evidence / top * trust
    return trusted


def related_to_lookalikes(model: str, context: RankingContext) -> Floats:
    """A new product borrows the partners of the established ones that it reads like."""
    warm = np.broadcast_to(~context.models.cold, context.eligible.shape)
    similarities = _text_similarity(context, warm, 10 * _LOOKALIKES)
    lookalikes = RowLists.of(best(own, _LOOKALIKES, own > 0) for own in similarities)
    return related_by(model, replace(context, seeds=lookalikes))


def text_similarity(context: RankingContext, closest: int = _CLOSEST_BY_TEXT) -> Floats:
    """Up to 1, for the same text as the seeds'."""
    return _text_similarity(context, context.eligible, closest)


def shared_labels(context: RankingContext) -> Floats:
    """The categories, tags and brand shared with the seeds. A rare label says more."""
    catalogue, shared = context.catalogue, np.zeros(context.eligible.shape)
    for own, seeds in zip(shared, context.seeds, strict=True):
        for label in sorted({label for seed in seeds for label in catalogue.labels(seed)}):
            rows = np.unique(catalogue.slot_rows[catalogue.labelled_slots(*label)])
            own[rows] += 1 / len(rows)
    return shared * (1 + trained_popularity(context))


def live_events(context: RankingContext) -> Floats:
    """The store's counts, which no training resets; without a store, the live statistics'."""
    own = context.models.live_popularity[DAY]
    counts = (query.live_counts for query in context.queries)
    return np.array([live.by_row(context.catalogue) if live else own for live in counts])


def trained_popularity(context: RankingContext) -> Floats:
    """From 0 to 1, for the bestseller."""
    return np.broadcast_to(relative(context.models.trained_recent), context.eligible.shape)


def spread_over_categories(context: RankingContext) -> Floats:
    """1 for each category's first product, a half for its second, and so on."""
    return np.broadcast_to(context.catalogue.derived(_spread), context.eligible.shape)


def _spread(catalogue: Catalogue) -> Floats:
    categories = catalogue.row_column(columns.CATEGORY)
    order, shares = categories.argsort(kind="stable"), np.empty(catalogue.size)
    in_order = categories[order]
    shares[order] = 1 / (1 + np.arange(catalogue.size) - in_order.searchsorted(in_order))
    return shares


def _text_similarity(context: RankingContext, among: Mask, n: int) -> Floats:
    similarities = np.zeros(among.shape, np.float32)
    if text := context.models.text:
        states = text.encode_products(context.seeds, context.models.size)
        closest, scores = states.closest(n, among)
        similarities[closest.owners, closest.rows] = scores / len(text.scorers)
    return similarities


def relative(scores: Floats) -> Floats:
    """As shares of each request's highest."""
    top = scores.max(axis=-1, keepdims=True, initial=0)
    shares: Floats = scores / np.where(top > 0, top, 1)
    return shares
