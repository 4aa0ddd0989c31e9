"""Array types, and the few array operations that every scorer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

NO_ROWS: Ints = np.empty(0, np.int64)


def best(scores: Floats, n: int, allowed: Mask | None = None) -> Ints:
    """Positions of the n highest allowed scores, best first. Ties go to the earlier position."""
    if allowed is not None:
        positions = np.flatnonzero(allowed)
        return positions[best(scores[positions], n)]
    if n <= 0:
        return NO_ROWS
    if n >= len(scores):
        return np.argsort(-scores, kind="stable")
    bar = np.partition(scores, -n)[-n]
    above = np.flatnonzero(scores > bar)
    level = np.flatnonzero(scores == bar)[: n - len(above)]
    return np.concatenate([above[np.argsort(-scores[above], kind="stable")], level])


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length one; a zero vector stays zero."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges [start, start + length), one after another."""
    offsets = np.cumsum(lengths) - lengths
    positions: Ints = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    return positions
