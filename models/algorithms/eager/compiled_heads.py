"""The heads of `heads.py`, for serving."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.algorithms.eager.model import LEAST_PROBABILITY
from models.algorithms.eager.search import StreamStates
from models.core.arrays import Floats, Ints, Mask
from models.core.kernels import ByteMatrix, FloatMatrix, FloatVector, IntVector, kernel, subroutine
from models.core.lists import RowLists
from models.core.subroutines import dot, prefetch_row
from models.nn.inference import NOTHING

_RESCORED = 2  # candidates from the tree for each that is wanted
_HIGHEST_LOG_ODDS = 50.0


@kernel
def pooled(
    table: FloatMatrix, offsets: IntVector, rows: IntVector, recency: FloatVector, scale: float
) -> Floats:
    """[histories, width]. `recency` is the log of the weight at each distance from the newest."""
    means = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    for history in range(len(means)):
        start, end, total = offsets[history], offsets[history + 1], 0.0
        for distance in range(end - start):
            total += np.exp(recency[distance])
        for event in range(start, end):
            row = rows[event]
            if row != NOTHING:
                length = np.sqrt(dot(table, row, table, row) + 1e-24)
                weight = np.float32(scale * np.exp(recency[end - 1 - event]) / total / length)
                for j in range(means.shape[1]):
                    means[history, j] += weight * table[row, j]
    return means


class NormaliserWeights(NamedTuple):
    hidden_weight: FloatMatrix
    hidden_bias: FloatVector
    weight: FloatVector
    bias: FloatVector


@kernel
def estimated_totals(net: NormaliserWeights, states: FloatMatrix) -> Floats:
    totals = np.full(len(states), net.bias[0])
    for history in range(len(states)):
        for unit in range(len(net.weight)):
            hidden = dot(net.hidden_weight, unit, states, history) + net.hidden_bias[unit]
            totals[history] += max(hidden, 0) * net.weight[unit]
    return totals


@dataclass(frozen=True)
class Rescored:
    """A stream whose log-probability is the mean of the decoder's and of the direct one."""

    tree: StreamStates
    items: Floats
    states: Floats
    log_totals: Floats

    def retrieve(self, n: int, eligible: Mask) -> tuple[RowLists, Floats]:
        found, scores = self.tree.retrieve(_RESCORED * n, eligible)
        return found.top(self._with_direct(found, scores), n)

    def score(self, candidates: RowLists, *, exact: bool) -> Floats:
        return self._with_direct(candidates, self.tree.score(candidates, exact=exact))

    def _with_direct(self, lists: RowLists, scores: Floats) -> Floats:
        means = _means_of_bytes if self.items.dtype == np.int8 else _means_of_floats
        return means(lists.offsets, lists.rows, scores, self.items, self.states, self.log_totals)


@kernel
def _means_of_floats(
    offsets: IntVector,
    rows: IntVector,
    scores: FloatVector,
    items: FloatMatrix,
    states: FloatMatrix,
    log_totals: FloatVector,
) -> Floats:
    return _means(offsets, rows, scores, items, states, log_totals)


@kernel
def _means_of_bytes(
    offsets: IntVector,
    rows: IntVector,
    scores: FloatVector,
    items: ByteMatrix,
    states: FloatMatrix,
    log_totals: FloatVector,
) -> Floats:
    return _means(offsets, rows, scores, items, states, log_totals)


@subroutine
def _means(
    offsets: Ints, rows: Ints, scores: Floats, items: Floats, states: Floats, log_totals: Floats
) -> Floats:
    means = np.empty(len(rows), np.float32)
    for history in range(len(states)):
        for entry in range(offsets[history], offsets[history + 1]):
            prefetch_row(items, rows, entry)
            direct = dot(items, rows[entry], states, history) - log_totals[history]
            means[entry] = (scores[entry] + direct) / 2
    return means


@dataclass(frozen=True)
class CompiledLikeness:
    vectors: Floats  # in eight bits
    recency: Floats
    scale: Floats
    log_total: Floats

    def over(self, tree: StreamStates, events: RowLists) -> Rescored:
        own = self.vectors.take(events.rows, axis=0)
        places = np.where(events.rows == NOTHING, NOTHING, np.arange(len(own)))
        states = pooled(own, events.offsets, places, self.recency, self.scale.item())
        return Rescored(tree, self.vectors, states, self.log_total.repeat(len(events)))


@dataclass(frozen=True)
class Pointed:
    """A stream in which the history's own products have the pointer's probabilities."""

    tree: StreamStates
    own: RowLists  # each history's distinct products
    own_scores: Floats
    shifts: Floats  # the log-probability of a new product, for each history

    def retrieve(self, n: int, eligible: Mask) -> tuple[RowLists, Floats]:
        if True not in (is_eligible := self.own.among(eligible)).tolist():
            found, scores = self.tree.retrieve(n, eligible)
            return found, scores + self.shifts.repeat(found.lengths)
        others = eligible.copy()
        others[self.own.owners, self.own.rows] = False
        found, scores = self.tree.retrieve(n, others)
        united, firsts, _ = RowLists.union([self.own.select(is_eligible), found])
        shifted = scores + self.shifts.repeat(found.lengths)
        return united.top(np.append(self.own_scores[is_eligible], shifted)[firsts], n)

    def score(self, candidates: RowLists, *, exact: bool) -> Floats:
        written = candidates.offsets, candidates.rows, self.tree.score(candidates, exact=exact)
        return _with_own(*written, self.own.offsets, self.own.rows, self.own_scores, self.shifts)


@kernel
def _with_own(
    offsets: IntVector,
    rows: IntVector,
    written: FloatVector,
    own_offsets: IntVector,
    own: IntVector,
    own_scores: FloatVector,
    shifts: FloatVector,
) -> Floats:
    scores = np.empty(len(rows), np.float32)
    for history in range(len(shifts)):
        for entry in range(offsets[history], offsets[history + 1]):
            scores[entry] = written[entry] + shifts[history]
        for place in range(own_offsets[history], own_offsets[history + 1]):
            for entry in range(offsets[history], offsets[history + 1]):
                scores[entry] = own_scores[place] if rows[entry] == own[place] else scores[entry]
    return scores


@dataclass(frozen=True)
class CompiledPointer:
    weight: Floats
    bias: Floats
    recency: Floats

    def over(
        self, tree: StreamStates, events: RowLists, memories: Floats, newest: Floats
    ) -> Pointed:
        queries = newest @ self.weight.T + self.bias
        offsets, rows, *scores = _point(
            events.offsets, events.rows, memories, queries, self.recency
        )
        return Pointed(tree, RowLists(offsets, rows), *scores)


@kernel
def _point(
    offsets: IntVector,
    rows: IntVector,
    memories: FloatMatrix,
    queries: FloatMatrix,
    recency: FloatVector,
) -> tuple[Ints, Ints, Floats, Floats]:
    """The fields of `Pointed`. A query's first number is the logit of a new product."""
    ends, own, used = np.zeros(len(offsets), np.int64), np.empty(len(rows), np.int64), 0
    odds, scores = np.zeros(len(rows)), np.empty(len(rows), np.float32)
    shifts, width = np.empty(len(queries), np.float32), memories.shape[1]
    for history in range(len(queries)):
        end, total = offsets[history + 1], 1.0
        for event in range(offsets[history], end):
            if rows[event] == NOTHING:
                continue
            match = 0.0
            for j in range(width):
                match += memories[event, j] * queries[history, 1 + j]
            logit = match / width**0.5 - queries[history, 0] + recency[end - 1 - event]
            place, weight = ends[history], np.exp(min(logit, _HIGHEST_LOG_ODDS))
            while place < used and own[place] != rows[event]:
                place += 1
            own[place], used = rows[event], max(used, place + 1)
            odds[place] += weight
            total += weight
        for place in range(ends[history], used):
            scores[place] = np.log(odds[place] / total + LEAST_PROBABILITY)
        ends[history + 1], shifts[history] = used, -np.log(total)
    return ends, own[:used], scores[:used], shifts
