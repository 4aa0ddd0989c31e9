"""The settings of bought-together."""

from pydantic import Field

from models.core.config import ModelConfig


class BasketsConfig(ModelConfig):
    half_life_days: float = Field(90, gt=0, description="an order counts half after this long")
    min_weight: float = Field(0.02, gt=0, le=1, description="what the oldest orders still count")
    size_damping: float = Field(0.8, ge=0, description="a pair counts 1 / order size ** this")
    seed_damping: float = Field(0.75, ge=0, description="divide by the seed's sales ** this")
    popularity_damping: float = Field(0.45, ge=0, description="and by the partner's sales ** this")
    neighbours: int = Field(100, ge=1, description="partners kept for each product")
    max_order_size: int = Field(300, ge=2, description="a larger order is cut into parts")
