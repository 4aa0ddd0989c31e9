"""Scoring histories that were never trained on, in torch: for validation, and as the reference."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from models.algorithms.member.edges import edges, patterns
from models.algorithms.member.scorer import UNVISITED, VISITED
from models.data.history import History


class FoldIn(NamedTuple):
    types: Tensor  # the event types that have a graph; purchases are last
    messages: Tensor  # [1 + types, rows, experts, width]: for the global view, then the local
    vectors: Tensor  # [experts, rows, 2 * width]
    priors: Tensor  # [patterns, rows]

    def score_all(self, histories: list[History]) -> Tensor:
        return self.gated(self.users(histories), histories)

    def users(self, histories: list[History]) -> Tensor:
        """[histories, experts, 2 * width]."""
        behaviours = self._edges(histories)
        everything = sum(behaviours[1:], behaviours[0])
        overall, *local = map(_gather, [everything, *behaviours], self.messages)
        return torch.cat([overall, torch.stack(local).sum(0)], 2)

    def gated(self, users: Tensor, histories: list[History]) -> Tensor:
        """Every row's score, from the expert that each history's own visits choose."""
        scores = users[:, UNVISITED] @ self.vectors[UNVISITED].T + self.priors[0]
        visits = patterns(self._edges(histories)[:-1]).tocoo()
        who, rows, how = (
            torch.as_tensor(part, device=users.device).long()
            for part in (*visits.coords, visits.data)
        )
        affinity = (users[who, VISITED] * self.vectors[VISITED, rows]).sum(1)
        scores[who, rows] = affinity + self.priors[how, rows]
        return scores

    def _edges(self, histories: list[History]) -> list[csr_array]:
        users = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
        rows = np.concatenate([history.rows for history in histories])
        kinds = np.concatenate([history.types for history in histories])
        shape = (len(histories), self.vectors.shape[1])
        return [edges(users[kinds == k], rows[kinds == k], shape) for k in self.types.tolist()]


def _gather(matrix: csr_array, messages: Tensor) -> Tensor:
    rows, offsets = (
        torch.as_tensor(part, device=messages.device).long()
        for part in (matrix.indices, matrix.indptr)
    )
    sums = functional.embedding_bag(rows, messages.flatten(1), offsets[:-1], mode="sum")
    return torch.unflatten(sums * offsets.diff().clamp(min=1).rsqrt()[:, None], 1, (2, -1))
