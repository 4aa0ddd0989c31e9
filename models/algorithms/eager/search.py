"""Searching one stream's tree for a batch of histories."""

from typing import NamedTuple, Protocol

import numpy as np

from models.algorithms.eager.compiled_decoder import (
    DecoderWeights,
    TreeWeights,
    ancestors_of,
    begin,
    best_leaves,
    descend,
    leaf_totals,
    open_ancestors,
)
from models.core.arrays import Floats, Ints, Mask
from models.core.kernels import MaskMatrix, kernel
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
        self._decoded, memory_pairs = begin(self._decoder, self._tree, len(states), memories)
        self._context = states, offsets, memory_pairs

    def retrieve(self, n: int, eligible: Mask) -> tuple[RowLists, Floats]:
        """Beam search. It widens until it has n eligible products, or all there are."""
        beam = self._beam * -(-n // _PRODUCTS_PER_BEAM)
        is_open, beams = _openings(self._tree, eligible, beam)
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
        reached, self._decoded = descend(
            self._decoder, self._tree, self._decoded, *self._context, is_open, beams
        )
        return reached


@kernel
def _openings(tree: TreeWeights, eligible: MaskMatrix, beam: int) -> tuple[Mask, Ints]:
    """Which inner nodes each history's search may enter, and the beam that it starts with."""
    is_open = np.ones((len(eligible), len(tree.biases)), np.bool_)
    beams, step = np.full(len(eligible), beam), 1 + eligible.shape[1] // _SAMPLE
    for history in range(len(eligible)):
        lead = 0  # of the eligible over the others
        for row in range(0, eligible.shape[1], step):
            lead += 1 if eligible[history, row] else -1
        if lead >= 0:  # a closed prefix is then too rare to look for
            continue
        count, is_open[history] = 0, False
        for row in range(eligible.shape[1]):
            if eligible[history, row]:
                open_ancestors(tree, row, is_open[history])
                count += 1
        beams[history] = max(beam, count if count <= _FEW_PRODUCTS else 0)
    return is_open, beams
