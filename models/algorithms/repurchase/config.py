"""The repurchase model's settings."""

from pydantic import Field

from models.core.config import ModelConfig


class RepurchaseConfig(ModelConfig):
    min_rate: float = Field(
        0.12, ge=0, le=1, description="share of its buyers who return, for a product to come back"
    )
    due_share: float = Field(
        0.25, ge=0, description="of the usual time between purchases, after which one is due"
    )
    prior: float = Field(20, gt=0, description="buyers whom a product's category counts as")
    orders: int = Field(4, ge=1, description="each shopper's latest that the weights are fitted on")
