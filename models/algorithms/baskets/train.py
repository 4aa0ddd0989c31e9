"""Count the pairs in orders: recent and small orders count most, and bestsellers are damped."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.sparse import csr_array

from models.algorithms.baskets.config import BasketsConfig
from models.algorithms.baskets.scorer import WEIGHTS_FILE
from models.core.arrays import NO_ROWS, Floats, best
from models.data.dataset import TrainingData
from models.data.tables import PURCHASE
from models.nn.run import Run

DAY = 86_400
BLOCK = 512  # products whose pairs are in memory at once


def unsuitable(data: TrainingData, config: BasketsConfig) -> str | None:
    return None if data.log.in_order.any() else "no event has an order id"


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    train(data, BasketsConfig.load(folder), run, folder)


def compile(folder: Path) -> None:
    """The stored pairs are what the scorer reads."""


def train(data: TrainingData, config: BasketsConfig, run: Run, folder: Path) -> None:
    orders, recency = _orders(data, config)
    pair_weights = recency / np.maximum(np.diff(orders.indptr) - 1, 1) ** config.size_damping
    # One more sale each, so that a single lucky order does not make a rare product the best match.
    sales = (orders * orders).T @ recency + 1
    by_seed = csr_array((orders * pair_weights[:, None] * sales**-config.seed_damping).T)
    by_partner = csr_array(orders * sales**-config.popularity_damping)

    partners, strengths = [NO_ROWS], [np.empty(0)]
    for first in range(0, data.size, BLOCK):
        pairs = by_seed[first : first + BLOCK] @ by_partner
        for seed, (start, end) in enumerate(zip(pairs.indptr, pairs.indptr[1:], strict=False)):
            rows, values = pairs.indices[start:end], pairs.data[start:end]
            kept = best(values, config.neighbours, rows != first + seed)
            partners.append(rows[kept])
            strengths.append(values[kept])

    config.save(folder)
    arrays = {
        "starts": np.cumsum([len(rows) for rows in partners]),
        "partners": np.concatenate(partners).astype(np.int32),
        "strengths": np.concatenate(strengths).astype(np.float32),
    }
    save_file(arrays, folder / WEIGHTS_FILE)


def _orders(data: TrainingData, config: BasketsConfig) -> tuple[csr_array, Floats]:
    """Orders by products, and the weight that each order's age leaves it.

    A line holds the square root of its vote, so that a shopper who orders the same two products
    many times in a day adds one pair and one sale of each.
    """
    log = data.log
    lines = np.flatnonzero(log.in_order & (log.types == PURCHASE))
    # Pairs grow with the square of an order's size, which is why a huge one is cut up.
    starts = np.flatnonzero((lines - log.context_ends[lines]) % config.max_order_size == 0)
    orders = csr_array(
        (np.sqrt(log.votes[lines]), log.rows[lines], np.append(starts, len(lines))),
        shape=(len(starts), data.size),
    )
    times = log.times[lines[starts]]
    ages = (times.max(initial=0) - times) / (config.half_life_days * DAY)
    return orders, np.maximum(0.5**ages, config.min_weight)
