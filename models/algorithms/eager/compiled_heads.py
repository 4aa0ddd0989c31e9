"""The heads of `heads.py`, for serving."""

from dataclasses import dataclass

import numpy as np

from models.algorithms.eager.model import LEAST_PROBABILITY
from models.algorithms.eager.search import Scored, Search
from models.core.arrays import Floats, Ints, Mask, best, unit
from models.core.caching import cached_property

_RESCORED = 2  # candidates from the tree for each that is wanted


def _event_weights(logits: Floats, biases: Floats, lengths: Ints, width: int) -> Floats:
    """Unnormalised weights of padded events, with a bias for each distance from the newest."""
    distances = lengths[:, None] - 1 - np.arange(width)
    weights: Floats = np.exp(np.minimum(logits + biases[distances], 50)) * (distances >= 0)
    return weights


def pooled(vectors: Floats, lengths: Ints, recency: Floats, scale: Floats) -> Floats:
    """[histories, width], from [histories, length, width]."""
    weights = _event_weights(np.zeros(1, np.float32), recency, lengths, vectors.shape[1])
    weights *= scale / weights.sum(axis=1, keepdims=True)
    means: Floats = (weights[:, None] @ unit(vectors))[:, 0]
    return means


@dataclass(frozen=True)
class CompiledNormaliser:
    hidden_weight: Floats
    hidden_bias: Floats
    weight: Floats
    bias: Floats

    def __call__(self, states: Floats) -> Floats:
        hidden = np.maximum(states @ self.hidden_weight.T + self.hidden_bias, 0)
        totals: Floats = hidden @ self.weight + self.bias
        return totals


@dataclass(frozen=True)
class Rescored:
    """A stream whose log-probability is the mean of the decoder's and of the direct one."""

    tree: Search | Scored
    items: Floats
    state: Floats
    log_total: np.float32

    def retrieve(self, n: int, eligible: Mask) -> Ints:
        rows = self.tree.retrieve(_RESCORED * n, eligible)
        return rows[best(self.score(rows), n)]

    def score(self, rows: Ints) -> Floats:
        direct = self.items.take(rows, axis=0) @ self.state - self.log_total
        scores: Floats = (self.tree.score(rows) + direct) / 2
        return scores


@dataclass(frozen=True)
class CompiledPointer:
    weight: Floats
    bias: Floats
    recency: Floats

    def odds(self, memories: Floats, newest: Floats, lengths: Ints) -> Floats:
        """[histories, length]: of repeating each event, against a new product."""
        _, length, width = memories.shape
        queries = newest @ self.weight.T + self.bias
        logits = (memories @ queries[:, 1:, None])[..., 0] / width**0.5 - queries[:, :1]
        return _event_weights(logits, self.recency, lengths, length)


@dataclass(frozen=True)
class Pointed:
    """A stream in which the history's own products have the pointer's probabilities."""

    tree: Search | Scored | Rescored
    events: Ints
    odds: Floats

    def retrieve(self, n: int, eligible: Mask) -> Ints:
        if not eligible[self.events].any():
            return self.tree.retrieve(n, eligible)
        own, others = self._own[0], eligible.copy()
        others[own] = False
        rows = np.append(own[eligible[own]], self.tree.retrieve(n, others))
        return rows[best(self.score(rows), n)]

    def score(self, rows: Ints) -> Floats:
        own, own_scores, shift = self._own
        places = own.searchsorted(rows).clip(max=len(own) - 1)
        return np.where(own[places] == rows, own_scores[places], self.tree.score(rows) + shift)

    @cached_property
    def _own(self) -> tuple[Ints, Floats, np.float32]:
        """The distinct products, their log-probabilities, and what all others' are shifted by."""
        rows, places = np.unique(self.events, return_inverse=True)
        total = 1 + float(self.odds.sum())
        scores = np.log(np.bincount(places, self.odds) / total + LEAST_PROBABILITY)
        return rows, scores.astype(np.float32), np.float32(-np.log(total))
