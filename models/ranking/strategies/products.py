"""Lists about the page's product or the cart: what could replace it, and what goes with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.core.arrays import Floats
from models.core.lists import RowLists
from models.data import columns
from models.ranking import complements as goes_with
from models.ranking import evidence
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext, States
from models.ranking.evidence import Evidence
from models.ranking.rerank import diversity, with_variety
from models.ranking.retrieval import EvidenceRetriever
from models.ranking.scoring import EvidenceScorer, Scorer
from models.ranking.strategies.shop import BESTSELLERS, POOL, POPULAR
from models.ranking.strategy import Setup, Strategy, Tier

_BEHAVIOR_WEIGHT = 0.3  # of the most related product, against a text similarity of at most 1
_CLOSEST = 40  # by text, for a placement, whose list is short

_BEHAVIOR = Evidence("behavior", evidence.shared_buyers, _BEHAVIOR_WEIGHT)
_LABELS = Evidence("category", evidence.shared_labels)
# A placement about a product that the catalogue lacks stays empty: bestsellers would be a lie.
_LAST_RESORT = replace(BESTSELLERS, needs="seeds")


def similar_items(setup: Setup) -> Strategy:
    """Products like the given ones, by their text and by who buys them."""
    by_text = Evidence("text", evidence.text_similarity)
    return Strategy("similar", [_tier([by_text, _BEHAVIOR]), _tier([_LABELS]), POPULAR])


def bought_together(setup: Setup) -> Strategy:
    """What other orders held beside the given products."""
    kinds = [
        Evidence("orders", evidence.shared_orders),
        Evidence("behavior", evidence.shared_buyers),
        Evidence("similar_orders", partial(evidence.related_to_lookalikes, "baskets")),
        Evidence("text", evidence.text_similarity),
    ]
    return Strategy("bought_together", [*(_tier([kind]) for kind in kinds), POPULAR])


def similar(setup: Setup) -> Strategy:
    """Substitutes, leaning to this shopper."""
    # Shared buyers alone also bring complements, so they count for little without like text.
    by_text, by_buyers = Evidence("text", _likeness), _BEHAVIOR._replace(weight=0.05)
    tiers = [_tier([by_text, by_buyers], SubstituteScorer(), _CLOSEST), _tier([_LABELS])]
    # A fourth beer is a better substitute for a beer than the bestselling eggs are.
    tiers.append(replace(_LAST_RESORT, after_families=True))
    return Strategy("similar", tiers, with_variety(diversity.families), skips_stopped=True)


def complements(setup: Setup) -> Strategy:
    """What goes with the seeds, and not what would replace them."""
    from_orders = [
        Evidence("orders", goes_with.by_orders),
        Evidence("categories", goes_with.by_categories),
        Evidence("similar_orders", goes_with.by_lookalikes),
    ]
    tiers = [
        _tier(from_orders),
        _tier([Evidence("behavior", goes_with.by_shared_buyers)]),
        _tier([Evidence("text", goes_with.by_text)]),
        _LAST_RESORT,
    ]
    return Strategy(
        "complements", tiers, with_variety(diversity.categories), skips_stopped=True, uses_cart=True
    )


def _likeness(context: RankingContext) -> Floats:
    """Of two products that read alike, the better substitute is bought by the same people."""
    shared_buyers = evidence.shared_buyers(context)
    return evidence.text_similarity(context, 2 * _CLOSEST) * (1 + shared_buyers)


def _tier(kinds: Sequence[Evidence], scorer: Scorer | None = None, pool: int = POOL) -> Tier:
    return Tier([EvidenceRetriever(kinds, pool)], scorer or EvidenceScorer(), "seeds")


@dataclass(frozen=True)
class SubstituteScorer:
    """The same kind first; then likeness, at a like price; then this shopper's own taste."""

    likeness: float = 6.0  # log-odds from unrelated text to the same
    same_category: float = 6.0  # as much, since a range's cups and plates share most of a title
    price_gap: float = 0.5  # for each factor of e between the two prices
    own_brand: float = math.log(1.5)
    own_neighbours: float = math.log(2)  # for what shares the most buyers with the history
    latest: int = 10  # events of the history that count as taste
    models: Sequence[str] = ()

    def __call__(self, context: RankingContext, states: States, pool: Candidates) -> Floats:
        catalogue, lists = context.catalogue, pool.lists
        prices = catalogue.row_column(columns.PRICE)
        gaps = np.abs(goes_with.log_price_ratios(prices, context.seeds, lists))
        same_category = _shares(catalogue.row_column(columns.CATEGORY), context.seeds, lists)
        scores: Floats = self.likeness * pool.scores + self.same_category * same_category
        scores = scores - self.price_gap * gaps

        latest = RowLists.of(rows[-self.latest :] for rows in context.histories.events)
        if len(latest.rows):
            scores += self.own_brand * _shares(catalogue.row_column(columns.BRAND), latest, lists)
            related = evidence.shared_buyers(replace(context, seeds=latest))
            scores += self.own_neighbours * related[lists.owners, lists.rows]
        return scores


def _shares(keys: np.ndarray, own: RowLists, candidates: RowLists) -> np.ndarray:
    """Whether each candidate has the key of one of its request's own products."""
    pairs = zip(own, candidates, strict=True)
    found = np.concatenate(
        [(keys[rows][:, None] == keys[mine]).any(axis=1) for mine, rows in pairs]
    )
    shared: np.ndarray = found & (keys[candidates.rows] != columns.MISSING)
    return shared
