"""Scores every product as an addition to a cart."""

from pathlib import Path

import numpy as np

from models.algorithms.baskets.config import BasketsConfig
from models.core.arrays import Floats, spans
from models.core.lists import RowLists
from models.nn.runtime import mapped_arrays

WEIGHTS_FILE = "pairs.safetensors"


class BasketScorer:
    def __init__(self, folder: Path) -> None:
        BasketsConfig.load(folder)  # refuses a newer format
        arrays = mapped_arrays(folder / WEIGHTS_FILE)
        self._starts = arrays["starts"]
        self._partners = arrays["partners"]
        self._strengths = arrays["strengths"]

    def related(self, products: RowLists, size: int) -> Floats:
        """Zero for what was never bought with a cart. Products added since training add nothing."""
        carts = products.select(products.rows < len(self._starts) - 1)
        starts = self._starts[carts.rows]
        lengths = self._starts[carts.rows + 1] - starts
        pairs = spans(starts, lengths)
        cells = (carts.owners * size).repeat(lengths) + self._partners[pairs]
        scores = np.bincount(cells, self._strengths[pairs], len(carts) * size)
        return scores.astype(np.float32).reshape(len(carts), size)


def load(folder: Path, threads: int) -> BasketScorer:
    return BasketScorer(folder)
