"""What many kernels need: a list of the best so far, a hash table and a dot product."""

from typing import Any

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.kernels import subroutine

VACANT = -1
_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, which spreads consecutive keys far apart


@subroutine
def offer(scores: Floats, ids: Ints, count: int, score: Any, new: int) -> int:
    """Insert into the `count` best so far, which are in order. Returns how many there now are.

    A tie goes to the lower id. In a long loop, first test the score against the last of `scores`,
    which is far cheaper than this call; start them all at minus infinity.
    """
    place = count
    while place and (
        score > scores[place - 1] or (score == scores[place - 1] and new < ids[place - 1])
    ):
        if place < len(ids):
            scores[place], ids[place] = scores[place - 1], ids[place - 1]
        place -= 1
    if place < len(ids):
        scores[place], ids[place] = score, new
    return min(count + 1, len(ids))


@subroutine
def hash_table(keys: int) -> Ints:
    """[slots, 2]: room for that many keys, each with a value. All are VACANT."""
    slots = 8
    while slots < 3 * keys:
        slots *= 2
    table = np.empty((slots, 2), np.int32)
    cells = table.reshape(-1)
    for cell in range(len(cells)):
        cells[cell] = VACANT
    return table


@subroutine
def slot_of(table: Ints, key: int) -> int:
    """Where the key is, or else where it belongs."""
    slot = (key * _GOLDEN >> 12) & (len(table) - 1)
    while table[slot, 0] != key and table[slot, 0] != VACANT:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@subroutine
def dot(left: Floats, row: int, right: Floats, other: int) -> Any:
    """Of two matrices' rows."""
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[row, column] * right[other, column]
    return total
