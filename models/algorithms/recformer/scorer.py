"""Recformer, compiled: text to item vectors, and histories to vectors in the same space."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from models.algorithms.interface import Features
from models.algorithms.recformer.config import RecformerConfig
from models.algorithms.recformer.model import RECFORMER
from models.algorithms.recformer.neighbours import Neighbours
from models.algorithms.recformer.text import ItemTokenizer, Tokens, by_length, stacked
from models.algorithms.recformer.vectors import ItemVectors
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, unit
from models.core.lists import RowLists
from models.nn.runtime import Graph, mapped_arrays

TOKENIZER = "tokenizer.json"
VECTORS = "vectors.safetensors"
_EMBEDDED_AT_ONCE = 8


@dataclass(frozen=True)
class RecformerStates:
    items: ItemVectors
    size: int
    query_vectors: Floats  # [queries, width]
    product_vectors: list[Floats]  # for each query, those that it was pooled from

    def scan(self) -> Floats:
        return self.items.cosines(self.query_vectors, self.size, rough=True)

    def shortlist(self, query: int, n: int, eligible: Mask) -> Ints:
        index = self.items.search
        if not isinstance(index, Neighbours):
            return NO_ROWS
        return index.nearest(self.query_vectors[query], n, eligible)

    def score(self, candidates: RowLists) -> Floats:
        pairs = zip(candidates, self.query_vectors, strict=True)
        return np.concatenate([self.items.of(rows) @ query for rows, query in pairs])

    def features(self, candidates: RowLists) -> Features:
        values = np.zeros((len(RECFORMER.features), len(candidates.rows)), np.float32)
        for own, rows, query, history in zip(
            candidates.split(values),
            candidates,
            self.query_vectors,
            self.product_vectors,
            strict=True,
        ):
            if count := len(history):
                vectors = self.items.of(rows)
                pairs = history @ vectors.T
                own[:3] = vectors @ query, pairs[0], pairs[min(1, count - 1)]
                own[3:5] = pairs.max(axis=0), pairs.sum(axis=0) / count
                own[5] = (history @ history[0]).sum() / count
        return dict(zip(RECFORMER.features, values, strict=True))


class RecformerScorer:
    def __init__(self, folder: Path) -> None:
        self.config = RecformerConfig.load(folder)
        assert self.config.shape is not None
        self.attributes, self.vector_width = self.config.attributes, self.config.width
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenize = ItemTokenizer(tokenizer, self.config, self.config.shape.positions)
        stored = mapped_arrays(folder / VECTORS)
        self.items = ItemVectors.load(stored["items"], folder)
        self._recency, self._turn = stored["recency"], stored["turn"]
        self._trunk, self._item_head, self._history_head = (
            Graph(folder / f"{name}.onnx") for name in ("trunk", "items", "history")
        )

    def is_large(self, size: int) -> bool:
        return isinstance(self.items.search, Neighbours)

    def has_text(self, rows: Ints) -> Mask:
        return np.asarray(self.items.of(rows).any(axis=1))

    def encode(self, latest: RowLists, size: int) -> RecformerStates:
        """Pools stored vectors, so that a request encodes no text."""
        vectors = [self.items.of(rows) for rows in latest]
        return RecformerStates(self.items, size, np.array(list(map(self.pool, vectors))), vectors)

    def encode_products(self, products: RowLists, size: int) -> RecformerStates:
        vectors = [self.items.of(rows) for rows in products]
        queries = unit(np.array([own.sum(axis=0) for own in vectors]))
        return RecformerStates(self.items, size, queries, vectors)

    def score_descriptions(self, histories: Sequence[Sequence[str]], size: int) -> Floats:
        return np.vstack([self.items.cosines(self.full_pass(h)[None], size) for h in histories])

    def with_descriptions(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        return self

    def embed(self, descriptions: Sequence[str]) -> Floats:
        """No text gives a zero vector."""
        tokens = [self.tokenize(text) for text in descriptions]
        vectors = np.empty((len(tokens), self.config.width), np.float32)
        for part in by_length([len(t.ids) for t in tokens], _EMBEDDED_AT_ONCE):
            vectors[part] = self._run(self._item_head, [tokens[i] for i in part])
        vectors[[not text for text in descriptions]] = 0
        return vectors

    def with_vectors(self, rows: Ints, vectors: Floats) -> Self:
        changed = copy.copy(self)
        changed.items = self.items.with_rows(rows, vectors)
        return changed

    def full_pass(self, descriptions: Sequence[str]) -> Floats:
        """A history's vector from the tokens of its items, newest first."""
        latest = descriptions[: self.config.history_items] or [""]
        return self._run(self._history_head, [self.tokenize(text) for text in latest])

    def pool(self, vectors: Floats) -> Floats:
        """A history's vector from its items' stored vectors, newest first."""
        latest = vectors[: self.config.pooled_items]
        pooled = self._recency[: len(latest)] @ latest
        return unit(pooled + pooled @ self._turn)

    def _run(self, head: Graph, tokens: Sequence[Tokens]) -> Floats:
        types = stacked([t.types for t in tokens])
        states, words = self._trunk(stacked([t.ids for t in tokens]), types)
        return head(states, types, words)[0]


def load(folder: Path, threads: int) -> RecformerScorer:
    return RecformerScorer(folder)
