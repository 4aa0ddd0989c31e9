"""Everything that a training run can be told, and the config file that says it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from models.algorithms.baskets.config import BasketsConfig
from models.algorithms.cooccurrence.config import CooccurrenceConfig
from models.algorithms.dymus.config import DymusConfig, DymusPlusConfig
from models.algorithms.eager.config import EagerConfig
from models.algorithms.member.config import MemberConfig
from models.algorithms.recformer.config import RecformerConfig
from models.algorithms.s3rec.config import S3RecConfig
from models.core.config import Config, Schedule
from models.core.errors import ConfigError
from models.data.history import SeenRule


class BlendSettings(Config):
    cases: int = Field(24_000, ge=0, description="validation cases that the ranker learns from")
    width: int = Field(16, ge=1, description="hidden units of each averaged network")
    schedule: Schedule = Schedule(
        learning_rate=5e-3, weight_decay=0.05, epochs=12, patience=2, average_steps=150
    )
    new_item_cost: float = Field(
        0.035, ge=0, le=1, description="share of known products' hits that new products may take"
    )
    min_gain: float = Field(0.01, ge=0, description="log-likelihood that an extra model must add")
    without: tuple[str, ...] = Field((), description="signal groups to leave out")


class TrainSettings(Config):
    exclude_seen: SeenRule | Literal["auto"] = "auto"
    rules: CooccurrenceConfig = CooccurrenceConfig()
    recformer: RecformerConfig = RecformerConfig()
    eager: EagerConfig = EagerConfig()
    s3rec: S3RecConfig = S3RecConfig()
    member: MemberConfig = MemberConfig()
    dymus: DymusConfig = DymusConfig()
    dymus_plus: DymusPlusConfig = DymusPlusConfig()
    baskets: BasketsConfig = BasketsConfig()
    blend: BlendSettings = BlendSettings()

    def changed(self, changes: Mapping[str, Any]) -> "TrainSettings":
        """Change the given keys alone, however deep they lie."""
        return TrainSettings.model_validate(_merged(self.model_dump(), changes))


def read_settings(path: Path | None, encoder: str | None = None) -> TrainSettings:
    settings = TrainSettings()
    try:
        if path:
            settings = settings.changed(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise ConfigError(f"--config {path}: {key}: {cause}. See docs/training.md.") from error
    except (OSError, ValueError) as error:
        raise ConfigError(f"--config {path}: {error}") from error
    return settings.changed({"recformer": {"encoder": encoder}}) if encoder else settings


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged
