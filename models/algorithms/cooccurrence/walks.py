"""Vectors whose cosines say how near two products are by way of other products.

Two rare products have seldom met, but they often share neighbours. So each product starts with a
random vector, and repeatedly takes in its neighbours' (FastRP: Chen et al., CIKM 2019).
"""

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import Floats, Ints, unit
from models.core.kernels import ByteMatrix, IntVector, kernel
from models.core.subroutines import prefetch_row

FEATURES = ("rules.walk_cosine", "rules.newest_walk_cosine", "rules.walk_coherence")
_WIDTH, _STEPS = 128, 4
_KEPT = 0.25  # of its own vector at each step, so that walks of every shorter length count too
_SCALE = 300  # from a unit vector to bytes; hardly any of its numbers is over 127 / 300
_RECENCY, _LATEST = 0.7, 12  # each older event's weight, and how many are read


def walk_vectors(similarities: csr_array) -> Ints:
    """[products, width], in eight bits."""
    damping = (similarities.sum(axis=1)[:, None] + np.float32(1e-3)) ** -0.5
    shape = similarities.shape[0], _WIDTH
    vectors = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(_STEPS if len(vectors) else 0):
        around = similarities @ (vectors * damping)
        around *= (1 - _KEPT) * damping
        vectors *= _KEPT
        vectors += around
        vectors -= vectors.mean(axis=0)
    return np.rint(unit(vectors) * _SCALE).clip(-127, 127).astype(np.int8)


@kernel
def walk_features(
    vectors: ByteMatrix,
    event_offsets: IntVector,
    events: IntVector,
    offsets: IntVector,
    rows: IntVector,
) -> Floats:
    """[FEATURES, rows]: cosines with a history's mean and its newest, and that mean's length."""
    values = np.zeros((len(FEATURES), len(rows)), np.float32)
    for history in range(len(offsets) - 1):
        end, own = event_offsets[history + 1], np.zeros((2, vectors.shape[1]), np.float32)
        total, squares = 1e-9, 1e-9
        for age in range(min(end - event_offsets[history], _LATEST)):
            row, weight = events[end - 1 - age], _RECENCY**age
            total += weight
            for j in range(own.shape[1]):
                own[0, j] += np.float32(weight / _SCALE) * np.float32(vectors[row, j])
                own[1, j] += np.float32((age == 0) / _SCALE) * np.float32(vectors[row, j])
        for j in range(own.shape[1]):
            squares += own[0, j] * own[0, j]
        for entry in range(offsets[history], offsets[history + 1]):
            prefetch_row(vectors, rows, entry)
            row, mean, newest = rows[entry], np.float32(0), np.float32(0)
            for j in range(own.shape[1]):
                mean += own[0, j] * np.float32(vectors[row, j])
                newest += own[1, j] * np.float32(vectors[row, j])
            values[0, entry], values[1, entry] = mean / _SCALE / squares**0.5, newest / _SCALE
            values[2, entry] = squares**0.5 / total if total > 0.5 else 0
    return values
