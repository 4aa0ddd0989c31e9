"""A sparse matrix by rows, and the three products with it that a batch of requests needs."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import Floats, Ints, spans
from models.core.kernels import (
    FloatMatrix,
    FloatMatrixOut,
    FloatVector,
    Int32Vector,
    IntVector,
    for_kernels,
    kernel,
    prefetch,
    subroutine,
)
from models.core.lists import RowLists
from models.core.subroutines import VACANT, hash_table, slot_of

_ROWS_AHEAD, _CELLS_AHEAD, _CELLS_IN_LINE = 4, 100, 16


class SparseVectors(NamedTuple):
    """For each list, a few vectors that share their columns."""

    columns: RowLists
    values: Floats  # [entries, vectors]


class SparseRows(NamedTuple):
    """Row i has the entries `starts[i]:starts[i + 1]`. Rows beyond the last are empty."""

    starts: IntVector
    columns: Int32Vector
    values: FloatVector

    @staticmethod
    def of(starts: Ints, columns: Ints, values: Floats) -> "SparseRows":
        return for_kernels(SparseRows(starts, columns, values))

    @staticmethod
    def of_matrix(matrix: csr_array) -> "SparseRows":
        return SparseRows.of(matrix.indptr, matrix.indices, matrix.data)

    def matrix(self, width: int) -> csr_array:
        starts = self.starts.astype(np.int32)  # or scipy would widen a copy of the columns
        return csr_array((self.values, self.columns, starts), shape=(len(starts) - 1, width))

    def lengths(self, rows: Ints) -> Ints:
        return self.starts.take(rows + 1, mode="clip") - self.starts.take(rows, mode="clip")

    def take(self, rows: Ints) -> "SparseRows":
        lengths = self.lengths(rows)
        entries = spans(self.starts.take(rows, mode="clip"), lengths)
        starts = np.append(0, lengths.cumsum())
        return SparseRows.of(starts, self.columns[entries], self.values[entries])

    def last(self, count: int) -> "SparseRows":
        """Those rows, without a copy of their cells."""
        starts = self.starts[-1 - count :]
        return SparseRows.of(
            starts - starts[0], self.columns[starts[0] :], self.values[starts[0] :]
        )

    def followed_by(self, other: "SparseRows") -> "SparseRows":
        shifted = other._replace(starts=other.starts[1:] + self.starts[-1])
        return SparseRows.of(*map(np.concatenate, zip(self, shifted, strict=True)))

    def sums(self, lists: RowLists, weights: Floats) -> SparseVectors:
        """Sums of each list's rows, one for each column of `weights`, which is [entries, sums]."""
        offsets, columns, values = _sums(self, lists.offsets, lists.rows, weights)
        return SparseVectors(RowLists(offsets, columns), values)

    def dots(self, lists: RowLists, vectors: SparseVectors) -> Floats:
        """[entries, vectors]: each listed row times each of its list's vectors."""
        own = vectors.columns
        return _dots(self, lists.offsets, lists.rows, own.offsets, own.rows, vectors.values)

    def add_sums(self, lists: RowLists, weights: Floats, dense: Floats, longest: int) -> None:
        """Add each list's weighted rows to its row of `dense`, without those over a length."""
        _add_sums(self, lists.offsets, lists.rows, weights, dense, longest)


@kernel
def _sums(
    matrix: SparseRows, offsets: IntVector, rows: IntVector, weights: FloatMatrix
) -> tuple[Ints, Ints, Floats]:
    firsts, lasts = _spans(matrix, rows)
    sizes, total = np.zeros(len(offsets), np.int64), 0
    for number in range(len(offsets) - 1):
        for entry in range(offsets[number], offsets[number + 1]):
            sizes[number] += lasts[entry] - firsts[entry]
        total += sizes[number]
    ends, columns, used = np.zeros(len(offsets), np.int64), np.empty(total, np.int64), 0
    sums = np.zeros((total, weights.shape[1]), np.float32)
    for number in range(len(offsets) - 1):
        table = hash_table(sizes[number])
        for entry in range(offsets[number], offsets[number + 1]):
            _prefetch_row(matrix, firsts, lasts, entry)
            for cell in range(firsts[entry], lasts[entry]):
                slot = slot_of(table, matrix.columns[cell])
                # Whether a column is new cannot be predicted, so nothing here branches on it.
                is_new = table[slot, 0] == VACANT
                place, value = used if is_new else table[slot, 1], matrix.values[cell]
                table[slot, 0] = columns[place] = matrix.columns[cell]
                table[slot, 1] = place
                used += is_new
                for way in range(weights.shape[1]):
                    sums[place, way] += value * weights[entry, way]
        ends[number + 1] = used
    return ends, columns[:used], sums[:used]


@kernel
def _dots(
    matrix: SparseRows,
    offsets: IntVector,
    rows: IntVector,
    own_offsets: IntVector,
    own_columns: IntVector,
    own_values: FloatMatrix,
) -> Floats:
    (firsts, ends), longest = _spans(matrix, rows), 0
    for entry in range(len(rows)):
        longest = max(longest, ends[entry] - firsts[entry])
    cells, places = np.empty(longest, np.int64), np.empty(longest, np.int64)
    products = np.empty((len(rows), own_values.shape[1]), np.float32)
    for number in range(len(offsets) - 1):
        # Most look-ups miss, and in a roomy table a miss is quick.
        table = hash_table(4 * (own_offsets[number + 1] - own_offsets[number]))
        for place in range(own_offsets[number], own_offsets[number + 1]):
            slot = slot_of(table, own_columns[place])
            table[slot, 0], table[slot, 1] = own_columns[place], place
        for entry in range(offsets[number], offsets[number + 1]):
            _prefetch_row(matrix, firsts, ends, entry)
            count = 0
            for cell in range(firsts[entry], ends[entry]):
                place = table[slot_of(table, matrix.columns[cell]), 1]
                cells[count], places[count] = cell, place
                count += place != VACANT
            for way in range(own_values.shape[1]):
                total = np.float32(0)
                for match in range(count):
                    total += matrix.values[cells[match]] * own_values[places[match], way]
                products[entry, way] = total
    return products


@kernel
def _add_sums(
    matrix: SparseRows,
    offsets: IntVector,
    rows: IntVector,
    weights: FloatVector,
    dense: FloatMatrixOut,
    longest: int,
) -> None:
    firsts, ends = _spans(matrix, rows)
    for number in range(len(offsets) - 1):
        own = dense[number]
        for entry in range(offsets[number], offsets[number + 1]):
            _prefetch_row(matrix, firsts, ends, entry)
            start, end = firsts[entry], ends[entry]
            columns, values = matrix.columns[start:end], matrix.values[start:end]
            weight = weights[entry]
            for cell in range(len(columns) if len(columns) <= longest else 0):
                column = np.uint32(columns[cell])  # unsigned, which spares a test for the sign
                if column < len(own):
                    own[column] += weight * values[cell]


@subroutine
def _spans(matrix: SparseRows, rows: Ints) -> tuple[Ints, Ints]:
    """Where each row's cells begin and end."""
    starts, last = matrix.starts, len(matrix.starts) - 1
    firsts, ends = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for entry, row in enumerate(rows):
        firsts[entry], ends[entry] = starts[min(row, last)], starts[min(row + 1, last)]
    return firsts, ends


@subroutine
def _prefetch_row(matrix: SparseRows, firsts: Ints, ends: Ints, entry: int) -> None:
    ahead = min(entry + _ROWS_AHEAD, len(firsts) - 1)
    count = min(ends[ahead] - firsts[ahead], _CELLS_AHEAD) + _CELLS_IN_LINE
    prefetch(matrix.columns, firsts[ahead], count)
    prefetch(matrix.values, firsts[ahead], count)
