"""Putting new products' text scores on the scale of one model's scores for known products."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import expit

from models.core.arrays import Floats, Mask
from models.ranking.ranker.calibration import LEADERS, Calibration
from models.training.ranker_dataset import CalibrationExample

MIN_HITS = 20  # chosen products of each kind, below which a fit would be noise
MAX_BOOST = 1.0  # in log-odds: a new product never counts as over 2.7 times what it earned


def calibrate(examples: Sequence[CalibrationExample], cost: float) -> Calibration | None:
    """Fit the scale on which equal scores mean equal odds of being chosen, or none if unsure.

    New products then get the largest boost that displaces at most `cost` of the known ones' hits.
    """
    chosen = np.concatenate([example.chosen for example in examples])
    text_chosen = np.concatenate([example.text_chosen for example in examples])
    if min(chosen.sum(), text_chosen.sum()) < MIN_HITS:
        return None
    leaders = np.array([example.scores[:LEADERS].mean() for example in examples])
    known = [
        np.concatenate([one.scores for one in examples]),
        leaders.repeat([len(one.scores) for one in examples]),
    ]
    of_score, of_leaders, base = _logistic(np.array(known), chosen)
    of_text, text_base = _logistic(
        np.concatenate([one.text_scores for one in examples])[None], text_chosen
    )
    if min(of_score, of_text) <= 0:
        return None
    even = Calibration(
        slope=of_text / of_score,
        leaders_weight=-of_leaders / of_score,
        offset=(text_base - base) / of_score,
    )
    lists = (
        (one.scores, one.chosen, even(one.text_scores, mean))
        for one, mean in zip(examples, leaders, strict=True)
    )
    boost = min(affordable_boost(lists, cost), MAX_BOOST / of_score)
    return even.model_copy(update={"offset": even.offset + boost})


def affordable_boost(lists: Iterable[tuple[Floats, Mask, Floats]], cost: float) -> float:
    """The most that new products' scores may rise before they push out `cost` of the known hits.

    Each list has the known products' scores, which of them were chosen, and the new products'
    scores; both kinds best first.
    """
    tipping_points = [
        scores[place] - new_scores[LEADERS - 1 - place]
        if LEADERS - place <= len(new_scores)
        else np.inf
        for scores, chosen, new_scores in lists
        for place in np.flatnonzero(chosen[:LEADERS])
    ]
    return float(np.quantile(tipping_points or [0.0], cost, method="lower"))


def _logistic(inputs: Floats, outcomes: Mask) -> list[float]:
    """Newton's method; the last coefficient is the intercept."""
    design = np.vstack([inputs, np.ones(len(outcomes))])
    weights, ridge = np.zeros(len(design)), 1e-3 * np.eye(len(design))
    for _ in range(25):
        chances = expit(weights @ design)
        curvature = (design * chances * (1 - chances)) @ design.T + ridge
        weights -= np.linalg.solve(curvature, design @ (chances - outcomes) + ridge @ weights)
    return [float(weight) for weight in weights]
