"""Every way to ask for a list: each model under `personal`, and each of the other strategies."""

from dataclasses import dataclass

import pytest

from models.algorithms.registry import AUTO, selectable_names
from models.ranking.request import PERSONAL, Entry, Query
from models.ranking.strategies import POPULAR, STRATEGIES, Setup
from tests.models.planted import START

NOW = START + 1e6


@dataclass(frozen=True)
class Way:
    strategy: str = PERSONAL
    model: str = AUTO

    def __str__(self):
        return self.model if self.strategy == PERSONAL else self.strategy

    def built(self, recommender):
        setup = Setup(recommender.loaded, recommender.ranker, self.model, "sum")
        return STRATEGIES[self.strategy](setup)

    def fills(self, recommender):
        """Whether its lists are topped up with other products, and so must be full."""
        return self.built(recommender).tiers[-1] == POPULAR

    def query(self, recommender, *products, **fields):
        """The products are the history, and also the page's if the strategy starts from those."""
        if any(tier.needs == "seeds" for tier in self.built(recommender).tiers):
            fields.setdefault("item_ids", products)
        history = [Entry(item_id) for item_id in products]
        return Query(NOW, history, model=self.model, strategy=self.strategy, **fields)

    def items(self, recommender, *products, **fields):
        return recommender.recommend(self.query(recommender, *products, **fields)).items

    def ids(self, recommender, *products, **fields):
        return [r.item.item_id for r in self.items(recommender, *products, **fields)]


MODEL_WAYS = [Way(model=name) for name in selectable_names()]
WAYS = MODEL_WAYS + [Way(name) for name in STRATEGIES if name != PERSONAL]
every_way = pytest.mark.parametrize("way", WAYS, ids=str)
