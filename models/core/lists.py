"""A batch of lists of product rows, of any lengths, held in two flat arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from models.core.arrays import NO_ROWS, Floats, Ints, Mask, spans
from models.core.caching import cached_property

Array = TypeVar("Array", bound=NDArray[Any])

_ROW_BITS = 32  # a key holds the list's number above the row


@dataclass(frozen=True)
class RowLists:
    """List i is `rows[offsets[i]:offsets[i + 1]]`.

    Anything known about the entries, such as their scores, is a flat array beside `rows`.
    """

    offsets: Ints
    rows: Ints

    @staticmethod
    def of(lists: Iterable[Ints]) -> "RowLists":
        parts = list(lists)
        return RowLists(
            np.array([0, *accumulate(map(len, parts))]), np.concatenate([NO_ROWS, *parts])
        )

    @staticmethod
    def of_owners(owners: Ints, rows: Ints, count: int) -> "RowLists":
        """From the list that each row belongs to, in rising order."""
        return RowLists(owners.searchsorted(np.arange(count + 1)), rows)

    @staticmethod
    def empty(count: int) -> "RowLists":
        return RowLists(np.zeros(count + 1, np.int64), NO_ROWS)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Ints]:
        return iter(self.split(self.rows))

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> Ints:
        """The list that each entry belongs to."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def places(self) -> Ints:
        """Each entry's position in its own list."""
        return np.arange(len(self.rows)) - self.offsets[self.owners]

    @cached_property
    def keys(self) -> Ints:
        """One number for each (list, row) pair, which sorts by list and then by row."""
        return (self.owners << _ROW_BITS) | self.rows

    @cached_property
    def slices(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.offsets.tolist())]

    def split(self, values: Array) -> list[Array]:
        """Each list's part of a flat array, along its last axis."""
        return [values[..., part] for part in self.slices]  # type: ignore[misc]

    def select(self, entries: Mask | Ints) -> "RowLists":
        """Some of the entries. Positions may reorder a list, but must keep the lists in order."""
        return RowLists.of_owners(self.owners[entries], self.rows[entries], len(self))

    def entries_of(self, lists: Ints) -> Ints:
        return spans(self.offsets[lists], self.lengths[lists])

    def take(self, lists: Ints) -> "RowLists":
        offsets = np.append(0, self.lengths[lists].cumsum())
        return RowLists(offsets, self.rows[self.entries_of(lists)])

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each list, such as its maximum, along the last axis; 0 if it is empty."""
        filled = self.lengths > 0
        if filled.all():
            return operation.reduceat(values, self.offsets[:-1], axis=-1)
        result = np.zeros((*values.shape[:-1], len(self)), values.dtype)
        if filled.any():
            result[..., filled] = operation.reduceat(values, self.offsets[:-1][filled], axis=-1)
        return result

    def sums(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.owners, values, len(self)).astype(np.float64, copy=False)

    def order_by(self, scores: Floats) -> Ints:
        """The entries with each list's highest score first. Ties keep their order."""
        return np.lexsort((-scores, self.owners))

    def find(self, other: "RowLists") -> tuple[Ints, Mask]:
        """Where each of the other's entries is among these, and whether it is there at all.

        These lists must each be sorted by row.
        """
        if not len(self.rows):
            return np.zeros(len(other.rows), np.int64), np.zeros(len(other.rows), bool)
        entries = np.minimum(self.keys.searchsorted(other.keys), len(self.rows) - 1)
        return entries, self.keys[entries] == other.keys
