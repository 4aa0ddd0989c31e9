"""Scoring products by the words that they share with others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from models.algorithms.interface import LARGE_CATALOGUE, Features
from models.algorithms.tfidf.index import TfidfIndex
from models.core.arrays import Floats, Ints, Mask
from models.core.lists import RowLists
from models.core.sparse import SparseVectors

_RECENCY = 0.6  # what a product of the history weighs, against the one after it
# Two queries: the history with its newest products counting most, and the newest alone.
_BY_AGE = np.array([(_RECENCY**age, age == 0) for age in range(50)], np.float32)


@dataclass(frozen=True)
class TfidfStates:
    index: TfidfIndex
    queries: SparseVectors

    def add_scan(self, totals: Floats) -> None:
        self.index.add_cosines(self.queries, totals)

    def shortlist(self, n: int, eligible: Mask) -> RowLists:
        """The index's leaders, and the best of whatever has changed since it was built."""
        leaders = self.index.sharing_rare_terms(self.queries, n, eligible)
        if not len(self.index.live_rows):
            return leaders
        live = RowLists.of([self.index.live_rows] * len(eligible))
        live = live.select(live.among(eligible))
        return RowLists.union([leaders, live.top(self.score(live), n)[0]])[0]

    def score(self, candidates: RowLists) -> Floats:
        return self.index.cosines_of(self.queries, candidates)[:, 0]

    def features(self, candidates: RowLists) -> Features:
        whole_history, newest = self.index.cosines_of(self.queries, candidates).T
        return {"text.tfidf_cosine": whole_history, "text.newest_tfidf_cosine": newest}


@dataclass(frozen=True)
class TfidfScorer:
    index: TfidfIndex
    attributes: Sequence[str] = ()
    vector_width: int = 0

    def is_large(self, size: int) -> bool:
        return size >= LARGE_CATALOGUE

    def has_text(self, rows: Ints) -> Mask:
        return self.index.has_terms(rows)

    def encode(self, latest: RowLists, size: int) -> TfidfStates:
        weights = _BY_AGE.take(latest.places, axis=0, mode="clip")
        return TfidfStates(self.index, self.index.queries(latest, weights))

    def encode_products(self, products: RowLists, size: int) -> TfidfStates:
        weights = np.ones((len(products.rows), 1))
        return TfidfStates(self.index, self.index.queries(products, weights))

    def with_descriptions(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        return replace(self, index=self.index.with_rows(rows, descriptions))

    def embed(self, descriptions: Sequence[str]) -> Floats:
        return np.empty((len(descriptions), 0), np.float32)

    def with_vectors(self, rows: Ints, vectors: Floats) -> Self:
        return self


def load(folder: Path, threads: int) -> TfidfScorer:
    return TfidfScorer(TfidfIndex.load(folder))
