"""S3-Rec at serving time: one pass of the encoder, then dot products with the rows asked about."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.algorithms.interface import Features, Retrieved
from models.algorithms.s3rec.config import S3RecConfig
from models.algorithms.states import gap_to_top
from models.core.arrays import Floats, Mask, best
from models.core.lists import RowLists
from models.data.history import Histories, padded_groups
from models.nn.runtime import Graph, mapped_arrays

GRAPH = "encoder.onnx"


@dataclass(frozen=True, slots=True)
class S3RecStates:
    items: Floats
    popularity: Floats
    states: list[Floats | None]  # none for an empty history, which gets popular products

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        scores = (self.popularity if s is None else self.items @ s for s in self.states)
        pairs = zip(scores, eligible, strict=True)
        return Retrieved(RowLists.of(best(own, n, allowed) for own, allowed in pairs))

    def score(self, candidates: RowLists) -> Floats:
        return np.concatenate(
            [
                self.popularity[rows] if state is None else self.items.take(rows, axis=0) @ state
                for state, rows in zip(self.states, candidates, strict=True)
            ]
        )

    def features(self, candidates: RowLists) -> Features:
        return {"s3rec.gap_to_top": gap_to_top(candidates, self.score(candidates))}


class S3RecScorer:
    def __init__(self, folder: Path) -> None:
        self._length = S3RecConfig.load(folder).history_length
        self._graph = Graph(folder / GRAPH)
        weights = mapped_arrays(folder / "weights.safetensors")
        self._items, self._popularity = weights["items.weight"], weights["popularity"]

    def encode(self, histories: Histories, merge: str = "sum") -> S3RecStates:
        states: list[Floats | None] = [None] * len(histories)
        for positions, rows, types, lengths in padded_groups(histories, self._length):
            (encoded,) = self._graph(self._items[rows], types, lengths)
            for position, state, length in zip(positions, encoded, lengths, strict=True):
                states[position] = state if length else None
        return S3RecStates(self._items, self._popularity, states)


def load(folder: Path, threads: int) -> S3RecScorer:
    return S3RecScorer(folder)
