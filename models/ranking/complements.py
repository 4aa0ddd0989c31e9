"""Evidence that a product goes with the seeds. Each function returns [requests, products]."""

from dataclasses import replace

import numpy as np

from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.data import columns
from models.ranking import evidence
from models.ranking.context import RankingContext

# With this many events, a product's own orders are trusted halfway. Those of a rarer one are
# mostly chance: whatever else its one buyer happened to need.
_HALF_TRUST = 20
_THIN = 0.7  # trust, below which a seed without a category borrows from products that read like it
_ALTERNATIVE = 0.02  # what is left of the evidence for a product of a seed's own category
_OWN_BRAND = 2.0
_DEAR = 3  # times the seeds' price, from which an add-on is ever less likely
_CLOSEST = 100  # by text
_OWN_THEME = 3.0  # for a category beside a seed's, as snowboard boots are to snowboards


def by_orders(context: RankingContext) -> Floats:
    related = evidence.related_by("baskets", context) * _trust(context.models.event_counts)
    trained = evidence.relative(related) * _seed_trust(context)[:, None]
    return _as_add_ons(context, evidence.with_live_orders(context, trained))


def by_categories(context: RankingContext) -> Floats:
    """The bestsellers of the categories that are bought with the seeds', their brand first."""
    catalogue, pairs = context.catalogue, context.models.category_pairs
    if pairs is None:
        return np.zeros(context.eligible.shape, np.float32)
    related = pairs.related(context.seeds, catalogue.row_column(columns.CATEGORY))
    related *= np.sqrt(context.models.recent_events + 1)
    related *= 1 + (_OWN_BRAND - 1) * _like_seeds(context, columns.BRAND)
    # However well known the seeds are, this fills the places that their own orders leave.
    weights = (1 - _seed_trust(context)).clip(0.05)
    weighted: Floats = evidence.relative(_as_add_ons(context, related)) * weights[:, None]
    return weighted


def by_lookalikes(context: RankingContext) -> Floats:
    """Without categories, products that read alike are the nearest thing to a kind."""
    related, trust = np.zeros(context.eligible.shape, np.float32), _seed_trust(context)
    categories = context.catalogue.row_column(columns.CATEGORY)[context.seeds.rows]
    lacks_category = context.seeds.sums(categories != columns.MISSING) == 0
    if len(thin := (lacks_category & (trust < _THIN)).nonzero()[0]):
        borrowed = evidence.related_to_lookalikes("baskets", context.take(thin))
        borrowed *= _trust(context.models.event_counts)
        related[thin] = evidence.relative(borrowed) * (1 - trust[thin, None])
        return _as_add_ons(context, related)
    return related


def by_shared_buyers(context: RankingContext) -> Floats:
    """For a shop whose events have no order ids."""
    related = evidence.shared_buyers(context)
    return _as_add_ons(context, related) * ~_like_seeds(context, columns.CATEGORY)


def by_text(context: RankingContext) -> Floats:
    """With no events at all: the closest products that are not alternatives to a seed."""
    others = context.eligible & ~_like_seeds(context, columns.CATEGORY_NOUN)
    related = evidence.text_similarity(replace(context, eligible=others), _CLOSEST).clip(0)
    # A neighbouring category may share no word with a seed, and so be missing from the closest.
    is_beside = others & _like_seeds(context, columns.CATEGORY_THEME)
    typical = related.sum(axis=1, keepdims=True) / _CLOSEST
    return _as_add_ons(
        context, np.where(is_beside, _OWN_THEME * np.maximum(related, typical), related)
    )


def log_price_ratios(prices: Floats, seeds: RowLists, candidates: RowLists) -> Floats:
    """Of each candidate to its request's dearest seed; zero where either has no price."""
    own, theirs = prices[candidates.rows], _dearest(prices, seeds)[candidates.owners]
    is_priced = (own > 0) & (theirs > 0)
    return np.log(np.divide(own, theirs, out=np.ones(len(own)), where=is_priced))


def _as_add_ons(context: RankingContext, related: Floats) -> Floats:
    """Less for an alternative to a seed, and for what costs far more than the seeds do."""
    requests, rows = np.divmod(related.ravel().nonzero()[0], related.shape[1])
    found, catalogue = RowLists.of_owners(requests, rows, len(context)), context.catalogue
    ratios = np.exp(log_price_ratios(catalogue.row_column(columns.PRICE), context.seeds, found))
    factors = 1 / np.maximum(ratios / _DEAR, 1)
    factors[_like_seeds(context, columns.CATEGORY)[requests, rows]] *= _ALTERNATIVE
    adjusted = np.zeros(related.shape, np.float32)
    adjusted[requests, rows] = related[requests, rows] * factors
    return adjusted


def _like_seeds(context: RankingContext, column: columns.Column) -> Mask:
    """The products that share a value with a seed."""
    keys, alike = context.catalogue.row_column(column), np.zeros(context.eligible.shape, bool)
    for own, seeds in zip(alike, context.seeds, strict=True):
        for key in set(keys[seeds].tolist()) - {columns.MISSING}:
            own |= keys == key
    return alike


def _dearest(prices: Floats, seeds: RowLists) -> Floats:
    return seeds.reduce(np.fmax, prices[seeds.rows])


def _trust(counts: Floats) -> Floats:
    trust: Floats = counts / (counts + _HALF_TRUST)
    return trust


def _seed_trust(context: RankingContext) -> Floats:
    return _trust(context.seeds.sums(context.models.event_counts[context.seeds.rows]))
