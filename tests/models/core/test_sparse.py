"""The sparse products against dense ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from models.core.lists import RowLists
from models.core.sparse import SparseRows

ROWS, COLUMNS = 6, 9
batches = st.lists(st.lists(st.integers(0, ROWS + 1), max_size=4), max_size=4)


def example(seed, batch):
    """The dense matrix has two more rows, of zeros, as the sparse one is taken to have."""
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 5, (ROWS, COLUMNS)) * (rng.random((ROWS, COLUMNS)) < 0.4)
    lists = RowLists.of(np.array(own, np.int64) for own in batch)
    weights = rng.integers(-3, 4, (len(lists.rows), 2))
    return SparseRows.of_matrix(csr_array(dense)), np.pad(dense, ((0, 2), (0, 0))), lists, weights


@given(st.integers(0, 99), batches)
def test_sums_and_dots(seed, batch):
    matrix, dense, lists, weights = example(seed, batch)
    expected = np.zeros((len(batch), COLUMNS, 2))
    np.add.at(expected, lists.owners, dense[lists.rows, :, None] * weights[:, None])
    sums, found = matrix.sums(lists, weights), np.zeros_like(expected)
    found[sums.columns.owners, sums.columns.rows] = sums.values
    np.testing.assert_equal(found, expected)
    products = np.einsum("ec,ecw->ew", dense[lists.rows], expected[lists.owners])
    np.testing.assert_equal(matrix.dots(lists, sums), products)


@given(st.integers(0, 99), batches, st.integers(0, COLUMNS))
def test_adding_skips_long_rows_and_columns_beyond_the_target(seed, batch, longest):
    matrix, dense, lists, weights = example(seed, batch)
    dense[np.count_nonzero(dense, axis=1) > longest] = 0
    expected, found = np.ones((len(batch), COLUMNS)), np.ones((len(batch), 5), np.float32)
    np.add.at(expected, lists.owners, dense[lists.rows] * weights[:, :1])
    matrix.add_sums(lists, weights[:, 0], found, longest)
    np.testing.assert_equal(found, expected[:, :5])
