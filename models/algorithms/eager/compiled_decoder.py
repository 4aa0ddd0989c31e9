"""One stream's decoder and its beam search, as kernels.

Nodes are numbered through the whole tree: the root is 0, and node n has the children n·k + 1 to
n·k + k. The leaves follow the inner nodes.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.tree import EMPTY, Tree
from models.core.arrays import Floats, Ints, Mask
from models.core.kernels import (
    FloatMatrix,
    FloatMatrixOut,
    FloatStack,
    FloatStackOut,
    Int32MatrixOut,
    IntMatrix,
    IntVector,
    MaskMatrix,
    for_kernels,
    kernel,
    subroutine,
)
from models.core.subroutines import dot, greatest, key_of, number_of, prefetch_row, score_of
from models.nn.inference import (
    NOTHING,
    add,
    attended,
    exp_below_zero,
    gelu,
    linear,
    normalised,
    stacked,
)

_BLOCKED = -1e4  # the bias of a child with no product under it


class TreeWeights(NamedTuple):
    depth: int
    leaves: IntVector  # the product row at each leaf, or EMPTY
    leaf_of: IntVector  # each product row's node
    nodes: FloatMatrix  # the inner nodes' embeddings
    biases: FloatMatrix  # [inner nodes, k]
    items: FloatMatrix  # the leaves' embeddings, by product row

    @staticmethod
    def of(weights: Mapping[str, np.ndarray], items: Floats) -> "TreeWeights":
        tree = Tree(weights["leaves"])
        k, leaves, levels = tree.branches, tree.leaves.ravel(), range(tree.depth)
        nodes = np.vstack([weights[f"nodes.{level}"] for level in levels])
        is_empty = [(leaves == EMPTY).reshape(k**level, k, -1).all(axis=2) for level in levels]
        biases = np.vstack([weights[f"biases.{n}"] + _BLOCKED * is_empty[n] for n in levels])
        leaf_of = tree.leaf_of + len(nodes)
        return for_kernels(TreeWeights(tree.depth, leaves, leaf_of, nodes, biases, items))


class DecoderWeights(NamedTuple):
    heads: int
    own_norm: FloatStack
    own_queries: FloatStack
    own_pairs: FloatStack  # to a digit's key and value
    own_mix: FloatStack
    memory_norm: FloatStack
    memory_queries: FloatStack
    memory_pairs: FloatStack
    memory_mix: FloatStack
    output_norm: FloatStack
    expand: FloatStack
    contract: FloatStack

    @staticmethod
    def of(weights: Mapping[str, Floats], config: EagerConfig) -> "DecoderWeights":
        names = [
            "norms.0",
            "own_projection",
            "own_mix",
            "norms.1",
            "query",
            "memory_projection",
            "memory_mix",
            "norms.2",
            "feed_forward.0",
            "feed_forward.2",
        ]
        norm, own, *rest = (
            stacked(weights, f"blocks.{{}}.{name}", config.decoder_layers) for name in names
        )
        split = np.split(own, [config.width], axis=2)
        return for_kernels(DecoderWeights(config.heads, norm, *split, *rest))


class Decoded(NamedTuple):
    """What a batch's searches have worked out so far, so that no prefix is decoded twice."""

    slots: Int32MatrixOut  # [histories, inner nodes]; 0 for a node that is not decoded
    totals: FloatMatrixOut  # [slots, k]: the log-probability of the path to each child
    # [layers, slots, 2 * width]: the node's own key and value. Slot 0's zeros start every past.
    pairs: FloatStackOut


@kernel
def begin(
    net: DecoderWeights, tree: TreeWeights, histories: int, memories: FloatMatrix
) -> tuple[Decoded, Floats]:
    """Nothing decoded; and the memories' keys and values, for each layer."""
    (inner, k), (layers, _, width) = tree.biases.shape, net.memory_pairs.shape
    memory_pairs = np.empty((layers, len(memories), width), np.float32)
    for layer in range(layers):
        _copy_rows(linear(memories, net.memory_pairs[layer]), memory_pairs[layer], 0)
    totals, pairs = np.zeros((1, k), np.float32), np.zeros((layers, 1, width), np.float32)
    return Decoded(np.zeros((histories, inner), np.int32), totals, pairs), memory_pairs


@kernel
def descend(
    net: DecoderWeights,
    tree: TreeWeights,
    decoded: Decoded,
    states: FloatMatrix,
    memory_offsets: IntVector,
    memory_pairs: FloatStackOut,
    is_open: MaskMatrix,
    beams: IntVector,
) -> tuple[Ints, Decoded]:
    """Decode the likeliest open nodes of every inner level, up to each history's beam.

    Returns a row of them for each history, level by level and padded with NOTHING; and all that
    is decoded by now.
    """
    k, beam = tree.biases.shape[1], 0
    for width in beams:
        beam = max(beam, min(width, k ** (tree.depth - 1)))
    reached = np.full((len(states), 1 + (tree.depth - 1) * beam), NOTHING)
    reached[:, 0] = 0
    for level in range(tree.depth):
        start, end = max(1 + (level - 1) * beam, 0), 1 + level * beam
        missing, count = np.empty((len(states) * (end - start), 2), np.int64), 0
        for history in range(len(states)):
            for node in reached[history, start:end]:
                if node != NOTHING and not decoded.slots[history, node]:
                    missing[count, 0], missing[count, 1] = history, node
                    count += 1
        if count:
            wanted, decoded = missing[:count], _with_room(decoded, count)
            hidden = _decode(net, tree, decoded, wanted, states, memory_offsets, memory_pairs)
            _weigh_children(tree, decoded, wanted, hidden)
        for history in range(len(states) if level < tree.depth - 1 else 0):
            keys, count = np.empty((end - start) * k, np.int64), 0
            for node in reached[history, start:end]:
                for digit in range(k if node != NOTHING else 0):
                    child, slot = node * k + 1 + digit, decoded.slots[history, node]
                    keys[count] = key_of(decoded.totals[slot, digit], child)
                    count += is_open[history, child]
            for place, key in enumerate(greatest(keys[:count], beams[history]), end):
                reached[history, place] = number_of(key)
    return reached, decoded


@subroutine
def _with_room(decoded: Decoded, nodes: int) -> Decoded:
    slots, totals, pairs = decoded
    more_totals = np.empty((len(totals) + nodes, totals.shape[1]), np.float32)
    more_pairs = np.empty((len(pairs), len(more_totals), pairs.shape[2]), np.float32)
    _copy_rows(totals, more_totals, 0)
    for layer in range(len(pairs)):
        _copy_rows(pairs[layer], more_pairs[layer], 0)
    return Decoded(slots, more_totals, more_pairs)


@subroutine
def _copy_rows(source: Floats, target: Floats, first: int) -> None:
    """numba takes seconds to compile an assignment to a slice."""
    for i in range(len(source)):
        for j in range(source.shape[1]):
            target[first + i, j] = source[i, j]


@subroutine
def _decode(
    net: DecoderWeights,
    tree: TreeWeights,
    decoded: Decoded,
    wanted: Ints,
    states: Floats,
    memory_offsets: Ints,
    memory_pairs: Floats,
) -> Floats:
    """Give the last slots to (history, node) pairs of one level, and return their hidden states."""
    k, first, longest = tree.biases.shape[1], len(decoded.totals) - len(wanted), 1
    for history in range(len(states)):
        longest = max(longest, memory_offsets[history + 1] - memory_offsets[history])
    x = np.empty((len(wanted), states.shape[1]), np.float32)
    past = np.full((len(wanted), tree.depth + 1), NOTHING)
    memory = np.full((len(wanted), longest), NOTHING)
    for i in range(len(wanted)):
        history, node = wanted[i, 0], wanted[i, 1]
        decoded.slots[history, node] = first + i
        for j in range(x.shape[1]):
            x[i, j] = states[history, j] + tree.nodes[node, j]
        for event in range(memory_offsets[history + 1] - memory_offsets[history]):
            memory[i, event] = memory_offsets[history] + event
        past[i, 0], place = 0, 1
        while node >= 0:
            past[i, place] = decoded.slots[history, node]
            node, place = (node - 1) // k, place + 1

    for layer in range(len(net.own_mix)):
        y, pairs = normalised(x, net.own_norm[layer]), decoded.pairs[layer]
        _copy_rows(linear(y, net.own_pairs[layer]), pairs, first)
        mixed = attended(linear(y, net.own_queries[layer]), pairs, past, net.heads)
        add(x, linear(mixed, net.own_mix[layer]))
        queries = linear(normalised(x, net.memory_norm[layer]), net.memory_queries[layer])
        mixed = attended(queries, memory_pairs[layer], memory, net.heads)
        add(x, linear(mixed, net.memory_mix[layer]))
        y = normalised(x, net.output_norm[layer])
        add(x, linear(gelu(linear(y, net.expand[layer])), net.contract[layer]))
    return x


@subroutine
def _weigh_children(tree: TreeWeights, decoded: Decoded, wanted: Ints, hidden: Floats) -> None:
    (inner, k), nodes, items, leaves = tree.biases.shape, tree.nodes, tree.items, tree.leaves
    for i in range(len(wanted)):
        history, node = wanted[i, 0], wanted[i, 1]
        logits, biases = decoded.totals[decoded.slots[history, node]], tree.biases[node]
        first = node * k + 1
        if first < inner:
            for digit in range(k):
                logits[digit] = biases[digit] + dot(nodes, first + digit, hidden, i)
        else:
            for digit in range(k):
                prefetch_row(items, leaves, first - inner + digit)
                row = max(leaves[first - inner + digit], 0)
                logits[digit] = biases[digit] + dot(items, row, hidden, i)
        top, total = logits[0], np.float32(0)
        for digit in range(k):
            top = max(top, logits[digit])
        for digit in range(k):
            total += exp_below_zero(logits[digit] - top)
        shift = -top - np.log(total)
        if node:
            shift += decoded.totals[decoded.slots[history, (node - 1) // k], (node - 1) % k]
        for digit in range(k):
            logits[digit] += shift


@kernel
def ancestors_of(tree: TreeWeights, offsets: IntVector, rows: IntVector) -> Mask:
    """[histories, inner nodes]: which lead to one of a history's rows."""
    is_open = np.zeros((len(offsets) - 1, len(tree.biases)), np.bool_)
    for history in range(len(is_open)):
        for row in rows[offsets[history] : offsets[history + 1]]:
            open_ancestors(tree, row, is_open[history])
    return is_open


@subroutine
def open_ancestors(tree: TreeWeights, row: int, is_open: Mask) -> None:
    node, k = tree.leaf_of[row], tree.biases.shape[1]
    while node > 0 and not is_open[(node - 1) // k]:
        node = (node - 1) // k
        is_open[node] = True


@kernel
def best_leaves(
    tree: TreeWeights, decoded: Decoded, reached: IntMatrix, eligible: MaskMatrix, n: int
) -> tuple[Ints, Ints, Floats]:
    """The offsets, rows and log-probabilities of the n best products under the reached nodes."""
    inner, k = tree.biases.shape
    offsets = np.zeros(len(reached) + 1, np.int64)
    rows, scores = np.empty(len(reached) * n, np.int64), np.empty(len(reached) * n, np.float32)
    keys, used = np.empty(reached.shape[1] * k, np.int64), 0
    for history in range(len(reached)):
        count = 0
        for node in reached[history]:
            if node * k + 1 < inner:
                continue
            totals = decoded.totals[decoded.slots[history, node]]
            under = tree.leaves[node * k + 1 - inner :]
            for digit in range(k):
                row = max(under[digit], 0)
                keys[count] = key_of(totals[digit], row)
                count += eligible[history, row] & (under[digit] != EMPTY)
        for key in greatest(keys[:count], n):
            rows[used], scores[used] = number_of(key), score_of(key)
            used += 1
        offsets[history + 1] = used
    return offsets, rows[:used], scores[:used]


@kernel
def leaf_totals(
    tree: TreeWeights, decoded: Decoded, reached: IntMatrix, offsets: IntVector, rows: IntVector
) -> Floats:
    """Each row's log-probability. Below the reached nodes, all children count as alike."""
    (inner, k), leaf_of = tree.biases.shape, tree.leaf_of
    slots, totals = decoded.slots, decoded.totals
    scores, per_level, reciprocal = np.empty(len(rows), np.float32), np.log(k), 1 / k
    for history in range(len(reached)):
        is_reached = np.zeros(inner, np.bool_)
        for node in reached[history]:
            is_reached[max(node, 0)] = True
        for entry in range(offsets[history], offsets[history + 1]):
            node, parent, skipped = 0, leaf_of[rows[entry]], -1
            while skipped < 0 or not is_reached[parent]:
                node, skipped = parent, skipped + 1
                parent = int((node - 0.5) * reciprocal)  # far quicker than a division
            total = totals[slots[history, parent], node - 1 - parent * k]
            scores[entry] = total - skipped * per_level
    return scores
