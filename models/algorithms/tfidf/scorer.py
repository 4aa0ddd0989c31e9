"""Scoring products by the words that they share with others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from models.algorithms.interface import LARGE_CATALOGUE, Features
from models.algorithms.tfidf.index import TfidfIndex, TfidfQuery
from models.core.arrays import Floats, Ints, Mask
from models.core.lists import RowLists

_RECENCY = 0.6  # what a product of the history weighs, against the one after it


class TfidfStates:
    def __init__(self, index: TfidfIndex, queries: list[TfidfQuery], size: int) -> None:
        self._index, self._queries, self._size = index, queries, size
        # [queries, weightings, size], once a scan has made them: a look-up is then the cheaper way.
        self._scanned: Floats | None = None

    def scan(self) -> Floats:
        if self._scanned is None:
            self._scanned = np.array([self._index.cosines(q, self._size) for q in self._queries])
        return self._scanned[:, 0]

    def shortlist(self, query: int, n: int, eligible: Mask) -> Ints:
        """The index's leaders, and whatever has changed since it was built."""
        index = self._index
        live = index.live_rows[: index.live_rows.searchsorted(len(eligible))]
        leaders = index.sharing_rare_terms(self._queries[query], n, eligible)
        return np.concatenate([leaders, live[eligible[live]]])

    def score(self, candidates: RowLists) -> Floats:
        cosines: Floats = self._cosines(candidates)[0]
        return cosines

    def features(self, candidates: RowLists) -> Features:
        whole_history, newest = self._cosines(candidates)
        return {"text.tfidf_cosine": whole_history, "text.newest_tfidf_cosine": newest}

    def _cosines(self, candidates: RowLists) -> Floats:
        """[weightings, candidates]."""
        if self._scanned is not None:
            return self._scanned[candidates.owners, :, candidates.rows].T
        return np.hstack(list(map(self._index.cosines_of, self._queries, candidates)))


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
        """Two weightings: the history with its newest products counting most; the newest alone."""
        ages = np.arange(latest.lengths.max())
        weights = np.array([_RECENCY**ages, ages == 0], np.float32)
        queries = [self.index.query(rows, weights[:, : len(rows)]) for rows in latest]
        return TfidfStates(self.index, queries, size)

    def encode_products(self, products: RowLists, size: int) -> TfidfStates:
        queries = [self.index.query(rows, np.ones((1, len(rows)))) for rows in products]
        return TfidfStates(self.index, queries, size)

    def with_descriptions(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        return replace(self, index=self.index.with_rows(rows, descriptions))

    def embed(self, descriptions: Sequence[str]) -> Floats:
        return np.empty((len(descriptions), 0), np.float32)

    def with_vectors(self, rows: Ints, vectors: Floats) -> Self:
        return self


def load(folder: Path, threads: int) -> TfidfScorer:
    return TfidfScorer(TfidfIndex.load(folder))
