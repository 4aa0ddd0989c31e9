"""S3-Rec at serving time: one pass of the encoder, then dot products with the rows asked about."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.algorithms.interface import Features, Retrieved
from models.algorithms.s3rec.config import S3RecConfig
from models.algorithms.states import gap_to_top, latest_events
from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.data.history import Histories
from models.nn.inference import EncoderWeights, encode_events
from models.nn.runtime import mapped_arrays


@dataclass(frozen=True, slots=True)
class S3RecStates:
    items: Floats
    popularity: Floats  # the scores for an empty history
    states: Floats
    is_empty: Mask

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        scores = self.states @ self.items.T
        scores[self.is_empty] = self.popularity
        return Retrieved(RowLists.of_best(scores, eligible, n))

    def score(self, candidates: RowLists) -> Floats:
        scores = candidates.dots(self.items, self.states)
        if not self.is_empty.any():
            return scores
        return np.where(self.is_empty[candidates.owners], self.popularity[candidates.rows], scores)

    def features(self, candidates: RowLists) -> Features:
        return {"s3rec.gap_to_top": gap_to_top(candidates, self.score(candidates))}


class S3RecScorer:
    def __init__(self, folder: Path) -> None:
        config, weights = S3RecConfig.load(folder), mapped_arrays(folder / "weights.safetensors")
        self._length = config.history_length
        self._encoder = EncoderWeights.of(weights, config.layers, config.heads)
        self._items, self._popularity = weights["items.weight"], weights["popularity"]

    def encode(self, histories: Histories, merge: str = "sum") -> S3RecStates:
        events, types = latest_events(histories, self._length)
        states = encode_events(self._encoder, self._items, events.offsets, events.rows, types)
        newest, is_empty = states[events.offsets[1:] - 1], histories.events.lengths == 0
        return S3RecStates(self._items, self._popularity, newest, is_empty)


def load(folder: Path, threads: int) -> S3RecScorer:
    return S3RecScorer(folder)
