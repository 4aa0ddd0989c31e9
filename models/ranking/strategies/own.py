"""Lists of the shopper's own products. They are never filled with others, and may be empty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.core.lists import RowLists
from models.data.tables import VIEW
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext, States
from models.ranking.rerank import diversity, with_variety
from models.ranking.scoring import EvidenceScorer
from models.ranking.strategy import Setup, Strategy, Tier


def buy_again(setup: Setup) -> Strategy:
    tiers = [Tier([DueRetriever()], EvidenceScorer())]
    return Strategy(
        "buy_again", tiers, with_variety(diversity.families), skips_stopped=True, is_filled=False
    )


def recently_viewed(setup: Setup) -> Strategy:
    tiers = [Tier([ViewedRetriever()], EvidenceScorer())]
    return Strategy("recently_viewed", tiers, with_variety(diversity.families), is_filled=False)


@dataclass(frozen=True)
class DueRetriever:
    """The purchases that are due, each with its chance of being in the next order."""

    models: Sequence[str] = ()

    def __call__(self, context: RankingContext, states: States) -> Candidates:
        model, rows, chances = context.models.repurchase, [], []
        for shopper in context.shoppers:
            rows.append(shopper.due)
            places = shopper.purchases.products.rows.searchsorted(shopper.due)
            chances.append(model.chances(shopper.purchases)[places])
        lists = RowLists.of(rows)
        due = Candidates.of(lists, "buy_again").with_scores(np.concatenate(chances))
        return due.select(context.eligible[lists.owners, lists.rows])


@dataclass(frozen=True)
class ViewedRetriever:
    """The viewed products, newest first."""

    models: Sequence[str] = ()

    def __call__(self, context: RankingContext, states: States) -> Candidates:
        views = context.histories.events.select(context.histories.types == VIEW)
        lists = RowLists.of(
            np.array(list(dict.fromkeys(v[::-1].tolist())), np.int64) for v in views
        )
        viewed = Candidates.of(lists, "recently_viewed").with_scores(1 / (lists.places + 1.0))
        return viewed.select(context.eligible[lists.owners, lists.rows])
