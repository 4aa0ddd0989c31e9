"""Searching one stream's tree for one history."""

from dataclasses import dataclass

import numpy as np

from models.algorithms.eager.tree import EMPTY, Tree
from models.core.arrays import SPARE, Floats, Ints, Mask, best, distinct, leading
from models.nn.runtime import Graph

_FEW_BEAMS = 32  # with no more eligible products than this many beams, each is scored: exact


@dataclass(frozen=True)
class CompiledStream:
    tree: Tree
    decoder: Graph
    root: Floats | None  # [1, width]; none if the decoder scores the whole tree at once
    children: list[Floats]  # for each level above the last, [nodes, k, width]
    biases: list[Floats]  # for each level, [nodes, k]
    items: Floats  # the leaves' embeddings by row

    def children_of(self, level: int, nodes: Ints) -> Floats:
        if level < len(self.children):
            return self.children[level].take(nodes, axis=0)
        return self.items.take(self.tree.rows_under(nodes), axis=0)


@dataclass(frozen=True, slots=True)
class Scored:
    """A tree that was scored whole, so there is nothing left to search."""

    tree: Tree
    totals: Floats  # of each leaf

    def retrieve(self, n: int, eligible: Mask) -> Ints:
        leaves = leading(self.totals, n + SPARE)
        rows = self.tree.leaves.ravel()[leaves]
        rows = rows[eligible[rows] & (rows != EMPTY)]
        if len(rows) < n:
            rows = eligible.nonzero()[0]
        return rows[best(self.score(rows), n)]

    def score(self, rows: Ints) -> Floats:
        return self.totals[self.tree.leaf_of[rows]]


class _Level:
    """The nodes of one level that have been through the decoder."""

    def __init__(self, nodes: int) -> None:
        self.slot = np.full(nodes, -1, np.int32)
        self.totals: Floats = np.empty(0)  # [slots, k]: the children's total log-probabilities
        self.pasts: Floats = np.empty(0)

    def add(self, nodes: Ints, totals: Floats, pasts: Floats) -> None:
        self.slot[nodes] = np.arange(len(self.totals), len(self.totals) + len(nodes))
        if len(self.totals):
            totals, pasts = np.vstack([self.totals, totals]), np.vstack([self.pasts, pasts])
        self.totals, self.pasts = totals, pasts


class Search:
    """Decodes each prefix at most once, whether the beam or a given product asks for it."""

    def __init__(
        self, stream: CompiledStream, state: Floats, memory: Floats, past_width: int, beam: int
    ) -> None:
        self._stream, self._beam, self._state = stream, beam, state[None, None]
        self._memory = memory[None]
        self._start = np.zeros((1, 1, past_width), np.float32)
        self._levels = [_Level(len(biases)) for biases in stream.biases]

    def retrieve(self, n: int, eligible: Mask) -> Ints:
        """Beam search. It widens until it has n eligible products, or all there are."""
        tree, count = self._stream.tree, np.count_nonzero(eligible)
        open_children = None
        if 2 * count < len(eligible):  # otherwise a closed prefix is too rare to look for
            rows: Ints = eligible.nonzero()[0]
            if count <= _FEW_BEAMS * self._beam:
                return rows[best(self.score(rows), n)]
            open_children = [tree.open_children(rows, level) for level in range(tree.depth - 1)]
        beam = self._beam
        while True:
            nodes = np.zeros(1, np.int64)
            for level in range(tree.depth - 1):
                is_open = open_children[level][nodes].ravel() if open_children else None
                kept = best(self._totals(level, nodes).ravel(), beam, is_open)
                nodes = nodes[kept // tree.branches] * tree.branches + kept % tree.branches
            rows = tree.rows_under(nodes).ravel()
            totals = self._totals(tree.depth - 1, nodes).ravel()
            found = rows[best(totals, n, eligible[rows] & (rows != EMPTY))]
            if len(found) == min(n, count):
                return found
            beam *= 4

    def score(self, rows: Ints) -> Floats:
        if not len(rows):
            return np.empty(0, np.float32)
        tree = self._stream.tree
        return self._total(tree.depth, tree.leaf_of[rows])

    def _total(self, level: int, nodes: Ints) -> Floats:
        """The log-probability of the path to each node."""
        parents, digits = np.divmod(nodes, self._stream.tree.branches)
        slots = self._expand(level - 1, parents)
        return self._levels[level - 1].totals[slots, digits]

    def _totals(self, level: int, nodes: Ints) -> Floats:
        slots = self._expand(level, nodes)
        return self._levels[level].totals[slots]

    def _expand(self, level: int, nodes: Ints) -> Ints:
        known = self._levels[level]
        missing = nodes[known.slot[nodes] < 0]
        if len(missing):
            missing = distinct(missing)
            known.add(missing, *self._decode(level, missing))
        return known.slot[nodes]

    def _decode(self, level: int, nodes: Ints) -> tuple[Floats, Floats]:
        stream = self._stream
        if level:
            parents, digits = np.divmod(nodes, stream.tree.branches)
            so_far = self._total(level, nodes)[:, None]
            above = self._levels[level - 1]
            tokens, past = (
                stream.children[level - 1][parents, digits],
                above.pasts[above.slot[parents]],
            )
        else:
            assert stream.root is not None
            so_far, tokens, past = np.zeros(1, np.float32), stream.root, self._start
        hidden, pasts = stream.decoder(tokens + self._state, past[None], self._memory)
        logits = (stream.children_of(level, nodes) @ hidden[0, :, :, None])[..., 0]
        logits += stream.biases[level][nodes]
        logits -= logits.max(axis=1, keepdims=True)
        return logits + (so_far - np.log(np.exp(logits).sum(axis=1, keepdims=True))), pasts[0]
