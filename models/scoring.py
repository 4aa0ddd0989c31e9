"""The interface between the ranker and a compiled model: row numbers in, scores out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from models.arrays import NO_ROWS, Floats, Ints, Mask, best
from models.data.tables import PURCHASE
from models.ranking.query import SeenRule


@dataclass(frozen=True, slots=True)
class History:
    """A shopper's events, oldest first."""

    rows: Ints  # product rows
    types: Ints  # positions in EVENT_TYPES
    times: Floats  # epoch seconds

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Mask | Ints) -> "History":
        return History(self.rows[part], self.types[part], self.times[part])


class Scores(Protocol):
    """One model's reading of one history."""

    def propose(self, n: int, eligible: Mask) -> Ints:
        """The model's n best eligible rows, best first; fewer only if fewer are eligible."""

    def score(self, rows: Ints) -> Floats:
        """A finite score for each row. Higher is better."""


class Scorer(Protocol):
    """A compiled model. It sees, and is asked about, only rows that it was trained with."""

    def read(self, histories: Sequence[History]) -> Sequence[Scores]:
        """Safe to call from several threads. A history may be empty."""


@dataclass(frozen=True, slots=True)
class DenseScores:
    """For models that score every row at once."""

    values: Floats

    def propose(self, n: int, eligible: Mask) -> Ints:
        return best(self.values, n, eligible)

    def score(self, rows: Ints) -> Floats:
        return self.values[rows]


def padded(histories: Sequence[History], length: int) -> tuple[Ints, Ints, Ints]:
    """The rows and types of each history's latest events, zero-padded on the right; and lengths."""
    lengths = np.array([min(len(history), length) for history in histories], np.int64)
    rows = np.zeros((len(histories), max(lengths.max(), 1)), np.int64)
    types = np.zeros_like(rows)
    for i, (history, used) in enumerate(zip(histories, lengths, strict=True)):
        rows[i, :used] = history.rows[len(history) - used :]
        types[i, :used] = history.types[len(history) - used :]
    return rows, types, lengths


def seen_rows(history: History, rule: SeenRule) -> Ints:
    """The rows of a history that a rule leaves out of the list."""
    if rule == "none":
        return NO_ROWS
    return history.rows if rule == "all" else history.rows[history.types == PURCHASE]
