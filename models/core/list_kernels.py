"""The loops behind `RowLists`. Each takes a batch of lists as offsets, with flat arrays beside."""

import numpy as np

from models.core.arrays import Floats, Ints, Mask
from models.core.kernels import (
    DoubleVector,
    FloatMatrix,
    FloatVector,
    IntVector,
    MaskMatrix,
    MaskVector,
    kernel,
)
from models.core.subroutines import (
    VACANT,
    descending,
    dot,
    greatest,
    hash_table,
    key_of,
    number_of,
    prefetch_row,
    score_of,
    slot_of,
)

_BLOCK = 4096
_NEVER = -(2**63)  # the key of a row that is not allowed, before its number is added


@kernel
def sorted_entries(offsets: IntVector, scores: DoubleVector) -> Ints:
    """Each list's entries, best first. Ties keep their order."""
    order = np.arange(len(scores))
    for number in range(len(offsets) - 1):
        start, own = offsets[number], scores[offsets[number] : offsets[number + 1]]
        for entry in range(len(own)):
            place, score = 0, own[entry]
            for other in range(len(own)):
                place += (own[other] > score) | ((own[other] == score) & (other < entry))
            order[start + place] = start + entry
    return order


@kernel
def top_rows(
    offsets: IntVector, rows: IntVector, scores: FloatVector, n: int
) -> tuple[Ints, Ints, Floats]:
    """The offsets, rows and scores of each list's n best. Its rows must be distinct."""
    ends, keys = np.zeros(len(offsets), np.int64), np.empty(len(rows), np.int64)
    for entry in range(len(rows)):
        keys[entry] = key_of(scores[entry], rows[entry])
    found, values, used = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32), 0
    for number in range(len(offsets) - 1):
        for key in greatest(keys[offsets[number] : offsets[number + 1]], n):
            found[used], values[used] = number_of(key), score_of(key)
            used += 1
        ends[number + 1] = used
    return ends, found[:used], values[:used]


@kernel
def top_allowed_rows(
    offsets: IntVector, rows: IntVector, scores: FloatVector, allowed: MaskMatrix, n: int
) -> tuple[Ints, Ints]:
    ends, found, used = np.zeros(len(offsets), np.int64), np.empty(len(rows), np.int64), 0
    keys = np.empty(len(rows), np.int64)
    for number in range(len(offsets) - 1):
        count = 0
        for entry in range(offsets[number], offsets[number + 1]):
            keys[count] = key_of(scores[entry], rows[entry])
            count += rows[entry] < allowed.shape[1] and allowed[number, rows[entry]]
        for key in greatest(keys[:count], n):
            found[used] = number_of(key)
            used += 1
        ends[number + 1] = used
    return ends, found[:used]


@kernel
def joined_rows(
    offsets: IntVector, rows: IntVector, later_offsets: IntVector, later: IntVector
) -> Ints:
    joined = np.empty(len(rows) + len(later), np.int64)
    for number in range(len(offsets) - 1):
        for entry in range(offsets[number], offsets[number + 1]):
            joined[entry + later_offsets[number]] = rows[entry]
        for entry in range(later_offsets[number], later_offsets[number + 1]):
            joined[entry + offsets[number + 1]] = later[entry]
    return joined


@kernel
def best_rows(scores: FloatMatrix, allowed: MaskMatrix, n: int) -> tuple[Ints, Ints]:
    """The offsets and columns of each row's n best allowed scores. `allowed` may be narrower."""
    offsets, rows = np.zeros(len(scores) + 1, np.int64), np.empty(len(scores) * n, np.int64)
    keys, used = np.empty(min(scores.shape[1], allowed.shape[1]), np.int64), 0
    for number in range(len(scores)):
        for row in range(len(keys)):
            key = key_of(scores[number, row], row)
            keys[row] = key if allowed[number, row] else _NEVER | (key & (2**32 - 1))
        for key in greatest(keys, n):
            rows[used] = number_of(key)
            used += allowed[number, rows[used]]
        offsets[number + 1] = used
    return offsets, rows[:used]


@kernel
def first_rows(ranked: IntVector, allowed: MaskMatrix, n: int) -> tuple[Ints, Ints]:
    """For each mask, the offsets and rows of the first n that it allows."""
    offsets, used = np.zeros(len(allowed) + 1, np.int64), 0
    rows = np.empty(len(allowed) * n, np.int64)
    for number in range(len(allowed)):
        for row in ranked:
            if used == offsets[number] + n:
                break
            if allowed[number, row]:
                rows[used] = row
                used += 1
        offsets[number + 1] = used
    return offsets, rows[:used]


@kernel
def counts_up_to(allowed: MaskMatrix, limit: int) -> Ints:
    """How many rows each mask allows, reading no further than it must to reach the limit."""
    counts = np.zeros(len(allowed), np.int64)
    for number in range(len(allowed)):
        count = start = 0
        while count < limit and start < allowed.shape[1]:
            block = allowed[number, start : start + _BLOCK]
            for row in range(len(block)):
                count += block[row]
            start += _BLOCK
        counts[number] = min(count, limit)
    return counts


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
def any_marked(offsets: IntVector, marks: MaskVector) -> Mask:
    found = np.zeros(len(offsets) - 1, np.bool_)
    for number in range(len(found)):
        for is_marked in marks[offsets[number] : offsets[number + 1]]:
            found[number] |= is_marked
    return found


@kernel
def first_entries(offsets: IntVector, counts: IntVector) -> tuple[Ints, Ints]:
    ends, entries, used = np.zeros(len(offsets), np.int64), np.empty(offsets[-1], np.int64), 0
    for number, count in enumerate(counts):
        for entry in range(offsets[number], min(offsets[number] + count, offsets[number + 1])):
            entries[used] = entry
            used += 1
        ends[number + 1] = used
    return ends, entries[:used]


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
            table[slot, 1] = entry  # in a vacant slot, nothing reads it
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
        table, keys = hash_table(2 * total), np.empty(total, np.int64)
        for depth in range(longest):
            for part in range(parts):
                start = offsets[part * (lists + 1) + number]
                if start + depth < offsets[part * (lists + 1) + number + 1]:
                    entry = bases[part] + start + depth
                    slot = places[entry] = slot_of(table, rows[entry])
                    keys[count] = -(rows[entry] << 32 | entry)
                    count += table[slot, 0] == VACANT
                    table[slot, 0] = rows[entry]
        for place, key in enumerate(descending(keys[:count]), united[number]):
            firsts[place] = -key & (2**32 - 1)
            table[places[firsts[place]], 1] = place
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
            prefetch_row(table, rows, entry)
            products[entry] = dot(table, rows[entry], own, number)
    return products


@kernel
def weighted_sums(offsets: IntVector, vectors: FloatMatrix, weights: FloatVector) -> Floats:
    sums = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    for number in range(len(sums)):
        for entry in range(offsets[number], offsets[number + 1]):
            for column in range(sums.shape[1]):
                sums[number, column] += weights[entry] * vectors[entry, column]
    return sums
