"""A history's best products, without scoring the whole catalogue."""

import numpy as np

from models.core.arrays import Ints
from models.core.kernels import FloatVector, IntVector, MaskMatrix, kernel
from models.core.subroutines import VACANT, greatest, hash_table, key_of, number_of, slot_of


@kernel
def best_scoring(
    near_offsets: IntVector,
    near: IntVector,
    near_terms: FloatVector,
    own_offsets: IntVector,
    own: IntVector,
    own_terms: FloatVector,
    priors: FloatVector,
    by_prior: IntVector,
    eligible: MaskMatrix,
    n: int,
) -> tuple[Ints, Ints]:
    """The offsets and rows of each history's n best. A score is a prior plus the row's terms.

    Only a history's own products and their neighbours have terms, so of all the others only the n
    with the highest priors can be among them.
    """
    ends, used = np.zeros(len(own_offsets), np.int64), 0
    found = np.empty(len(eligible) * n, np.int64)
    for history in range(len(eligible)):
        first, count = own_offsets[history], own_offsets[history + 1] - own_offsets[history]
        room = count + n + near_offsets[history + 1] - near_offsets[history]
        rows, terms = np.empty(room, np.int64), np.zeros(room, np.float32)
        table, enough = hash_table(4 * (count + n)), count + n
        for place in range(count):
            rows[place], terms[place] = own[first + place], own_terms[first + place]
            slot = slot_of(table, rows[place])
            table[slot, 0], table[slot, 1] = rows[place], place
        for row in by_prior:
            if count == enough:
                break
            if eligible[history, row] and table[slot_of(table, row), 0] == VACANT:
                slot, rows[count] = slot_of(table, row), row
                table[slot, 0], table[slot, 1] = row, count
                count += 1
        for entry in range(near_offsets[history], near_offsets[history + 1]):
            place = table[slot_of(table, near[entry]), 1]
            if place == VACANT:
                place, count = count, count + 1
            rows[place] = near[entry]
            terms[place] += near_terms[entry]
        keys, kept = np.empty(count, np.int64), 0
        for place in range(count):
            keys[kept] = key_of(terms[place] + priors[rows[place]], rows[place])
            kept += eligible[history, rows[place]]
        for key in greatest(keys[:kept], n):
            found[used] = number_of(key)
            used += 1
        ends[history + 1] = used
    return ends, found[:used]
