"""Looking up the categories that go with a product's. They are known by their names' keys."""

from pathlib import Path

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.config import ModelConfig
from models.core.lists import RowLists
from models.nn.runtime import mapped_arrays

FILE = "pairs.safetensors"


class CategoryPairs:
    def __init__(self, folder: Path) -> None:
        ModelConfig.load(folder)  # refuses a newer format
        stored = mapped_arrays(folder / FILE)
        self._keys, self._strengths = stored["keys"], stored["strengths"]  # the keys are sorted
        self._partners = RowLists(stored["starts"], stored["partners"])
        self._numbered: tuple[Ints | None, Ints] = (None, self._keys)

    def related(self, seeds: RowLists, categories: Ints) -> Floats:
        """[lists, products], given the key of every product's category."""
        numbers, count = self._numbers(categories), len(self._keys)
        known = seeds.select(numbers[seeds.rows] < count)
        own = numbers[known.rows]
        pairs = self._partners.entries_of(own)
        cells = (known.owners * (count + 1)).repeat(self._partners.lengths[own])
        by_category = np.bincount(
            cells + self._partners.rows[pairs], self._strengths[pairs], len(seeds) * (count + 1)
        )
        return by_category.astype(np.float32).reshape(len(seeds), -1).take(numbers, axis=1)

    def _numbers(self, categories: Ints) -> Ints:
        """Each product's place among the keys; one past them for a category that is not there."""
        numbered_for, numbers = self._numbered
        if numbered_for is not categories:
            numbers = self._keys.searchsorted(categories)
            numbers[self._keys.take(numbers, mode="clip") != categories] = len(self._keys)
            self._numbered = (categories, numbers)
        return numbers


def load(folder: Path, threads: int) -> CategoryPairs:
    return CategoryPairs(folder)
