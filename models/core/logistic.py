"""Logistic regression on a few features."""

import numpy as np
from scipy.special import expit

from models.core.arrays import Floats, Mask

_STEPS, _SETTLED = 25, 1e-7


def fit_logistic(features: Floats, outcomes: Mask, ridge: float = 1e-3) -> Floats:
    """The weights for [features, examples], by Newton's method. An intercept is a row of ones."""
    weights, penalty = np.zeros(len(features)), ridge * np.eye(len(features))
    for _ in range(_STEPS):
        chances = expit(weights @ features)
        curvature = (features * chances * (1 - chances)) @ features.T + penalty
        step = np.linalg.solve(curvature, features @ (chances - outcomes) + penalty @ weights)
        weights -= step
        if np.abs(step).max() < _SETTLED:
            break
    return weights
