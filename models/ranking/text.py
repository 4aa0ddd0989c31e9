"""Scoring products by their text, which works for those that no model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from models.algorithms.recformer.neighbours import LARGE
from models.algorithms.recformer.scorer import RecformerScorer
from models.algorithms.recformer.text import describe
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, unit
from models.data.tables import Item
from models.ranking import words
from models.ranking.text_scores import TextScores
from models.ranking.words import WordIndex

_LATEST = 10
# Two word queries: the history with its newest products counting most, and the newest alone.
_WEIGHTS = np.array([0.6 ** np.arange(_LATEST), np.arange(_LATEST) == 0], np.float32)
_CLOSEST = 500  # the longest list that a request may ask for
_NO_VECTORS: Floats = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class TextIndex:
    """Immutable. Products added or re-described since training lie over the bundle's own."""

    words: WordIndex
    recformer: RecformerScorer | None  # without it, words alone
    live_rows: Ints  # sorted
    live_vectors: Floats

    @classmethod
    def load(cls, folder: Path, with_recformer: bool) -> Self | None:
        if not (folder / words.FILE).exists():
            return None
        recformer = RecformerScorer(folder / "recformer") if with_recformer else None
        empty = recformer.item_vectors[:0] if recformer else _NO_VECTORS
        return cls(WordIndex.load(folder), recformer, NO_ROWS, empty)

    def is_large(self, size: int) -> bool:
        """Too large to scan, and with the indexes to do without."""
        return self.recformer.scan is None if self.recformer else size >= LARGE

    def describe(self, variants: Sequence[Item]) -> str:
        """The text that a product's scores depend on."""
        return describe(variants, self.recformer.config.attributes if self.recformer else ())

    def encode(self, descriptions: Sequence[str]) -> Floats:
        """Slow: call it off the request path, and hand the result to `with_vectors`."""
        if self.recformer is None:
            return np.empty((len(descriptions), 0), np.float32)
        return self.recformer.encode(descriptions)

    def with_words(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        return replace(self, words=self.words.with_rows(np.asarray(rows, np.int64), descriptions))

    def with_vectors(self, rows: Ints, vectors: Floats) -> Self:
        rows, kept = np.unique(np.concatenate([rows, self.live_rows]), return_index=True)
        return replace(
            self, live_rows=rows, live_vectors=np.vstack([vectors, self.live_vectors])[kept]
        )

    def without_recformer(self) -> Self:
        return replace(self, recformer=None, live_rows=NO_ROWS, live_vectors=_NO_VECTORS)

    def read(self, history: Ints, size: int) -> TextScores | None:
        """None if nothing in the history (oldest first) has text."""
        latest = history[: -4 * _LATEST : -1].tolist()
        rows = np.array(list(islice(filter(self.words.has, latest), _LATEST)))
        if not len(rows):
            return None
        vectors = self.vectors(rows)
        wanted = self.recformer.pool(vectors) if self.recformer else vectors[0]
        words = self.words.query(rows, _WEIGHTS[:, : len(rows)])
        return TextScores(self, size, wanted, words, vectors)

    def like(self, rows: Ints, size: int) -> TextScores:
        """How like the given products each product reads."""
        vectors, words = self.vectors(rows), self.words.query(rows, np.ones((1, len(rows))))
        return TextScores(self, size, unit(vectors.sum(axis=0)), words, vectors)

    def similarity(self, rows: Ints, eligible: Mask) -> Floats:
        """From 0 (unrelated) to 1. Only the closest eligible products are scored."""
        scores = self.like(rows, len(eligible))
        closest = scores.propose(_CLOSEST, eligible)
        likeness = np.zeros(len(eligible), np.float32)
        likeness[closest] = scores.score(closest) / (2 if self.recformer else 1)
        return likeness

    def vectors(self, rows: Ints) -> Floats:
        """Zeros for a product whose vector has not arrived."""
        stored = self.recformer.item_vectors if self.recformer else np.empty((1, 0), np.float32)
        found: Floats = stored.take(rows, axis=0, mode="clip")
        found[rows >= len(stored)] = 0
        if len(self.live_rows):
            places = self.live_rows.searchsorted(rows).clip(max=len(self.live_rows) - 1)
            live = self.live_rows[places] == rows
            found[live] = self.live_vectors[places[live]]
        return found

    def cosines(self, vectors: Floats, size: int, *, rough: bool = False) -> Floats:
        """[vectors, size], in one pass over the stored vectors."""
        result = np.zeros((len(vectors), size), np.float32)
        if self.recformer:
            stored, scan = self.recformer.item_vectors, self.recformer.scan
            result[:, : len(stored)] = scan(vectors) if rough and scan else vectors @ stored.T
            within = self.live_rows.searchsorted(size)
            result[:, self.live_rows[:within]] = vectors @ self.live_vectors[:within].T
        return result
