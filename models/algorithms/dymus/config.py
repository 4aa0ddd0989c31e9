"""The settings of DyMuS and DyMuS+."""

from typing import Literal

from pydantic import Field

from models.core.config import ModelConfig, Schedule
from models.data.tables import EVENT_TYPES, EventType


class DymusConfig(ModelConfig):
    capsule_gru: bool = Field(False, description="what makes the network DyMuS+")
    width: int = Field(32, ge=1, description="of an item's vector; also the number of capsules")
    capsule_length: int = Field(4, ge=1)
    history_length: int = Field(10, ge=1, le=100, description="events of each type")
    event_types: tuple[EventType, ...] = Field(EVENT_TYPES, min_length=1)
    combine: Literal["routing", "sum"] = "routing"
    rounds: int = Field(2, ge=1, description="of routing")
    pointer: bool = Field(True, description="let the network point at an event of the history")
    dropout: float = Field(0.15, ge=0, le=0.9)

    predict_every_event: bool = Field(True, description="train on more targets than purchases")
    negatives: int = Field(1024, ge=1, description="sampled rows in each softmax")
    batch_size: int = Field(512, ge=1, description="targets in one step")
    schedule: Schedule = Schedule(
        learning_rate=1e-2, weight_decay=0.05, epochs=20, max_steps=1600, average_steps=200
    )
    refit: Schedule = Schedule(
        learning_rate=1e-2, weight_decay=0.05, epochs=2, max_steps=800, average_steps=200
    )


class DymusPlusConfig(DymusConfig):
    capsule_gru: bool = True
