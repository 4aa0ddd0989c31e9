"""Counting the three sparse product-by-product tables."""

from collections.abc import Iterable
from typing import cast

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from models.algorithms.cooccurrence.config import CooccurrenceConfig
from models.core.arrays import spans
from models.data.dataset import EventLog
from models.data.influence import ordinary_limit

_ROWS_AT_ONCE = 2000


def count_tables(
    log: EventLog, size: int, config: CooccurrenceConfig, ordered: bool
) -> list[csr_array]:
    """What follows each product, what precedes it, and what its buyers also chose."""
    follows = cast(csr_array, csr_array((size, size), dtype=np.float32))
    for distance in range(1, config.distance + 1 if ordered else 1):
        before, after = log.rows[:-distance], log.rows[distance:]
        paired = (log.users[:-distance] == log.users[distance:]) & (before != after)
        paired &= log.steps[:-distance] != log.steps[distance:]
        # However often a shopper goes between two products, that adds one pair at most.
        votes = log.votes[:-distance][paired] * log.votes[distance:][paired]
        weights = (votes * distance**-0.5).astype(np.float32)
        follows = follows + csr_array(
            (weights, (before[paired], after[paired])), shape=(size, size)
        )
    follows.data = np.log1p(follows.data)
    return [
        _strongest([follows], config.neighbours),
        _strongest([follows.T.tocsr()], config.neighbours),
        _strongest(_shared_buyers(log, size, config.history_length), config.neighbours),
    ]


def _shared_buyers(log: EventLog, size: int, length: int) -> Iterable[csr_array]:
    """Cosines between products' sets of users, a block of rows at a time to bound memory."""
    lengths = np.diff(log.starts).clip(max=length)
    latest = spans(log.starts[1:] - lengths, lengths)
    pairs = (log.users[latest], log.rows[latest])
    chose = csr_array((np.ones(len(latest), np.float32), pairs), shape=(log.user_count, size))
    chose.data[:] = 1
    # The added five keep one shared buyer of two rare products from looking like a rule.
    chose = csr_array(chose @ diags_array((chose.sum(axis=0) + 5) ** -0.5))
    # A shopper with more products than ordinary ones have spreads an ordinary weight over them.
    breadths = np.diff(chose.indptr)
    weights = np.minimum(ordinary_limit(breadths) / np.maximum(breadths, 1), 1).astype(np.float32)
    chosen_by = (diags_array(weights) @ chose).T.tocsr()
    for start in range(0, size, _ROWS_AT_ONCE):
        block = (chosen_by[start : start + _ROWS_AT_ONCE] @ chose).tocoo()
        block.data[block.row + start == block.col] = 0
        yield block.tocsr()


def _strongest(blocks: Iterable[csr_array], count: int) -> csr_array:
    kept = []
    for block in blocks:
        for row in np.flatnonzero(np.diff(block.indptr) > count):
            values = block.data[block.indptr[row] : block.indptr[row + 1]]
            values[np.argpartition(values, -count)[:-count]] = 0
        block.eliminate_zeros()
        kept.append(block)
    strongest: csr_array = vstack(kept, "csr").astype(np.float32)
    return strongest
