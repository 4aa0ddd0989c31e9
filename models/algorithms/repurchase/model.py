"""What the repurchase model needs and offers."""

from models.algorithms.interface import Budget, Model
from models.algorithms.repurchase.config import RepurchaseConfig

REPURCHASE = Model(
    name="repurchase",
    package=__package__,
    config=RepurchaseConfig,
    reads="nothing",
    trained="always",
    cost=0.3,
    budget=Budget(only_purchases=True),
    selectable=False,
)
