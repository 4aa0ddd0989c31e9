"""Scoring products by their text, which works for those that no model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from models.arrays import NO_ROWS, Floats, Ints, unit
from models.data.tables import Item
from models.ranking import words
from models.ranking.words import WordIndex
from models.recformer.scorer import RecformerScorer
from models.recformer.text import describe

_LATEST = 10
_RECENCY = 0.6 ** np.arange(_LATEST, dtype=np.float32)
_NO_VECTORS: Floats = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class TextScores:
    """Cosines of every product with one history."""

    meaning: Floats  # by Recformer's vectors
    words: Floats
    newest_words: Floats  # with the newest product alone
    vectors: Floats  # of the history's latest products, newest first

    @property
    def total(self) -> Floats:
        return self.meaning + self.words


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
        rows = np.array([r for r in history[: -4 * _LATEST : -1] if self.words.has(r)][:_LATEST])
        if not len(rows):
            return None
        weights = np.array([_RECENCY[: len(rows)], np.arange(len(rows)) == 0])
        by_words, by_newest = self.words.cosines(rows, weights, size)
        vectors = self.vectors(rows)
        wanted = self.recformer.pool(vectors) if self.recformer else vectors[0]
        return TextScores(self.cosines(wanted, size), by_words, by_newest, vectors)

    def similarity(self, rows: Ints, size: int) -> Floats:
        """How like the given products each product reads, from 0 (unrelated) to 1."""
        (by_words,) = self.words.cosines(rows, np.ones((1, len(rows))), size)
        by_meaning = self.cosines(unit(self.vectors(rows).sum(axis=0)), size)
        likeness: Floats = (by_words + by_meaning) / 2 if self.recformer else by_words
        return likeness

    def vectors(self, rows: Ints) -> Floats:
        """Zeros for a product whose vector has not arrived."""
        found = np.zeros((len(rows), self.live_vectors.shape[1]), np.float32)
        if self.recformer:
            stored = rows < len(self.recformer.item_vectors)
            found[stored] = self.recformer.item_vectors[rows[stored]]
        if len(self.live_rows):
            places = self.live_rows.searchsorted(rows).clip(max=len(self.live_rows) - 1)
            live = self.live_rows[places] == rows
            found[live] = self.live_vectors[places[live]]
        return found

    def cosines(self, vector: Floats, size: int) -> Floats:
        result = np.zeros(size, np.float32)
        if self.recformer:
            result[: len(self.recformer.item_vectors)] = self.recformer.item_vectors @ vector
            within = self.live_rows.searchsorted(size)
            result[self.live_rows[:within]] = self.live_vectors[:within] @ vector
        return result
