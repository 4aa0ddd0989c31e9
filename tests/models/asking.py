"""Every way to ask for a list: each model under `personal`, and each of the other strategies."""

from dataclasses import dataclass

import pytest

from models.algorithms.registry import AUTO, selectable_names
from models.ranking.placements import PLACEMENT_STRATEGIES, defaults_for
from models.ranking.request import PERSONAL, Entry, Query
from models.ranking.strategies import STRATEGIES
from models.ranking.strategy import Setup
from tests.models.planted import FAMILIES, START, member

NOW = START + 1e6
SHELF = [member(family, 3) for family in range(FAMILIES)]  # what a category page gives to reorder


@dataclass(frozen=True)
class Way:
    strategy: str = PERSONAL
    model: str = AUTO

    def __str__(self):
        return self.model if self.strategy == PERSONAL else self.strategy

    def built(self, recommender):
        setup = Setup(recommender.loaded, recommender.ranker, self.model, "sum")
        return STRATEGIES[self.strategy](setup)

    def fills(self, recommender, *products):
        """Whether its list for these products is topped up with others, and so must be full."""
        built = self.built(recommender)
        return built.is_filled and bool(products or built.tiers[-1].needs == "nothing")

    def query(self, recommender, *products, k=10, **fields):
        """The products are the history, and also the page's if the strategy starts from those.

        A placement's strategy is asked with that placement's defaults.
        """
        built = self.built(recommender)
        if built.reorders:
            fields.setdefault("item_ids", SHELF)
        elif any(tier.needs == "seeds" for tier in built.tiers):
            fields.setdefault("item_ids", products)
        history = [Entry(item_id) for item_id in products]
        query = Query(NOW, history, k, model=self.model, strategy=self.strategy, **fields)
        if self.strategy not in PLACEMENT_STRATEGIES:
            return query
        return defaults_for(self.strategy, self.strategy).query(query, k)

    def items(self, recommender, *products, **fields):
        return recommender.recommend(self.query(recommender, *products, **fields)).items

    def ids(self, recommender, *products, **fields):
        return [r.item.item_id for r in self.items(recommender, *products, **fields)]


MODEL_WAYS = [Way(model=name) for name in selectable_names()]
WAYS = MODEL_WAYS + [Way(name) for name in STRATEGIES if name != PERSONAL]
every_way = pytest.mark.parametrize("way", WAYS, ids=str)
# `rank` answers with every id that it was given, eligible or not, so it makes other promises.
CHOOSING_WAYS = [way for way in WAYS if way.strategy != "rank"]
every_choosing_way = pytest.mark.parametrize("way", CHOOSING_WAYS, ids=str)
