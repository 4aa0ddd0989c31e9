"""What popularity needs and offers."""

from models.algorithms.interface import Model
from models.core.config import ModelConfig

POPULAR = Model(
    name="popular",
    package=__package__,
    config=ModelConfig,
    reads="nothing",
    trained="always",
    cost=0.1,
    budget=None,
)
