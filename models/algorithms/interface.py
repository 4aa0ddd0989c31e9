"""The interface between the ranker and a compiled model: row numbers in, scores out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from models.core.arrays import Floats, Ints, Mask, best
from models.data.history import History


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
