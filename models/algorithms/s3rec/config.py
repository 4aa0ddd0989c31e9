"""S3-Rec's settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from models.core.config import ModelConfig, Schedule


class S3RecConfig(ModelConfig):
    width: int = Field(64, ge=1)
    layers: int = Field(2, ge=1)
    heads: int = Field(2, ge=1)
    inner_width: int = Field(128, ge=1)
    dropout: float = Field(0.4, ge=0, le=0.9)
    history_length: int = Field(50, ge=2)

    loss: Literal["softmax", "pairwise"] = "softmax"
    negatives: int = Field(1024, ge=1, description="sampled rows in each softmax")
    batch_size: int = Field(1024, ge=1, description="events in one step")

    pretrain: bool = Field(True, description="without pre-training the model is SASRec")
    mask_rate: float = Field(0.3, ge=0, le=1)
    aap_weight: float = Field(1.0, ge=0, description="associated attribute prediction")
    mip_weight: float = Field(1.0, ge=0, description="masked item prediction")
    map_weight: float = Field(1.0, ge=0, description="masked attribute prediction")
    sp_weight: float = Field(0.5, ge=0, description="segment prediction")
    sp_share: float = Field(0.25, gt=0, le=1, description="of each batch, for segment prediction")

    pretraining: Schedule = Schedule(learning_rate=3e-3, epochs=3, max_steps=1500, warmup_steps=100)
    schedule: Schedule = Schedule(
        learning_rate=3e-3,
        weight_decay=0.1,
        epochs=30,
        max_steps=6000,
        patience=2,
        average_steps=300,
    )
    refit: Schedule = Schedule(
        learning_rate=3e-3, weight_decay=0.1, epochs=3, max_steps=1200, average_steps=300
    )

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self
