"""The loops behind `RowLists`. Each takes a batch of lists as offsets, with flat arrays beside."""

import numpy as np

from models.core.arrays import Floats, Ints, Mask
from models.core.kernels import (
    DoubleVector,
    FloatMatrix,
    IntVector,
    MaskMatrix,
    MaskVector,
    kernel,
)
from models.core.subroutines import VACANT, dot, hash_table, offer, slot_of


@kernel
def top_entries(
    offsets: IntVector, scores: DoubleVector, ties: IntVector, n: int
) -> tuple[Ints, Ints]:
    """The offsets and entries of each list's n best. `ties`, unless empty, orders equal scores."""
    ends, chosen = np.zeros(len(offsets), np.int64), np.empty(len(scores), np.int64)
    for number in range(len(offsets) - 1):
        room = min(n, offsets[number + 1] - offsets[number])
        leaders, keys, count = np.empty(room), chosen[ends[number] : ends[number] + room], 0
        for entry in range(offsets[number], offsets[number + 1] if room else 0):
            if count < room or scores[entry] >= leaders[-1]:
                key = ties[entry] << 32 | entry if len(ties) else entry
                count = offer(leaders, keys, count, scores[entry], key)
        for place in range(room):
            keys[place] &= 2**32 - 1
        ends[number + 1] = ends[number] + room
    return ends, chosen[: ends[-1]]


@kernel
def best_rows(scores: FloatMatrix, allowed: MaskMatrix, n: int) -> tuple[Ints, Ints]:
    """The offsets and columns of each row's n best allowed scores. `allowed` may be narrower."""
    offsets, rows = np.zeros(len(scores) + 1, np.int64), np.empty(len(scores) * n, np.int64)
    leaders = np.empty(n)
    for number in range(len(scores) if n else 0):
        own, count, floor = rows[offsets[number] : offsets[number] + n], 0, np.float32(-np.inf)
        for row in range(min(scores.shape[1], allowed.shape[1])):
            if (scores[number, row] > floor or count < n) and allowed[number, row]:
                count = offer(leaders, own, count, np.float64(scores[number, row]), np.int64(row))
                floor = np.float32(leaders[count - 1])
        offsets[number + 1] = offsets[number] + count
    return offsets, rows[: offsets[-1]]


@kernel
def first_rows(ranked: IntVector, allowed: MaskMatrix, counts: IntVector) -> tuple[Ints, Ints]:
    """For each mask, the offsets and rows of as many as it may have of the first that it allows."""
    offsets, rows, used = np.zeros(len(allowed) + 1, np.int64), np.empty(counts.sum(), np.int64), 0
    for number in range(len(allowed)):
        for row in ranked:
            if used == offsets[number] + counts[number]:
                break
            if allowed[number, row]:
                rows[used] = row
                used += 1
        offsets[number + 1] = used
    return offsets, rows[:used]


@kernel
def allowed_entries(offsets: IntVector, rows: IntVector, allowed: MaskMatrix) -> Mask:
    found = np.empty(len(rows), np.bool_)
    for number in range(len(offsets) - 1):
        for entry in range(offsets[number], offsets[number + 1]):
            found[entry] = rows[entry] < allowed.shape[1] and allowed[number, rows[entry]]
    return found


@kernel
def kept_offsets(offsets: IntVector, kept: MaskVector) -> Ints:
    result = np.zeros(len(offsets), np.int64)
    for number in range(len(offsets) - 1):
        count = 0
        for is_kept in kept[offsets[number] : offsets[number + 1]]:
            count += is_kept
        result[number + 1] = result[number] + count
    return result


@kernel
def find_entries(
    offsets: IntVector, rows: IntVector, other_offsets: IntVector, others: IntVector
) -> tuple[Ints, Mask]:
    entries, found = np.zeros(len(others), np.int64), np.zeros(len(others), np.bool_)
    for number in range(len(offsets) - 1):
        table = hash_table(offsets[number + 1] - offsets[number])
        for entry in range(offsets[number], offsets[number + 1]):
            slot = slot_of(table, rows[entry])
            table[slot, 0], table[slot, 1] = rows[entry], entry
        for other in range(other_offsets[number], other_offsets[number + 1]):
            entry = table[slot_of(table, others[other]), 1]
            entries[other], found[other] = max(entry, 0), entry != VACANT
    return entries, found


@kernel
def look_up(
    offsets: IntVector,
    rows: IntVector,
    values: FloatMatrix,
    other_offsets: IntVector,
    others: IntVector,
) -> Floats:
    """It hashes the others, which are usually far fewer than the rows."""
    found = np.zeros((len(others), values.shape[1]), np.float32)
    for number in range(len(offsets) - 1):
        start, end = other_offsets[number], other_offsets[number + 1]
        table = hash_table(4 * (end - start))  # most look-ups miss, which is quick in a roomy table
        for other in range(start, end):
            table[slot_of(table, others[other]), 0] = others[other]
        for entry in range(offsets[number], offsets[number + 1]):
            slot = slot_of(table, rows[entry])
            if table[slot, 0] != VACANT:
                table[slot, 1] = entry
        for other in range(start, end):
            entry = table[slot_of(table, others[other]), 1]
            for column in range(values.shape[1] if entry != VACANT else 0):
                found[other, column] = values[entry, column]
    return found


@kernel
def union_of(offsets: IntVector, rows: IntVector, parts: int) -> tuple[Ints, Ints, Ints]:
    """Unite several batches, whose offsets and rows are given one batch after another.

    Returns the union's offsets; for each of its entries, sorted by row, the given entry that stood
    earliest in its own list; and for each given entry, its place in the union.
    """
    lists = len(offsets) // parts - 1
    bases = np.zeros(parts + 1, np.int64)
    for part in range(parts):
        bases[part + 1] = bases[part] + offsets[part * (lists + 1) + lists]
    united, firsts = np.zeros(lists + 1, np.int64), np.empty(len(rows), np.int64)
    places = np.empty(len(rows), np.int64)
    for number in range(lists):
        total = longest = count = 0
        for part in range(parts):
            length = offsets[part * (lists + 1) + number + 1] - offsets[part * (lists + 1) + number]
            total, longest = total + length, max(longest, length)
        table, keys, own = hash_table(total), np.empty(total), firsts[united[number] :][:total]
        for depth in range(longest):
            for part in range(parts):
                start = offsets[part * (lists + 1) + number]
                if start + depth < offsets[part * (lists + 1) + number + 1]:
                    entry = bases[part] + start + depth
                    slot = places[entry] = slot_of(table, rows[entry])
                    if table[slot, 0] == VACANT:
                        table[slot, 0] = rows[entry]
                        count = offer(keys, own, count, -np.float64(rows[entry]), entry)
        for place in range(count):
            table[places[own[place]], 1] = united[number] + place
        for part in range(parts):
            start, end = offsets[part * (lists + 1) + number :][:2]
            for entry in range(bases[part] + start, bases[part] + end):
                places[entry] = table[places[entry], 1]
        united[number + 1] = united[number] + count
    return united, firsts[: united[-1]], places


@kernel
def below_top(offsets: IntVector, scores: DoubleVector, as_probabilities: bool) -> Floats:
    """Each score less its list's highest; or, for a softmax, less the log of Σ exp of them all."""
    result = np.empty(len(scores))
    for number in range(len(offsets) - 1):
        top, total = -np.inf, 0.0
        for score in scores[offsets[number] : offsets[number + 1]]:
            top = max(top, score)
        if as_probabilities:
            for score in scores[offsets[number] : offsets[number + 1]]:
                total += np.exp(score - top)
            top += np.log(total)
        for entry in range(offsets[number], offsets[number + 1]):
            result[entry] = scores[entry] - top
    return result


@kernel
def row_dots(offsets: IntVector, rows: IntVector, table: FloatMatrix, own: FloatMatrix) -> Floats:
    """Each listed row of the table, times its list's own vector."""
    products = np.empty(len(rows), np.float32)
    for number in range(len(own)):
        for entry in range(offsets[number], offsets[number + 1]):
            products[entry] = dot(table, rows[entry], own, np.int64(number))
    return products
