"""Putting a new product's text score on the scale of a model that has never seen it."""

from models.algorithms.registry import MODELS
from models.core.arrays import Floats
from models.core.config import Config

LEADERS = 10  # a model's best products, whose mean score says how sure it is of this history
TEXT_SLOPE = 4.0  # log-odds for one unit of text score, where training has fitted none


class Calibration(Config):
    """The defaults stand in for a fit."""

    slope: float = TEXT_SLOPE
    leaders_weight: float = 1.0  # of the mean score of the model's own best products
    offset: float = -4.0

    def __call__(self, text_scores: Floats, leaders: Floats | float) -> Floats:
        return self.slope * text_scores + self.leaders_weight * leaders + self.offset


def calibration_key(model: str, merge: str) -> str:
    """The sum of two streams' log-probabilities is on another scale than either alone."""
    return f"{model}.sum" if MODELS[model].streams and merge == "sum" else model
