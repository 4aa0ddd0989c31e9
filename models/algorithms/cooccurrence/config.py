"""The count model's settings."""

from pydantic import Field

from models.core.config import ModelConfig

TABLES = ("follows", "precedes", "shared_buyers")
# Weights before any fitting, in the order in which the scorer stacks its signals.
SIGNALS = {
    "follows": 1.0,
    "precedes": 0.3,
    "shared_buyers": 1.0,
    "popularity": 0.01,
    "visited": 1.0,
    "visited_lately": 1.0,
    "carted": 1.0,
    "bought_before": 0.5,
}


class CooccurrenceConfig(ModelConfig):
    distance: int = Field(10, ge=1, description="events apart at which a pair still counts")
    neighbours: int = Field(100, ge=1, description="pairs kept for each product")
    history_length: int = Field(100, ge=1)
    decay: float = Field(0.65, gt=0, le=1, description="weight of each older event")
    weights: dict[str, float] = Field(SIGNALS, description="training fits them on validation")
