"""What the category pairs need and offer."""

from models.algorithms.interface import Budget, Model
from models.core.config import ModelConfig

CATEGORY_PAIRS = Model(
    name="category_pairs",
    package=__package__,
    config=ModelConfig,
    reads="nothing",
    trained="always",
    cost=0.1,
    budget=Budget(only_purchases=True),
    selectable=False,
)
