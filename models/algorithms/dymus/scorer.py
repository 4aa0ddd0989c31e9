"""DyMuS and DyMuS+ at serving time: one graph, with the recurrence and the rounds unrolled."""

from collections.abc import Sequence
from pathlib import Path

from models.algorithms.dymus.config import DymusConfig
from models.algorithms.dymus.sequences import inputs_of
from models.algorithms.interface import DenseScores, Scorer
from models.data.history import History
from models.nn.runtime import Graph

GRAPH = "scores.onnx"


class DymusScorer:
    def __init__(self, folder: Path) -> None:
        self._length = DymusConfig.load(folder).history_length
        self._graph = Graph(folder / GRAPH)

    def read(self, histories: Sequence[History]) -> list[DenseScores]:
        return [DenseScores(row) for row in self._graph(*inputs_of(histories, self._length))[0]]


def load(folder: Path) -> Scorer:
    return DymusScorer(folder)
