"""The layers of `layers.py` as kernels, for serving. A batch is the rows of one matrix.

These networks are so small that a runtime's cost for each operation would exceed the arithmetic.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.kernels import (
    FloatMatrix,
    FloatStack,
    IntVector,
    for_kernels,
    kernel,
    subroutine,
)

NOTHING = -1  # as a row, an event without a product; as a place to attend to, the end of them
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_EPSILON, _ROOT_HALF = np.float32(1e-5), np.float32(0.5**0.5)
_LOWEST_EXPONENT, _SIXTY_FOURTH = np.float32(-40), np.float32(1 / 64)
_EXP_SERIES = tuple(np.float32(1 / n) for n in (5040, 720, 120, 24, 6, 2, 1, 1))
# Abramowitz and Stegun, 7.1.28: erfc(x) is this polynomial to the power -16, within 3e-7.
_ERFC_SERIES = tuple(
    np.float32(n)
    for n in (4.30638e-5, 2.765672e-4, 1.520143e-4, 9.2705272e-3, 0.0422820123, 0.0705230784, 1)
)


def stacked(weights: Mapping[str, Floats], name: str, layers: int = 1) -> Floats:
    """A linear layer or a norm of each block, [layers, inputs + 1, outputs], with the bias last.

    `name` has `{}` where the block's number goes.
    """
    names = [name.format(layer) for layer in range(layers)]
    return np.array([np.vstack([weights[f"{n}.weight"].T, weights[f"{n}.bias"]]) for n in names])


class EncoderWeights(NamedTuple):
    """Embeddings and a norm, and then causal `EncoderBlock`s."""

    heads: int
    types: FloatMatrix
    positions: FloatMatrix
    norm: FloatMatrix
    queries: FloatStack
    pairs: FloatStack  # to each token's key and value
    mix: FloatStack
    attention_norm: FloatStack
    expand: FloatStack
    contract: FloatStack
    output_norm: FloatStack

    @staticmethod
    def of(weights: Mapping[str, Floats], layers: int, heads: int) -> "EncoderWeights":
        names = [
            "project",
            "mix",
            "attention_norm",
            "feed_forward.0",
            "feed_forward.2",
            "output_norm",
        ]
        project, *rest = (stacked(weights, f"blocks.{{}}.{name}", layers) for name in names)
        first = weights["types.weight"], weights["positions.weight"], stacked(weights, "norm")[0]
        split = np.split(project, [project.shape[2] // 3], axis=2)
        return for_kernels(EncoderWeights(heads, *first, *split, *rest))


@kernel
def encode_events(
    net: EncoderWeights, items: FloatMatrix, offsets: IntVector, rows: IntVector, types: IntVector
) -> Floats:
    """The state at each event, [events, width]. No history may have more events than positions."""
    x = np.empty((len(rows), items.shape[1]), np.float32)
    visible = np.empty((len(rows), len(net.positions)), np.int64)
    for history in range(len(offsets) - 1):
        start = offsets[history]
        for event in range(start, offsets[history + 1]):
            for j in range(x.shape[1]):
                item = _ZERO if rows[event] == NOTHING else items[rows[event], j]
                x[event, j] = item + net.types[types[event], j] + net.positions[event - start, j]
            for place in range(visible.shape[1]):
                visible[event, place] = start + place if start + place <= event else NOTHING
    x = normalised(x, net.norm)
    for layer in range(len(net.mix)):
        queries, pairs = linear(x, net.queries[layer]), linear(x, net.pairs[layer])
        add(x, linear(attended(queries, pairs, visible, net.heads), net.mix[layer]))
        x = normalised(x, net.attention_norm[layer])
        add(x, linear(gelu(linear(x, net.expand[layer])), net.contract[layer]))
        x = normalised(x, net.output_norm[layer])
    return x


@subroutine
def linear(x: Floats, layer: Floats) -> Floats:
    y: Floats = np.dot(x, layer[:-1])
    bias = layer[-1]
    for i in range(len(y)):
        for j in range(len(bias)):
            y[i, j] += bias[j]
    return y


@subroutine
def add(x: Floats, y: Floats) -> None:
    for i in range(len(x)):
        for j in range(x.shape[1]):
            x[i, j] += y[i, j]


@subroutine
def normalised(x: Floats, norm: Floats) -> Floats:
    y, width = np.empty(x.shape, np.float32), x.shape[1]
    for i in range(len(x)):
        mean = squares = _ZERO
        for j in range(width):
            mean += x[i, j]
        mean /= np.float32(width)
        for j in range(width):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = _ONE / np.sqrt(squares / np.float32(width) + _EPSILON)
        for j in range(width):
            y[i, j] = (x[i, j] - mean) * scale * norm[0, j] + norm[1, j]
    return y


@subroutine
def gelu(x: Floats) -> Floats:
    """In place."""
    values = x.reshape(-1)
    for i in range(len(values)):
        size, series = abs(values[i]), _ZERO
        for coefficient in _ERFC_SERIES:
            series = series * (size * _ROOT_HALF) + coefficient
        tail = _ONE / series
        for _ in range(4):
            tail *= tail
        values[i] = max(values[i], _ZERO) - _HALF * size * tail
    return x


@subroutine
def exp_below_zero(x: Any) -> Any:
    """Within 1e-5 of its size. Unlike the C library's, it runs on vector instructions."""
    small, series = max(x, _LOWEST_EXPONENT) * _SIXTY_FOURTH, _ZERO
    for coefficient in _EXP_SERIES:
        series = series * small + coefficient
    for _ in range(6):
        series *= series
    return series


@subroutine
def attended(queries: Floats, pairs: Floats, visible: Ints, heads: int) -> Floats:
    """Query i attends to the rows `visible[i]` of `pairs`, each of which is a key and a value."""
    count, size = len(queries), queries.shape[1] // heads
    asked, held = queries.reshape(count, heads, size), pairs.reshape(len(pairs), 2, heads, size)
    mixed, scale = np.zeros((count, heads, size), np.float32), np.float32(size**-0.5)
    weights = np.empty(visible.shape[1], np.float32)
    for i in range(count):
        seen = 0
        while seen < visible.shape[1] and visible[i, seen] != NOTHING:
            seen += 1
        for head in range(heads):
            top, total = np.float32(-np.inf), _ZERO
            for place in range(seen):
                logit, other = _ZERO, visible[i, place]
                for j in range(size):
                    logit += asked[i, head, j] * held[other, 0, head, j]
                weights[place] = logit * scale
                top = max(top, weights[place])
            for place in range(seen):
                weights[place] = exp_below_zero(weights[place] - top)
                total += weights[place]
            for place in range(seen):
                share, other = weights[place] / total, visible[i, place]
                for j in range(size):
                    mixed[i, head, j] += share * held[other, 1, head, j]
    return mixed.reshape(count, heads * size)
