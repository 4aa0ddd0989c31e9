"""What the basket model needs and offers."""

from models.algorithms.baskets.config import BasketsConfig
from models.algorithms.interface import Budget, Model

BASKETS = Model(
    name="baskets",
    package=__package__,
    config=BasketsConfig,
    reads="products",
    trained="always",
    cost=0.2,
    budget=Budget(only_purchases=True),
    selectable=False,
)
