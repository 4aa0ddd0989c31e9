"""MEMBER's settings."""

from pydantic import Field

from models.core.config import ModelConfig, Schedule


class MemberConfig(ModelConfig):
    width: int = Field(16, ge=1, description="of each view of each expert")
    layers: int = Field(2, ge=1)
    global_share: float = Field(0.5, ge=0, le=1, description="of a score; the rest is local")
    priors: bool = Field(True, description="score how a product was visited, and its counts")
    fold_in_rate: float = Field(0.5, ge=0, le=1, description="of purchases ranked by fold-in")

    visit_filtering_weight: float = Field(0.1, ge=0)
    visit_filtering_temperature: float = Field(0.8, gt=0)
    novelty_weight: float = Field(0.1, ge=0)
    novelty_temperature: float = Field(0.7, gt=0)
    generative_weight: float = Field(0.1, ge=0)

    batch_size: int = Field(8192, ge=1, description="purchases hidden and ranked in one step")
    visited_negatives: int = Field(16, ge=1)
    negatives: int = Field(256, ge=1, description="sampled unvisited rows")
    sample_size: int = Field(1024, ge=1, description="nodes or edges in a self-supervised loss")
    max_events: int = Field(4_000_000, ge=1, description="past this, users are sampled")
    schedule: Schedule = Schedule(
        learning_rate=0.03,
        epochs=40,
        max_steps=300,
        check_every=20,
        warmup_steps=5,
        average_steps=20,
    )
    refit: Schedule = Schedule(
        learning_rate=0.01, epochs=4, max_steps=30, warmup_steps=5, average_steps=20
    )
