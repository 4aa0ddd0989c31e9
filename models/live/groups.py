"""Groups of products, such as a shopper's or an order's, indexed by product.

Pairs are found when they are asked for, and never stored. So memory grows with the events and not
with their square, and taking a shopper out leaves no trace.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints, spans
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
        seeds = np.minimum(seeds, len(self._offsets) - 2)
        ends = self._offsets[seeds + 1]
        held = ends - self._offsets[seeds]
        read = np.minimum(held, groups)
        own = self._by_row[spans(ends - read, read)]
        starts = np.maximum(self._starts[own], own - reach)
        lengths = np.minimum(self._ends[own], own + reach + 1) - starts - 1
        others, own = spans(starts, lengths), own.repeat(lengths)
        others += others >= own
        numbers = np.arange(len(seeds)).repeat(read).repeat(lengths)
        return Pairs(numbers, own, others, held / np.maximum(read, 1))
