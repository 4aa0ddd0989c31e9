"""Searching one stream's tree for a batch of histories."""

from typing import NamedTuple, Protocol

import numpy as np

from models.algorithms.eager.compiled_decoder import (
    Decoded,
    DecoderWeights,
    TreeWeights,
    ancestors_of,
    best_leaves,
    descend,
    leaf_totals,
)
from models.core.arrays import Floats, Ints, Mask
from models.core.list_kernels import counts_up_to
from models.core.lists import RowLists

_FEW_PRODUCTS = 1024  # with no more eligible, every one is scored, and the search is exact
_PRODUCTS_PER_BEAM = 80  # a search for more widens its beam in proportion
_WIDENING = 4
_SAMPLE = 500  # products, from which to judge what share is eligible


class CompiledStream(NamedTuple):
    decoder: DecoderWeights
    tree: TreeWeights


class StreamStates(Protocol):
    """One stream's log-probabilities for a batch of histories."""

    def retrieve(self, n: int, eligible: Mask) -> tuple[RowLists, Floats]:
        """The n best eligible rows, or all there are, and their scores."""

    def score(self, candidates: RowLists, *, exact: bool) -> Floats:
        """Unless exact, it estimates a product that lies outside the latest search's beam.

        With no search before it, the beam is that of the candidates' own likeliest prefixes.
        """


class TreeSearch:
    """Decodes each prefix at most once, whether a search or a given product asks for it."""

    def __init__(
        self, stream: CompiledStream, states: Floats, offsets: Ints, memories: Floats, beam: int
    ) -> None:
        """`memories` are the encoder's states, of which `offsets` gives each history's."""
        self._decoder, self._tree = stream
        self._beam = beam
        self._searched: Ints | None = None  # the nodes that the latest search reached
        projection = self._decoder.memory_pairs
        self._context = states, offsets, memories @ projection[:, :-1] + projection[:, -1:]
        inner, k = self._tree.biases.shape
        self._widest = k ** (self._tree.depth - 1)
        self._decoded = Decoded(
            np.zeros((len(states), inner), np.int32),
            np.ones(1, np.int64),
            np.zeros((1, k), np.float32),
            np.zeros((len(projection), 1, projection.shape[2]), np.float32),
        )

    def retrieve(self, n: int, eligible: Mask) -> tuple[RowLists, Floats]:
        """Beam search. It widens until it has n eligible products, or all there are."""
        beams = np.full(len(eligible), self._beam * -(-n // _PRODUCTS_PER_BEAM))
        is_open = np.ones(self._decoded.slots.shape, bool)
        for history, sample in enumerate(eligible[:, :: 1 + eligible.shape[1] // _SAMPLE]):
            # With most products eligible, a closed prefix is too rare to look for.
            if 2 * np.count_nonzero(sample) < len(sample):
                count = len(rows := eligible[history].nonzero()[0])
                is_open[history] = ancestors_of(self._tree, np.array([0, count]), rows)
                beams[history] = max(beams[history], count if count <= _FEW_PRODUCTS else 0)
        while True:
            reached = self._searched = self._descend(is_open, beams)
            offsets, rows, scores = best_leaves(self._tree, self._decoded, reached, eligible, n)
            found = RowLists(offsets, rows)
            if len(rows) == n * len(found):
                return found, scores
            if not (is_short := found.lengths < counts_up_to(eligible, n)).any():
                return found, scores
            beams[is_short] *= _WIDENING

    def score(self, candidates: RowLists, *, exact: bool) -> Floats:
        lists = candidates.offsets, candidates.rows
        if exact or (reached := self._searched) is None:
            beams = candidates.lengths if exact else np.full(len(candidates), self._beam)
            reached = self._descend(ancestors_of(self._tree, *lists), beams)
        return leaf_totals(self._tree, self._decoded, reached, *lists)

    def _descend(self, is_open: Mask, beams: Ints) -> Ints:
        beams = np.minimum(beams, self._widest)
        self._make_room(len(beams) + (self._tree.depth - 1) * int(beams.sum()))
        return descend(self._decoder, self._tree, self._decoded, *self._context, is_open, beams)

    def _make_room(self, nodes: int) -> None:
        slots, used, totals, pairs = self._decoded
        if (taken := used.item()) + nodes > len(totals):
            room = taken + nodes
            self._decoded = Decoded(
                slots,
                used,
                np.empty((room, totals.shape[1]), np.float32),
                np.empty((len(pairs), room, pairs.shape[2]), np.float32),
            )
            self._decoded.totals[:taken] = totals[:taken]
            self._decoded.pairs[:, :taken] = pairs[:, :taken]
