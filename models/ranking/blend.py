"""`auto`: candidates from every source, ordered by a small learned network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from models.algorithms.eager.scorer import EagerScores
from models.core.arrays import Floats, Ints, best, first_allowed
from models.core.config import ModelConfig
from models.ranking.rankers import Calibration, text_source
from models.ranking.signals import matrix_of, signals_of
from models.ranking.situation import Situation

FOLDER = "ranking"
PROPOSERS = ("eager", "rules")  # always in the blend; other models only score their candidates
_WEIGHTS = "weights.safetensors"
_FROM_A_MODEL, _FROM_TEXT, _NEW, _POPULAR, _REPEATS = 40, 25, 15, 10, 100

# With too little data to fit the network, the blend is this weighted sum.
FIXED_WEIGHTS = {
    "eager.behind": 0.7,
    "rules.follows_share": 1.0,
    "rules.shared_buyers_share": 1.0,
    "repeat.visited_lately": 1.0,
    "repeat.carted": 1.0,
    "repeat.bought_before": 1.0,
    "text.meaning": 2.0,
    "text.words": 2.0,
    "popularity.ever": 0.1,
    "new.product": 1.0,
}


class RankingConfig(ModelConfig):
    members: list[str]  # the id models that the blend reads
    signals: list[str]  # the network's inputs, in order
    calibrations: dict[str, Calibration] = Field(default_factory=dict)


def calibration_key(model: str, merge: str) -> str:
    """The sum of two log-probabilities is on another scale than either alone."""
    return "eager.sum" if model == "eager" and merge == "sum" else model


@dataclass(frozen=True)
class Blend:
    config: RankingConfig
    weights: dict[str, Floats]

    @classmethod
    def fixed(cls, members: list[str]) -> Self:
        direct = np.array(list(FIXED_WEIGHTS.values()), np.float32)
        weights = {
            "direct": direct,
            "hidden": np.zeros((0, len(direct)), np.float32),
            "hidden_bias": np.zeros((0, 1), np.float32),
            "output": np.zeros(0, np.float32),
            "new_boost": np.zeros(1, np.float32),
        }
        return cls(RankingConfig(members=members, signals=list(FIXED_WEIGHTS)), weights)

    @classmethod
    def load(cls, bundle: Path) -> Self:
        return cls(RankingConfig.load(bundle / FOLDER), load_file(bundle / FOLDER / _WEIGHTS))

    def save(self, bundle: Path) -> None:
        self.config.save(bundle / FOLDER)
        save_file(self.weights, bundle / FOLDER / _WEIGHTS)

    def models(self) -> Sequence[str]:
        return self.config.members

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        found = {"repeat": situation.eligible_repeats(max(k, _REPEATS))}
        for model in filter(PROPOSERS.__contains__, self.config.members):
            reading, n = situation.scores(model), max(k, _FROM_A_MODEL)
            if isinstance(reading, EagerScores):
                rows = reading.search(n, situation.warm)
                found[model] = rows[best(reading.score(rows), len(rows))]
            else:
                found[model] = reading.propose(n, situation.warm)
        if text := situation.text:
            known = text.propose(_FROM_TEXT, situation.warm)
            rows = np.concatenate([known, text.propose(max(k, _NEW), situation.new)])
            found[text_source(situation)] = rows[best(text.score(rows), len(rows))]
        ranked = situation.sources.popularity.ranked
        return found | {"popular": first_allowed(ranked, _POPULAR, situation.warm)}

    def score(self, situation: Situation, rows: Ints) -> Floats:
        boosts = self.weights["new_boost"] * situation.sources.cold[rows]
        return self.network(self.inputs(situation, rows)) + boosts

    def inputs(self, situation: Situation, rows: Ints) -> Floats:
        signals = signals_of(situation, rows, self.config.members)
        return matrix_of(signals, self.config.signals, len(rows))

    def network(self, inputs: Floats) -> Floats:
        hidden = np.maximum(self.weights["hidden"] @ inputs + self.weights["hidden_bias"], 0)
        return self.weights["direct"] @ inputs + self.weights["output"] @ hidden
