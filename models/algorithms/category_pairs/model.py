"""What the category pairs need and offer."""

from models.algorithms.interface import Model
from models.core.config import ModelConfig

CATEGORY_PAIRS = Model(
    name="category_pairs",
    package=__package__,
    config=ModelConfig,
    reads="nothing",
    trained="always",
    cost=0.1,
    selectable=False,
)
