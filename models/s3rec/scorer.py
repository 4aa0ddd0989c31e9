"""S3-Rec at serving time: one pass of the encoder, which ends in a score for every row."""

from collections.abc import Sequence
from pathlib import Path

from models.runtime import Graph
from models.s3rec.config import S3RecConfig
from models.scoring import DenseScores, History, Scorer, padded

GRAPH = "scores.onnx"


class S3RecScorer:
    def __init__(self, folder: Path) -> None:
        self._length = S3RecConfig.load(folder).history_length
        self._graph = Graph(folder / GRAPH)

    def read(self, histories: Sequence[History]) -> list[DenseScores]:
        (scores,) = self._graph(*padded(histories, self._length))
        return [DenseScores(values) for values in scores]


def load(folder: Path) -> Scorer:
    return S3RecScorer(folder)
