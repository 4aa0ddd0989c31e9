"""S3-Rec at serving time: one pass of the encoder, then dot products with the rows asked about."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.algorithms.interface import DenseScores, Scorer, Scores
from models.algorithms.s3rec.config import S3RecConfig
from models.core.arrays import Floats, Ints, Mask, best
from models.data.history import History, padded
from models.nn.runtime import Graph, mapped_arrays

GRAPH = "encoder.onnx"


@dataclass(frozen=True, slots=True)
class _Scores:
    items: Floats
    state: Floats

    def propose(self, n: int, eligible: Mask) -> Ints:
        return best(self.items @ self.state, n, eligible)

    def score(self, rows: Ints) -> Floats:
        return self.items.take(rows, axis=0) @ self.state


class S3RecScorer:
    def __init__(self, folder: Path) -> None:
        self._length = S3RecConfig.load(folder).history_length
        self._graph = Graph(folder / GRAPH)
        weights = mapped_arrays(folder / "weights.safetensors")
        self._items, self._popular = weights["items.weight"], DenseScores(weights["popularity"])

    def read(self, histories: Sequence[History]) -> list[Scores]:
        rows, types, lengths = padded(histories, self._length)
        (states,) = self._graph(self._items[rows], types, lengths)
        return [
            _Scores(self._items, state) if length else self._popular
            for state, length in zip(states, lengths, strict=True)
        ]


def load(folder: Path) -> Scorer:
    return S3RecScorer(folder)
