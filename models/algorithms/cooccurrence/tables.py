"""Counting the three sparse product-by-product tables.

Kernels count one product's pairs at a time and keep the strongest, so memory holds a few numbers
for each event, however many pairs there are.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from models.algorithms.cooccurrence.config import CooccurrenceConfig
from models.core.arrays import Floats, Ints, spans
from models.core.kernels import (
    FloatMatrixOut,
    FloatVector,
    Int32MatrixOut,
    Int32Vector,
    IntVector,
    for_kernels,
    kernel,
    subroutine,
)
from models.core.sparse import SparseRows
from models.core.subroutines import greatest, key_of, number_of, score_of
from models.data.dataset import EventLog
from models.data.influence import ordinary_limit

_PAIRS_AT_ONCE = 2_000_000
_PRIOR_BUYERS = 5  # they keep one shared buyer of two rare products from looking like a rule

# Given a first row, it fills a block with each row's partners and their counts, then zeros.
_Counter = Callable[[int, Ints, Floats], None]


class _Lists(NamedTuple):
    """List i is `entries[starts[i]:starts[i + 1]]`."""

    starts: IntVector
    entries: Int32Vector


class _Events(NamedTuple):
    users: Int32Vector
    rows: Int32Vector
    steps: Int32Vector
    votes: FloatVector


def count_tables(log: EventLog, size: int, config: CooccurrenceConfig, ordered: bool) -> SparseRows:
    """What follows each product, what precedes it, and what its buyers also chose, stacked."""
    neighbours = config.neighbours

    def blocks() -> Iterator[csr_array]:
        follows = _follows(log, size, config.distance if ordered else 0, neighbours)
        yield follows
        precedes = SparseRows.of_matrix(follows.T.tocsr())
        del follows
        yield from _blocks(partial(_copy_strongest, precedes), size, neighbours)
        del precedes
        yield from _shared_buyers(log, size, config.history_length, neighbours)

    return _stacked(blocks())


def _stacked(blocks: Iterable[csr_array]) -> SparseRows:
    # A bytearray grows in place, where joining the blocks would hold the tables twice.
    lengths, columns, values = [np.zeros(1, np.int64)], bytearray(), bytearray()
    for block in blocks:
        lengths.append(np.diff(block.indptr))
        columns += block.indices.astype(np.int32, copy=False).data
        values += block.data.data
    starts = np.concatenate(lengths).cumsum()
    return SparseRows.of(starts, np.frombuffer(columns, "i4"), np.frombuffer(values, "f4"))


def _follows(log: EventLog, size: int, distance: int, neighbours: int) -> csr_array:
    votes = np.concatenate([part.votes.astype(np.float32) for part in log.parts()])
    users = np.arange(log.user_count, dtype=np.int32).repeat(np.diff(log.starts))
    events = for_kernels(_Events(users, log.rows, log.steps, votes))
    places = for_kernels(_Lists(*_places_of(events.rows, size)))
    weights = np.arange(1, distance + 1) ** -0.5
    follows = _stacked(_blocks(partial(_count_later, events, places, weights), size, neighbours))
    log.release()
    return follows._replace(values=np.log1p(follows.values)).matrix(size)


def _shared_buyers(log: EventLog, size: int, length: int, neighbours: int) -> Iterator[csr_array]:
    """Cosines between products' sets of users."""
    parts = [_chosen(part, size, length) for part in log.parts()]
    breadths = np.concatenate([np.diff(part.starts) for part in parts])
    rows = np.concatenate([part.entries for part in parts])
    del parts
    chosen = for_kernels(_Lists(np.append(0, breadths.cumsum()), rows))
    starts, places = _places_of(rows, size)
    places = np.arange(len(breadths), dtype=np.int32).repeat(breadths)[places]
    buyers = for_kernels(_Lists(starts, places))
    scales = (np.diff(starts) + _PRIOR_BUYERS) ** -0.5
    # A shopper with more products than ordinary ones have spreads an ordinary weight over them.
    weights = np.minimum(ordinary_limit(breadths) / np.maximum(breadths, 1), 1).astype(np.float32)
    yield from _blocks(partial(_count_shared, chosen, buyers, weights, scales), size, neighbours)


def _chosen(log: EventLog, size: int, length: int) -> _Lists:
    """The distinct products of each user's latest events."""
    lengths = np.diff(log.starts).clip(max=length)
    latest = spans(log.starts[1:] - lengths, lengths)
    pairs = (log.users[latest], log.rows[latest])
    chose = csr_array((np.ones(len(latest), bool), pairs), shape=(log.user_count, size))
    return _Lists(chose.indptr, chose.indices.astype(np.int32))


def _blocks(count: _Counter, size: int, neighbours: int) -> Iterator[csr_array]:
    width = max(min(neighbours, size), 1)
    height = max(_PAIRS_AT_ONCE // width, 1)
    for first in range(0, size, height):
        shape = min(height, size - first), width
        partners, counts = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        count(first, partners, counts)
        kept = counts > 0
        starts = np.append(0, kept.sum(axis=1).cumsum())
        block = csr_array((counts[kept], partners[kept], starts), shape=(shape[0], size))
        block.sort_indices()
        yield block


@kernel
def _places_of(rows: Int32Vector, size: int) -> tuple[Ints, Ints]:
    """For each row, the positions that hold it."""
    starts = np.zeros(size + 2, np.int64)
    for row in rows:
        starts[row + 2] += 1
    for row in range(size):
        starts[row + 2] += starts[row + 1]
    places = np.empty(len(rows), np.int32)
    for place in range(len(rows)):
        places[starts[rows[place] + 1]] = place
        starts[rows[place] + 1] += 1
    return starts[:-1], places


@kernel
def _count_later(
    events: _Events,
    places: _Lists,
    weights: FloatVector,
    first: int,
    partners: Int32MatrixOut,
    counts: FloatMatrixOut,
) -> None:
    """`weights` has one for each distance, in events, at which a pair counts."""
    users, rows, steps, votes = events
    sums, met = np.zeros(len(places.starts)), np.empty(len(places.starts), np.int32)
    for row in range(first, first + len(counts)):
        found = 0
        for place in places.entries[places.starts[row] : places.starts[row + 1]]:
            for gap in range(len(weights)):
                near = place + gap + 1
                if near == len(rows) or users[near] != users[place]:
                    break
                other = rows[near]
                if other != row and steps[near] != steps[place]:
                    met[found] = other
                    found += sums[other] == 0
                    # However often a shopper goes between two products, that adds one pair at most.
                    sums[other] += votes[place] * votes[near] * weights[gap]
        _keep_strongest(_taken(sums, met[:found]), partners[row - first], counts[row - first])


@kernel
def _count_shared(
    chosen: _Lists,
    buyers: _Lists,
    weights: FloatVector,
    scales: FloatVector,
    first: int,
    partners: Int32MatrixOut,
    counts: FloatMatrixOut,
) -> None:
    """`weights` has one for each user, and `scales` one for each product."""
    sums, met = np.zeros(len(buyers.starts)), np.empty(len(buyers.starts), np.int32)
    for row in range(first, first + len(counts)):
        found = 0
        for user in buyers.entries[buyers.starts[row] : buyers.starts[row + 1]]:
            for entry in range(chosen.starts[user], chosen.starts[user + 1]):
                other = chosen.entries[entry]
                if other != row:
                    met[found] = other
                    found += sums[other] == 0
                    sums[other] += weights[user]
        for other in met[:found]:
            sums[other] *= scales[row] * scales[other]
        _keep_strongest(_taken(sums, met[:found]), partners[row - first], counts[row - first])


@kernel
def _copy_strongest(
    table: SparseRows, first: int, partners: Int32MatrixOut, counts: FloatMatrixOut
) -> None:
    for row in range(len(counts)):
        start, end = table.starts[first + row], table.starts[first + row + 1]
        keys = np.empty(end - start, np.int64)
        for entry in range(start, end):
            keys[entry - start] = key_of(table.values[entry], table.columns[entry])
        _keep_strongest(keys, partners[row], counts[row])


@subroutine
def _taken(sums: Floats, met: Ints) -> Ints:
    """A key for each row that was `met`, whose sum goes back to zero."""
    keys = np.empty(len(met), np.int64)
    for place, row in enumerate(met):
        keys[place], sums[row] = key_of(sums[row], row), 0
    return keys


@subroutine
def _keep_strongest(keys: Ints, partners: Ints, counts: Floats) -> None:
    for place, key in enumerate(greatest(keys, len(counts)) if len(keys) > len(counts) else keys):
        partners[place], counts[place] = number_of(key), score_of(key)
