"""Scores every product as an addition to a cart."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from models.algorithms.baskets.config import BasketsConfig
from models.core.arrays import Floats, Ints, spans

WEIGHTS_FILE = "pairs.safetensors"


class BasketScorer:
    def __init__(self, folder: Path) -> None:
        BasketsConfig.load(folder)  # refuses a newer format
        arrays = load_file(folder / WEIGHTS_FILE)
        self._starts = arrays["starts"]
        self._partners = arrays["partners"]
        self._strengths = arrays["strengths"]

    def score(self, cart: Ints, size: int) -> Floats:
        """`size` scores, zero for what was never bought with the cart. New rows add nothing."""
        cart = cart[cart < len(self._starts) - 1]
        pairs = spans(self._starts[cart], self._starts[cart + 1] - self._starts[cart])
        scores = np.bincount(self._partners[pairs], self._strengths[pairs], minlength=size)
        return scores.astype(np.float32)
