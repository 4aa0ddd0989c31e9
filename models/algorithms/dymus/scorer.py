"""DyMuS and DyMuS+ at serving time: one graph, with the recurrence and the rounds unrolled."""

from pathlib import Path

from models.algorithms.dymus.config import DymusConfig
from models.algorithms.dymus.model import DYMUS, DYMUS_PLUS
from models.algorithms.dymus.sequences import inputs_of
from models.algorithms.states import DenseStates
from models.data.history import Histories
from models.nn.runtime import Graph

GRAPH = "scores.onnx"


class DymusScorer:
    def __init__(self, folder: Path) -> None:
        self._length = DymusConfig.load(folder).history_length
        (self._feature,) = (DYMUS_PLUS if folder.name == DYMUS_PLUS.name else DYMUS).features
        self._graph = Graph(folder / GRAPH)

    def encode(self, histories: Histories, merge: str = "sum") -> DenseStates:
        (scores,) = self._graph(*inputs_of(list(histories), self._length))
        return DenseStates(scores, self._feature)


def load(folder: Path, threads: int) -> DymusScorer:
    return DymusScorer(folder)
