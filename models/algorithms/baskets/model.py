"""What the basket model needs and offers."""

from models.algorithms.baskets.config import BasketsConfig
from models.algorithms.interface import Model

BASKETS = Model(
    name="baskets",
    package=__package__,
    config=BasketsConfig,
    reads="products",
    trained="always",
    cost=0.2,
    selectable=False,
)
