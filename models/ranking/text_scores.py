"""One request's text scores, worked out for as few products as the request needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from models.core.arrays import NO_ROWS, Floats, Ints, Mask, best, distinct
from models.ranking.words import WordQuery

if TYPE_CHECKING:
    from models.ranking.text import TextIndex

_FEW_SHARE, _MOST_FEW = 32, 2000  # up to 1/32 of the products are scored one by one


class TextScores:
    """A score is a cosine by Recformer's vectors plus a cosine by words."""

    def __init__(
        self, index: "TextIndex", size: int, wanted: Floats, words: WordQuery, vectors: Floats
    ) -> None:
        self.vectors = vectors  # of the history's latest products, newest first
        self._index, self._size, self._wanted, self._words = index, size, wanted, words
        self._scan: tuple[Floats, Floats] | None = None  # by words, and the rough totals

    def propose(self, n: int, eligible: Mask) -> Ints:
        """Exact when few products are eligible; else by the eight-bit scan, or the indexes."""
        if self._scan is None:
            count = np.count_nonzero(eligible)
            if count <= min(self._size // _FEW_SHARE, _MOST_FEW):
                return self._best_of(eligible.nonzero()[0], n)
            if self._index.is_large(self._size):
                rows = self._shortlist(2 * n, eligible)
                return self._best_of(rows if len(rows) >= n else eligible.nonzero()[0], n)
            scan_together([self])
            return self._best_of(self.propose(2 * n, eligible), n)
        return best(self._scan[1][: len(eligible)], n, eligible)

    def score(self, rows: Ints) -> Floats:
        meaning, words = self.parts(rows)
        total: Floats = meaning + words[0]
        return total

    def parts(self, rows: Ints) -> tuple[Floats, Floats]:
        """The cosines by meaning, [rows], and by each word query, [queries, rows]."""
        meaning = self._index.vectors(rows) @ self._wanted
        if self._scan is not None:
            return meaning, self._scan[0].take(rows, axis=1)
        return meaning, self._index.words.cosines_of(self._words, rows)

    def _best_of(self, rows: Ints, n: int) -> Ints:
        return rows[best(self.score(rows), n)] if len(rows) else NO_ROWS

    def _shortlist(self, n: int, eligible: Mask) -> Ints:
        """The indexes' leaders, and what has changed since they were built."""
        index = self._index
        live = index.words.live_rows[: index.words.live_rows.searchsorted(len(eligible))]
        parts = [index.words.sharing_rare_terms(self._words, n, eligible), live[eligible[live]]]
        if index.recformer and index.recformer.neighbours:
            parts.append(index.recformer.neighbours.nearest(self._wanted, n, eligible))
        return distinct(*parts)


def scan_together(readings: Sequence[TextScores]) -> None:
    """Score every product of a small catalogue, reading its vectors once for all the requests."""
    if not readings or readings[0]._index.is_large(size := readings[0]._size):
        return
    index = readings[0]._index
    meanings = index.cosines(np.array([reading._wanted for reading in readings]), size, rough=True)
    for reading, meaning in zip(readings, meanings, strict=True):
        words = index.words.cosines(reading._words, size)
        reading._scan = (words, meaning + words[0])
