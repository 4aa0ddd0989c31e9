import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from models.core.arrays import best, distinct
from models.core.lists import RowLists
from models.nn.runtime import mapped_arrays

cases = st.tuples(st.integers(0, 999), st.integers(0, 400), st.integers(0, 30), st.floats(0, 1))


@given(cases)
def test_the_quick_selections_equal_plain_sorting(case):
    seed, size, n, share = case
    rng = np.random.default_rng(seed)
    scores, allowed = rng.integers(0, 60, size).astype(np.float32), rng.random(size) < share
    order = sorted(range(size), key=lambda row: -scores[row])
    expected = [row for row in order if allowed[row]][:n]
    assert best(scores, n).tolist() == order[:n]
    assert best(scores, n, allowed).tolist() == expected
    assert RowLists.of_best(scores[None], allowed[None], n).rows.tolist() == expected
    assert RowLists.of_first(np.array(order, int), allowed[None], n).rows.tolist() == expected
    assert distinct(scores.astype(int), np.arange(n)).tolist() == sorted({*scores, *range(n)})


def test_mapped_arrays_are_those_that_were_saved(tmp_path):
    arrays = {
        "floats": np.arange(6, dtype=np.float32).reshape(2, 3),
        "bytes": np.arange(3, dtype=np.uint8),
        "longs": np.array([-(2**40)]),
        "empty": np.zeros((0, 4), np.int32),
    }
    save_file(arrays, tmp_path / "file")
    np.testing.assert_equal(mapped_arrays(tmp_path / "file"), arrays)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans())), st.integers(0, 8))
def test_best_is_a_stable_sort_of_the_allowed(pairs, n):
    scores, allowed = np.array([s for s, _ in pairs], float), np.array([a for _, a in pairs], bool)
    expected = sorted(np.flatnonzero(allowed), key=lambda i: -scores[i])[:n]
    assert best(scores, n, allowed).tolist() == expected
