"""Groups of products, such as a shopper's or an order's, indexed by product.

Pairs are found when they are asked for, and never stored. So memory grows with the events and not
with their square, and taking a shopper out leaves no trace.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.kernels import IntVector, kernel
from models.live.votes import by_value, run_starts


class Pairs(NamedTuple):
    """One entry each time that a seed shares a group with another product."""

    seeds: Ints  # positions among the seeds that were asked about
    own: Ints  # the seed's entry
    others: Ints  # the other product's entry
    scales: Floats  # for each seed, its groups over those that were read


class Groups:
    """Entries in flat arrays, with each group's adjacent. A group holds a product only once."""

    def __init__(self, rows: Ints, keys: list[Ints], size: int) -> None:
        """A new group starts wherever one of the `keys` changes."""
        self.rows = rows
        edges = np.append(run_starts(*keys), len(rows))
        lengths = np.diff(edges)
        self._starts, self._ends = edges[:-1].repeat(lengths), edges[1:].repeat(lengths)
        paired = (self._ends - self._starts > 1).nonzero()[0]
        self._by_row = paired[by_value(rows[paired])]
        # One more row, without entries, stands for the products added since.
        self._offsets = np.append(0, np.bincount(rows[paired], minlength=size + 1).cumsum())

    def sizes(self, entries: Ints) -> Ints:
        """Of each entry's group."""
        sizes: Ints = self._ends[entries] - self._starts[entries]
        return sizes

    def pairs(self, seeds: Ints, groups: Ints | int, reach: int) -> Pairs:
        """In each seed's latest `groups`, the products up to `reach` places from it."""
        index = self._offsets, self._by_row, self._starts, self._ends
        return Pairs(*_pairs(*index, seeds, np.full(len(seeds), groups), reach))


@kernel
def _pairs(
    offsets: IntVector,
    by_row: IntVector,
    starts: IntVector,
    ends: IntVector,
    seeds: IntVector,
    groups: IntVector,
    reach: int,
) -> tuple[Ints, Ints, Ints, Floats]:
    found, scales = np.empty((3, groups.sum() * 2 * reach), np.int64), np.empty(len(seeds))
    used = 0
    for number, seed in enumerate(seeds):
        row = min(seed, len(offsets) - 2)
        held = offsets[row + 1] - offsets[row]
        read = min(held, groups[number])
        scales[number] = held / max(read, 1)
        for own in by_row[offsets[row + 1] - read : offsets[row + 1]]:
            for other in range(max(starts[own], own - reach), min(ends[own], own + reach + 1)):
                if other != own:
                    found[0, used], found[1, used], found[2, used] = number, own, other
                    used += 1
    return found[0, :used], found[1, :used], found[2, :used], scales
