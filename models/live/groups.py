"""Groups of products, such as a shopper's or an order's, indexed by product.

Pairs are found when they are asked for, and never stored. So memory grows with the events and not
with their square, and taking a shopper out leaves no trace.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.kernels import IntVector, kernel, prefetch
from models.core.lists import RowLists
from models.core.subroutines import VACANT, hash_table, slot_of
from models.live.votes import by_value, run_starts

_LEAST_READ = 10  # groups of a seed, however many seeds share the budget


class Pairs(NamedTuple):
    """Each list's partners; and one entry each time that a seed shares a group with one."""

    partners: RowLists  # distinct within a list
    entries: Ints  # the other product's place among those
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

    def pairs(self, seeds: RowLists, budget: int, reach: int) -> Pairs:
        """In each seed's latest groups, the products up to `reach` places from it.

        A list's seeds share a `budget` of groups, which bounds its cost.
        """
        index = self.rows, self._offsets, self._by_row, self._starts, self._ends
        found = _pairs(*index, seeds.offsets, seeds.rows, budget, reach)
        offsets, rows, entries = _distinct(*found[:2])
        return Pairs(RowLists(offsets, rows), entries, *found[2:])


@kernel
def _pairs(
    rows: IntVector,
    offsets: IntVector,
    by_row: IntVector,
    starts: IntVector,
    ends: IntVector,
    seed_offsets: IntVector,
    seeds: IntVector,
    budget: int,
    reach: int,
) -> tuple[Ints, Ints, Ints, Ints, Ints, Floats]:
    """The offsets and rows of each list's partners, once for each pair; and the rest of `Pairs`."""
    lists, scales, used = np.zeros(len(seed_offsets), np.int64), np.empty(len(seeds)), 0
    found = np.empty((4, (budget * len(lists) + _LEAST_READ * len(seeds)) * 2 * reach), np.int64)
    for number in range(len(lists) - 1):
        first, last = seed_offsets[number], seed_offsets[number + 1]
        for seed in range(first, last):
            row = min(seeds[seed], len(offsets) - 2)
            held = offsets[row + 1] - offsets[row]
            read = min(held, max(budget // (last - first), _LEAST_READ))
            scales[seed] = held / max(read, 1)
            latest = by_row[offsets[row + 1] - read : offsets[row + 1]]
            for own in latest:  # they lie far apart in the window
                prefetch(starts, own, 1)
                prefetch(ends, own, 1)
                prefetch(rows, max(own - reach, 0), 2 * reach + 1)
            for own in latest:
                for other in range(max(starts[own], own - reach), min(ends[own], own + reach + 1)):
                    if other != own:
                        found[0, used], found[1, used] = rows[other], seed
                        found[2, used], found[3, used] = own, other
                        used += 1
        lists[number + 1] = used
    return lists, found[0, :used], found[1, :used], found[2, :used], found[3, :used], scales


@kernel
def _distinct(offsets: IntVector, rows: IntVector) -> tuple[Ints, Ints, Ints]:
    """The offsets and rows of the lists without repeats, and where each entry went.

    `RowLists.union` would also sort them, which nothing here needs.
    """
    ends, distinct, used = np.zeros(len(offsets), np.int64), np.empty(len(rows), np.int64), 0
    places = np.empty(len(rows), np.int64)
    for number in range(len(offsets) - 1):
        table = hash_table(offsets[number + 1] - offsets[number])
        for entry in range(offsets[number], offsets[number + 1]):
            slot, distinct[used] = slot_of(table, rows[entry]), rows[entry]
            is_new = table[slot, 0] == VACANT
            places[entry] = used if is_new else table[slot, 1]
            table[slot, 0], table[slot, 1] = rows[entry], places[entry]
            used += is_new
        ends[number + 1] = used
    return ends, distinct[:used], places
