"""A code tree: every product is one leaf of a full k-ary tree, and its code is the path to it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.core.arrays import Ints

EMPTY = -1
_SLACK = 1.15  # spare leaves, so that clusters need not be exactly equal


def tree_shape(products: int, max_branches: int, min_branches: int = 2) -> tuple[int, int]:
    """The least depth that gives each product a leaf, and the fewest branches at that depth."""
    depth = 2
    while max_branches**depth < products:
        depth += 1
    return depth, min(
        max(math.ceil((products * _SLACK) ** (1 / depth)), min_branches), max_branches
    )


@dataclass(frozen=True)
class Tree:
    """Node p of one level has the children p·k to p·k + k - 1 of the next. The root is level 0."""

    leaves: Ints  # shape [k] * depth: the product row at each code, or EMPTY

    @property
    def depth(self) -> int:
        return self.leaves.ndim

    @property
    def branches(self) -> int:
        return int(self.leaves.shape[0])

    @cached_property
    def leaf_of(self) -> Ints:
        """The leaf of each product row."""
        rows = self.leaves.ravel()
        used = np.flatnonzero(rows != EMPTY)
        leaves = np.empty_like(used)
        leaves[rows[used]] = used
        return leaves
