"""The ranker's last stage, which weighs what has happened since the bundle was trained.

A candidate's probability is a sum of three terms, since old and new counts add up:

    trained   what the bundle gives it, raised or lowered by how it is trending
    pair      its share of what other shoppers chose around this shopper's latest products
    popular   its share of the last day's events

Each term's logarithm is a weighted sum of features. With no live events only the first is left, and
the list is the bundle's own. So any bundle can have this stage, with default weights if need be.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.live.statistics import DAY, KINDS
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext, States
from models.ranking.scoring import Scorer, log_probabilities

_SHOP_PRIOR = 50  # votes, so that a shop's first few make nothing popular


class LiveInputs(NamedTuple):
    features: Floats  # [FEATURES, candidates]
    has_term: Mask  # [TERMS, candidates]


@dataclass(frozen=True)
class LiveScorer:
    """Another scorer's probabilities, brought up to date."""

    trained: Scorer
    weights: Floats  # [TERMS, FEATURES]

    @property
    def models(self) -> Sequence[str]:
        return self.trained.models

    def __call__(self, context: RankingContext, states: States, pool: Candidates) -> Floats:
        return self.update(context, pool.lists, self.trained(context, states, pool))

    def update(self, context: RankingContext, candidates: RowLists, log_odds: Floats) -> Floats:
        features, has_term = live_inputs(context, candidates, log_odds)
        terms = np.exp(self.weights @ features)
        scores: Floats = np.log((terms * has_term).sum(axis=0) + np.finfo(float).tiny)
        return scores


def live_inputs(context: RankingContext, candidates: RowLists, log_odds: Floats) -> LiveInputs:
    """The one builder of this stage's inputs, for training and for serving.

    A product of the shopper's own history gets no live evidence, which would be their own echo.
    """
    models, found, rows = context.models, context.live_neighbours, candidates.rows
    is_unmet = ~context.histories.repeats.products.find(candidates)[1]
    entries, is_paired = found.lists.find(candidates)
    is_paired &= is_unmet
    entries = entries[is_paired]
    pairs = np.zeros((2 + len(KINDS), len(rows)))
    pairs[0, is_paired] = np.log(found.evidence[entries])
    pairs[1, is_paired] = np.log(found.shoppers[entries])
    pairs[2:, is_paired] = found.kinds[:, entries]

    # A trend is a product's votes over those that its share in training would have brought it.
    votes, shop = models.live_popularity[:, rows], models.live_shop_votes
    trends = np.log((votes + 1) / (shop[:, None] * models.trained_shares[rows] + 1))
    is_popular = is_unmet & (votes[DAY] > 0)
    features = np.vstack(
        [
            log_probabilities(candidates, log_odds),
            trends * is_unmet,
            pairs,
            np.log(np.where(is_popular, votes[DAY] / (shop[DAY] + _SHOP_PRIOR), 1)),
            models.cold[rows],
            np.log(np.maximum(context.histories.events.lengths, 1))[candidates.owners],
            np.ones(len(rows)),
        ]
    )
    return LiveInputs(features, np.array([np.ones(len(rows), bool), is_paired, is_popular]))
