"""A shopper's events in row numbers, as models read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.core.arrays import NO_ROWS, Floats, Ints, Mask
from models.data.tables import PURCHASE

SeenRule = Literal["all", "purchased", "none"]  # which of a history's products a list leaves out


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
