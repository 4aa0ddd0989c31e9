"""How often other shoppers chose a candidate, as far as the bundle's data goes."""

import numpy as np

from models.algorithms.interface import Features
from models.algorithms.popularity.scorer import WINDOW_HOURS
from models.core.lists import RowLists
from models.ranking.context import RankingContext
from models.ranking.features.group import FeatureGroup

_OWN = tuple(f"popularity.{hours // 24}_days" for hours in WINDOW_HOURS)
_SHOP = tuple(f"context.shop_{hours // 24}_days" for hours in WINDOW_HOURS)


def compute(context: RankingContext, candidates: RowLists) -> Features:
    popularity, is_new = context.models.popularity, context.models.cold[candidates.rows]
    own, shop = popularity.windows(candidates, context.data_times)
    return {
        "new.product": is_new,
        "popularity.ever": np.log1p(popularity.counts.take(candidates.rows, mode="clip") * ~is_new),
        **dict(zip(_OWN, np.log1p(own), strict=True)),
        **dict(zip(_SHOP, np.log1p(shop).take(candidates.owners, axis=1), strict=True)),
    }


POPULARITY = FeatureGroup(("new.product", "popularity.ever", *_OWN, *_SHOP), compute)
