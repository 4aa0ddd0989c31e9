"""What the repurchase model needs and offers."""

from models.algorithms.interface import Model
from models.algorithms.repurchase.config import RepurchaseConfig

REPURCHASE = Model(
    name="repurchase",
    package=__package__,
    config=RepurchaseConfig,
    reads="nothing",
    trained="always",
    cost=0.3,
    selectable=False,
)
