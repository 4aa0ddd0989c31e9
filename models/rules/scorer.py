"""Scoring with the count tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from models.arrays import Floats, Ints, Mask, best, spans
from models.rules.config import SIGNALS, RulesConfig
from models.rules.repeats import repeats
from models.scoring import History

WEIGHTS = "weights.safetensors"
TABLES = 3
COUNT_SIGNALS = 4  # the tables and popularity; the repeat signals follow


class RulesScores:
    def __init__(self, signals: Floats, weights: Floats) -> None:
        self.signals = signals  # [len(SIGNALS), products]
        self._values = weights @ signals

    def propose(self, n: int, eligible: Mask) -> Ints:
        return best(self._values, n, eligible)

    def score(self, rows: Ints) -> Floats:
        return self._values[rows]


class RulesScorer:
    def __init__(self, folder: Path) -> None:
        self.config = RulesConfig.load(folder)
        stored = load_file(folder / WEIGHTS)
        # The three tables stand one below the other in one CSR matrix.
        self._starts, self._columns, self._values = (
            stored[k] for k in ("indptr", "indices", "data")
        )
        self._popularity = stored["popularity"]
        self._weights = np.array([self.config.weights[name] for name in SIGNALS], np.float32)

    def read(self, histories: Sequence[History]) -> list[RulesScores]:
        return [RulesScores(self._signals(history), self._weights) for history in histories]

    def related(self, rows: Ints) -> Floats:
        """How strongly each product goes with the given ones, in either order."""
        together: Floats = self._sums(rows, np.ones((TABLES, len(rows))))[-1]
        return together

    def _signals(self, history: History) -> Floats:
        rows = history.rows[::-1][: self.config.history_length]
        recent = self.config.decay ** np.arange(len(rows))
        even = np.ones(len(rows)) / np.sqrt(max(len(rows), 1))
        signals = np.zeros((len(SIGNALS), len(self._popularity)), np.float32)
        signals[:TABLES] = self._sums(rows, np.array([recent, recent, even]))
        signals[TABLES] = self._popularity
        own = repeats(history)
        signals[COUNT_SIGNALS:, own.rows] = own.signals
        return signals

    def _sums(self, rows: Ints, weights: Floats) -> Floats:
        """For each table, its given rows added up with that table's weights."""
        size = len(self._popularity)
        tables, places = np.nonzero(weights > 1e-3)
        starts = self._starts[tables * size + rows[places]]
        lengths = self._starts[tables * size + rows[places] + 1] - starts
        entries = spans(starts, lengths)
        values = self._values[entries] * weights[tables, places].repeat(lengths)
        columns = self._columns[entries] + (tables * size).repeat(lengths)
        return np.bincount(columns, values, TABLES * size).astype(np.float32).reshape(TABLES, size)


def load(folder: Path) -> RulesScorer:
    return RulesScorer(folder)
