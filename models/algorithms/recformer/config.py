"""Recformer's settings. The defaults are sized for two cores."""

from pydantic import Field

from models.core.config import Config, ModelConfig, Schedule

HISTORY_POSITIONS = 50


class Shape(Config):
    vocabulary: int
    positions: int
    width: int
    heads: int
    inner: int
    layers: int
    norm_epsilon: float


class RecformerConfig(ModelConfig):
    encoder: str | None = Field(
        None, description="a BERT-type model's name or folder; by default, by the titles' language"
    )
    attributes: tuple[str, ...] = Field((), description="item attributes to read as text")
    title_tokens: int = Field(24, ge=1)
    value_tokens: int = Field(10, ge=1, description="for each pair but the title")
    history_items: int = Field(6, ge=1, le=HISTORY_POSITIONS, description="in a full pass")
    pooled_items: int = Field(10, ge=1, le=HISTORY_POSITIONS, description="from stored vectors")
    width: int = Field(256, ge=8, description="of the stored item vectors")
    trained_layers: int = Field(1, ge=1, description="top layers that train and see across items")
    training_items: int = Field(30_000, ge=2, description="products whose tokens stay in memory")
    temperature: float = Field(0.1, gt=0)
    masked_language_weight: float = Field(0.1, ge=0)
    batch_size: int = Field(32, ge=2)
    epoch_steps: int = Field(20, ge=1, description="steps in an epoch of the token-level stages")

    # The three token-level stages are off: at a CPU's step counts they add nothing on validation.
    pretraining: Schedule = Schedule(learning_rate=5e-5, epochs=0, warmup_steps=5)
    projection: Schedule = Schedule(
        learning_rate=1e-3, epochs=6, max_steps=120, patience=2, warmup_steps=0, average_steps=20
    )
    stage_one: Schedule = Schedule(learning_rate=5e-5, epochs=0, patience=1, warmup_steps=5)
    stage_two: Schedule = Schedule(learning_rate=5e-5, epochs=0, patience=1, warmup_steps=5)

    shape: Shape | None = Field(None, description="the encoder's sizes; training fills them in")

    @property
    def tunes_encoder(self) -> bool:
        return any(stage.epochs for stage in (self.pretraining, self.stage_one, self.stage_two))
