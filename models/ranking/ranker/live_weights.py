"""The weights of the ranker's last stage, which `models.ranking.live_scoring` describes."""

from collections.abc import Mapping

import numpy as np

from models.core.arrays import Floats
from models.live.statistics import HALF_LIVES, KINDS

TERMS = ("trained", "pair", "popular")
TRENDS = tuple(f"trend_{scale}" for scale in HALF_LIVES)
FEATURES = (
    "trained_score",
    *TRENDS,
    "pair_share",
    "pair_shoppers",
    *KINDS,
    "popular_share",
    "untrained",
    "history_length",
    "bias",
)

Weights = Mapping[str, Mapping[str, float]]  # by term, and then by feature

# Round numbers near those that a clickstream fits. Accuracy changes little around them.
DEFAULT_WEIGHTS: Weights = {
    "trained": {"trained_score": 1.0, "trend_hours": 0.1, "trend_day": 0.2, "trend_weeks": 0.3},
    "pair": {"pair_share": 1.0, "follows": 0.5, "history_length": -0.4, "bias": -1.2},
    "popular": {"popular_share": 1.0, "bias": -4.0},
}


def as_matrix(weights: Weights) -> Floats:
    return np.array([[weights[term].get(name, 0.0) for name in FEATURES] for term in TERMS])
