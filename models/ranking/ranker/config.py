"""What the ranker was trained on, which serving must repeat exactly."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, model_validator

from models.algorithms.registry import MODELS
from models.core.config import Config, ModelConfig
from models.ranking.ranker.calibration import Calibration
from models.ranking.ranker.live_weights import DEFAULT_WEIGHTS, Weights


class PoolSizes(Config):
    """How many candidates each retriever gives the ranker, whatever k a request asks for."""

    models: dict[str, int]
    repeats: int = 100
    warm_by_text: int = 25
    cold_by_text: int = 15
    popular: int = 10

    @staticmethod
    def for_models(names: Sequence[str]) -> "PoolSizes":
        return PoolSizes(models={n: MODELS[n].retrieves for n in names if MODELS[n].retrieves})


class RankerConfig(ModelConfig):
    format: int = 2
    members: list[str]  # the history models whose features it reads
    features: list[str]  # the network's inputs, in order
    pool: PoolSizes
    calibrations: dict[str, Calibration] = Field(default_factory=dict)
    live: Weights = Field(default_factory=lambda: DEFAULT_WEIGHTS)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        return _from_format_1(stored) if stored.get("format") == 1 else stored


_FORMAT_1_POOL: dict[str, Any] = {
    "models": {"rules": 40, "eager": 40},
    "repeats": 100,
    "warm_by_text": 25,
    "cold_by_text": 15,
    "popular": 10,
}
_FORMAT_1_NAMES = {
    "text.words": "text.tfidf_cosine",
    "text.newest_words": "text.newest_tfidf_cosine",
    "text.meaning": "text.dense_cosine",
    "text.newest": "text.newest_dense_cosine",
    "text.second_newest": "text.second_newest_dense_cosine",
    "text.nearest": "text.max_dense_cosine",
    "text.mean": "text.mean_dense_cosine",
    "text.focus": "text.history_coherence",
}


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had other names for the features, and its pool sizes were in the code."""
    members = stored["members"]
    retrieving = {name: n for name, n in _FORMAT_1_POOL["models"].items() if name in members}
    return {
        "members": members,
        "features": [
            _FORMAT_1_NAMES.get(name, name.replace(".behind", ".gap_to_top"))
            for name in stored["signals"]
        ],
        "pool": _FORMAT_1_POOL | {"models": retrieving},
        "calibrations": stored["calibrations"],
    }
