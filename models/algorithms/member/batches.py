"""Training steps. Each hides some purchases from the graphs and ranks them, as serving must."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from models.algorithms.member.config import MemberConfig
from models.algorithms.member.edges import edges, patterns, visits_after_purchase
from models.algorithms.member.graphs import GraphMaker, Graphs
from models.core.arrays import Ints, Mask
from models.data.dataset import TrainingData
from models.data.tables import PURCHASE

_MIN_BATCHES = 8  # in an epoch, so that a step's graphs keep most of the purchases


class Ranking(NamedTuple):
    """The hidden purchases, each with a sample of what its user did not buy."""

    users: Tensor  # [purchases], as nodes
    rows: Tensor  # [purchases, 1 + visited negatives]: what was bought, then visited rows
    patterns: Tensor  # how each of `rows` was visited
    weights: Tensor  # how many rows each of `rows` stands for; 0 for one that must not count
    others: Tensor  # [negatives]: rows that all purchases share
    unvisited: Tensor  # [purchases, negatives]: the user neither visited nor bought it


class Step(NamedTuple):
    graphs: Graphs
    ranking: Ranking
    edge_samples: list[Tensor]  # for each kind of visit, [2, sample]: user nodes and their rows


class Steps:
    def __init__(
        self,
        data: TrainingData,
        types: list[int],
        config: MemberConfig,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self._config, self._rng, self._device = config, rng, device
        log, kept = data.log, _kept_events(data, config.max_events, rng)
        self.users, users = np.unique(log.users[kept], return_inverse=True)
        rows, kinds = log.rows[kept], log.types[kept]
        self._shape = (len(self.users), data.size)
        *visits, self._bought = (
            edges(users[kinds == kind], rows[kinds == kind], self._shape) for kind in types
        )
        self._maker = GraphMaker(visits, device)
        self._visit_edges = [np.stack(matrix.nonzero()) for matrix in visits]
        self._patterns = patterns(visits)
        self._unbought = self._patterns - self._patterns * self._bought
        self._touched = (self._patterns + self._bought).astype(bool).tocsc()
        bought = kinds == PURCHASE
        self._buyers, self._purchases = users[bought], rows[bought]
        self._orders = np.unique(log.steps[kept][bought], return_inverse=True)[1]

    def whole_graphs(self) -> Graphs:
        return self._maker.with_purchases(self._bought)

    def epoch(self) -> Iterator[Step]:
        """Hides each order once. It is hidden whole, so its lines never predict each other."""
        count = max(-(-len(self._orders) // self._config.batch_size), _MIN_BATCHES)
        step_of = (self._rng.permutation(self._orders.max() + 1) % count)[self._orders]
        for step in np.unique(step_of):
            chosen = step_of == step
            hidden = edges(self._buyers[chosen], self._purchases[chosen], self._shape)
            graphs = self._maker.with_purchases(self._bought - hidden)
            yield Step(graphs, self._ranking(*hidden.nonzero()), self._edge_samples())

    def _ranking(self, users: Ints, bought: Ints) -> Ranking:
        size = self._shape[1]
        rows, kinds, weights = _draw(
            self._unbought, users, self._config.visited_negatives, self._rng
        )
        others = self._rng.choice(size, min(self._config.negatives, size), replace=False)
        parts = (
            users.astype(np.int64) + size,
            np.column_stack([bought, rows]).astype(np.int64),
            np.column_stack([self._patterns[users, bought], kinds]).astype(np.int64),
            np.column_stack([np.ones(len(users)), weights]).astype(np.float32),
            others,
            ~self._touched[:, others].tocsr()[users].toarray(),
        )
        return Ranking(*(torch.as_tensor(part, device=self._device) for part in parts))

    def _edge_samples(self) -> list[Tensor]:
        samples = []
        for pairs in self._visit_edges:
            count = self._config.sample_size if pairs.size else 0
            users, rows = self._rng.choice(pairs, count, axis=1).astype(np.int64)
            samples.append(torch.as_tensor(np.stack([users + self._shape[1], rows])))
        return [sample.to(self._device) for sample in samples]


def _kept_events(data: TrainingData, limit: int, rng: np.random.Generator) -> Mask:
    """A step reads the whole graph, so a large shop trains on a sample of users, buyers first."""
    log = data.log
    buys = np.bincount(log.users[log.types == PURCHASE], minlength=log.user_count) > 0
    order = np.lexsort((rng.random(log.user_count), ~buys))
    counts = np.diff(log.starts)[order]
    kept = np.isin(log.users, order[np.cumsum(counts) - counts < limit])
    if data.ordered:
        kept[visits_after_purchase(log, data.size)] = False
    return kept


def _draw(
    matrix: csr_array, users: Ints, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Evenly spaced entries of each user's row: columns, values, and how many each stands for."""
    firsts = matrix.indptr[users, None]
    held = matrix.indptr[users + 1, None] - firsts
    taken = np.clip(held, 1, count)
    offsets = ((np.arange(count) + rng.random(held.shape)) * held / taken).astype(np.int64)
    drawn = offsets < held
    entries = np.where(drawn, firsts + offsets, -1)
    columns, values = np.append(matrix.indices, 0), np.append(matrix.data, 0)
    return columns[entries], values[entries], drawn * held / taken
