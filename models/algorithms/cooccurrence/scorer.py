"""Scoring with the count tables."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models.algorithms.cooccurrence.config import SIGNALS, CooccurrenceConfig
from models.algorithms.cooccurrence.repeats import repeats
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, best, distinct, first_allowed, spans
from models.data.history import History
from models.nn.runtime import mapped_arrays

WEIGHTS = "weights.safetensors"
TABLES = 3
COUNT_SIGNALS = 4  # the tables and popularity; the repeat signals follow


class RulesScores:
    """Sparse: beyond popularity, only the history's products and their neighbours have signals."""

    def __init__(self, scorer: "CooccurrenceScorer", history: History) -> None:
        self._scorer, self._repeats = scorer, repeats(history)
        rows = history.rows[::-1][: scorer.config.history_length]
        weights = scorer.recency[:, : len(rows)].copy()
        weights[-1] /= math.sqrt(max(len(rows), 1))
        self.touched, self._counts = scorer.sums(rows, weights, self._repeats.rows)
        self._values = scorer.weights[:TABLES] @ self._counts
        own = self.touched.searchsorted(self._repeats.rows)
        self._values[own] += scorer.weights[COUNT_SIGNALS:] @ self._repeats.signals

    def propose(self, n: int, eligible: Mask) -> Ints:
        """The best of the touched products and of the most popular ones."""
        scorer, touched = self._scorer, self.touched
        values = self._values[:-1] + scorer.priors[touched]
        leaders = touched[best(values, n, eligible[touched])]
        rows = distinct(
            leaders, first_allowed(scorer.by_prior, n + len(self._repeats.rows), eligible)
        )
        return rows[best(self.score(rows), n)]

    def score(self, rows: Ints) -> Floats:
        scores: Floats = self._values[self._places(rows)] + self._scorer.priors[rows]
        return scores

    def counts(self, rows: Ints) -> Floats:
        """[TABLES, rows]."""
        return self._counts.take(self._places(rows), axis=1)

    def signals(self, rows: Ints) -> Floats:
        """[len(SIGNALS), rows]."""
        own = self._repeats.spread(self._repeats.signals, rows)
        return np.vstack([self.counts(rows), self._scorer.popularity[rows], own])

    def _places(self, rows: Ints) -> Ints:
        """An untouched row gets the last column, which is all zeros."""
        places = self.touched.searchsorted(rows)
        if len(self.touched):
            places[self.touched.take(places, mode="clip") != rows] = -1
        return places


class CooccurrenceScorer:
    def __init__(self, folder: Path) -> None:
        self.config = config = CooccurrenceConfig.load(folder)
        stored = mapped_arrays(folder / WEIGHTS)
        # The three tables stand one below the other in one CSR matrix.
        self._starts, self._columns, self._values = (
            stored[k] for k in ("indptr", "indices", "data")
        )
        self.popularity = stored["popularity"]
        self.weights = np.array([config.weights[name] for name in SIGNALS], np.float32)
        self.priors = self.weights[TABLES] * self.popularity
        self.by_prior = np.argsort(-self.priors, kind="stable")
        recent = config.decay ** np.arange(config.history_length)
        self.recency = np.array([recent, recent, np.ones_like(recent)])

    def read(self, histories: Sequence[History]) -> list[RulesScores]:
        return [RulesScores(self, history) for history in histories]

    def related(self, rows: Ints) -> Floats:
        """How strongly each product goes with the given ones, in either order."""
        touched, sums = self.sums(rows, np.outer([0, 0, 1], np.ones(len(rows))), NO_ROWS)
        together = np.zeros(len(self.popularity), np.float32)
        together[touched] = sums[-1, :-1]
        return together

    def sums(self, rows: Ints, weights: Floats, also: Ints) -> tuple[Ints, Floats]:
        """The columns that the rows touch, and each table's weighted sum of the rows over them."""
        tables, places = (weights > 1e-3).nonzero()
        lines = tables * len(self.popularity) + rows[places]
        starts = self._starts[lines]
        lengths = self._starts[lines + 1] - starts
        entries = spans(starts, lengths)
        values = self._values[entries] * weights[tables, places].repeat(lengths)
        columns = self._columns[entries]
        touched = distinct(columns, also)
        place_of = np.empty(
            len(self.popularity), np.int32
        )  # only the touched entries are ever read
        place_of[touched] = np.arange(len(touched))
        cells = place_of[columns] + (tables * (len(touched) + 1)).repeat(lengths)
        sums = np.bincount(cells, values, TABLES * (len(touched) + 1))
        return touched, sums.astype(np.float32).reshape(TABLES, -1)


def load(folder: Path) -> CooccurrenceScorer:
    return CooccurrenceScorer(folder)
