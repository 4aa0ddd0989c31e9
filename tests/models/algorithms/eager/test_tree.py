import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.algorithms.eager.clustering import build_tree
from models.algorithms.eager.tree import EMPTY, tree_shape


def tree_of(points, max_branches):
    return build_tree(points, *tree_shape(len(points), max_branches), seed=0)


@pytest.mark.parametrize(
    ("products", "most", "shape"),
    [(1, 256, (2, 2)), (12_101, 256, (2, 118)), (65_536, 256, (2, 256)), (65_537, 256, (3, 43))],
)
def test_the_tree_is_as_deep_as_the_catalogue_needs(products, most, shape):
    assert tree_shape(products, most) == shape


@given(st.integers(1, 200), st.integers(2, 9), st.integers(1, 5))
def test_every_product_has_one_code(products, branches, distinct):
    rng = np.random.default_rng(products)
    tree = tree_of(rng.normal(size=(distinct, 4))[rng.integers(distinct, size=products)], branches)
    assert sorted(tree.leaves[tree.leaves != EMPTY]) == list(range(products))
    assert tree.leaves.ravel()[tree.leaf_of].tolist() == list(range(products))


@pytest.mark.parametrize("point", [np.ones(8), np.zeros(8)])
def test_2000_products_with_identical_text_get_codes_of_their_own(point):
    assert len(set(tree_of(np.tile(point, (2000, 1)), 16).leaf_of)) == 2000


def test_like_products_share_their_first_digit():
    points = np.eye(2, 8).repeat(2, axis=0) + np.random.default_rng(0).normal(0, 0.01, (4, 8))
    a, b, c, d = build_tree(points, 2, 2, seed=0).leaf_of // 2
    assert a == b != c == d
