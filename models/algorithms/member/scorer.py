"""MEMBER at serving time: a user's vectors are folded in from the request's events."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from models.algorithms.member.config import MemberConfig
from models.algorithms.member.model import MEMBER
from models.algorithms.states import DenseStates
from models.core.arrays import Floats, Ints
from models.data.history import Histories, History

VISITED, UNVISITED = range(2)


class MemberScorer:
    """Its tables are those of `folding.FoldIn`."""

    def __init__(self, folder: Path) -> None:
        MemberConfig.load(folder)  # refuses a newer format
        with safe_open(folder / "weights.safetensors", "numpy") as weights:
            self._types: list[int] = weights.get_tensor("types").tolist()
            self._messages: Floats = weights.get_tensor("messages")
            self._vectors: Floats = weights.get_tensor("vectors")
            self._priors: Floats = weights.get_tensor("priors")

    def encode(self, histories: Histories, merge: str = "sum") -> DenseStates:
        return DenseStates(np.array(list(map(self._scores, histories))), *MEMBER.features)

    def _scores(self, history: History) -> Floats:
        behaviours = [np.unique(history.rows[history.types == kind]) for kind in self._types]
        overall = self._gather(0, np.unique(np.concatenate(behaviours)))
        local = np.sum([self._gather(i, rows) for i, rows in enumerate(behaviours, 1)], axis=0)
        user = np.concatenate([overall, local], 1)
        scores: Floats = self._vectors[UNVISITED] @ user[UNVISITED] + self._priors[0]

        patterns = np.zeros(len(scores), np.uint8)
        for bit, rows in enumerate(behaviours[:-1]):
            patterns[rows] |= 1 << bit
        visited = np.concatenate(behaviours[:-1])
        affinity = self._vectors[VISITED, visited] @ user[VISITED]
        scores[visited] = affinity + self._priors[patterns[visited], visited]
        return scores

    def _gather(self, graph: int, rows: Ints) -> Floats:
        gathered: Floats = self._messages[graph, rows].sum(0) * max(len(rows), 1) ** -0.5
        return gathered


def load(folder: Path, threads: int) -> MemberScorer:
    return MemberScorer(folder)
