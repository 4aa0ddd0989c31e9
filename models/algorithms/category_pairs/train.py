"""Counting how much more often than by chance two categories share an order."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.sparse import csr_array, diags_array

from models.algorithms.category_pairs.scorer import FILE
from models.core.arrays import NO_ROWS, Ints, best
from models.core.config import ModelConfig
from models.data import columns
from models.data.dataset import TrainingData
from models.data.tables import PURCHASE
from models.nn.run import Run

_PARTNERS = 20  # kept for each category
_PRIOR = 5  # shoppers' worth of no connection, so that one odd order makes no rule


def unsuitable(data: TrainingData, config: ModelConfig) -> str | None:
    if not data.log.in_order.any():
        return "no event has an order id"
    return (
        None
        if len(set(_categories(data).tolist()) - {columns.MISSING}) > 1
        else "the items have fewer than two categories"
    )


def train(data: TrainingData, config: ModelConfig, run: Run, folder: Path) -> None:
    config.save(folder)
    refit(data, run, folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    log, categories = data.log, _categories(data)
    keys = np.unique(categories[categories != columns.MISSING])
    lines = (
        log.in_order & (log.types == PURCHASE) & (categories[log.rows] != columns.MISSING)
    ).nonzero()[0]
    _, firsts, order_of = np.unique(log.steps[lines], return_index=True, return_inverse=True)
    cells = order_of, keys.searchsorted(categories[log.rows[lines]])
    orders = csr_array((np.ones(len(lines)), cells), shape=(len(firsts), len(keys)))
    orders.data[:] = 1

    # Each shopper's orders weigh one in all. A large order holds a bit of everything, so it is
    # compared with what orders of its size hold by chance.
    buyers = log.users[lines[firsts]]
    weights, others = 1 / np.bincount(buyers)[buyers], np.diff(orders.indptr) - 1
    together = csr_array(orders.T @ diags_array(weights) @ orders)
    exposure = orders.T @ (weights * others)
    partners, strengths = [NO_ROWS], [np.empty(0)]
    for category in range(len(keys)):
        part = slice(*together.indptr[category : category + 2])
        found, counts = together.indices[part], together.data[part]
        by_chance = exposure[category] * exposure[found] / max(exposure.sum(), 1e-9)
        excess = (counts - by_chance) / np.sqrt(by_chance + _PRIOR)
        kept = best(excess, _PARTNERS, (excess > 0) & (found != category))
        partners.append(found[kept])
        strengths.append(excess[kept])
    arrays = {
        "keys": keys,
        "starts": np.cumsum([len(found) for found in partners]),
        "partners": np.concatenate(partners),
        "strengths": np.concatenate(strengths).astype(np.float32),
    }
    save_file(arrays, folder / FILE)


def compile(folder: Path) -> None:
    """The stored pairs are what the scorer reads."""


def _categories(data: TrainingData) -> Ints:
    products = data.products[: data.size]
    keys = [columns.CATEGORY.value_of(v[0]) if v else columns.MISSING for v in products]
    return np.array(keys, np.int64)
