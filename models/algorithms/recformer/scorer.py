"""Recformer, compiled: text to item vectors, and histories to vectors in the same space."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from models.algorithms.recformer import neighbours
from models.algorithms.recformer.config import RecformerConfig
from models.algorithms.recformer.scan import Scan
from models.algorithms.recformer.text import ItemTokenizer, Tokens, by_length, stacked
from models.core.arrays import Floats, unit
from models.nn.runtime import Graph, mapped_arrays

TOKENIZER = "tokenizer.json"
VECTORS = "vectors.safetensors"


class RecformerScorer:
    def __init__(self, folder: Path) -> None:
        self.config = RecformerConfig.load(folder)
        assert self.config.shape is not None
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenize = ItemTokenizer(tokenizer, self.config, self.config.shape.positions)
        stored = mapped_arrays(folder / VECTORS)
        self.item_vectors: Floats = stored["items"]
        self._recency, self._turn = stored["recency"], stored["turn"]
        is_large = (folder / neighbours.FILE).exists()
        self.neighbours = neighbours.Neighbours(folder) if is_large else None
        self.scan = None if is_large else Scan(folder)
        self._trunk, self._items, self._history = (
            Graph(folder / f"{name}.onnx") for name in ("trunk", "items", "history")
        )

    def encode(self, descriptions: Sequence[str]) -> Floats:
        """Item vectors, for products that the bundle lacks. No text gives a zero vector."""
        tokens = [self.tokenize(text) for text in descriptions]
        vectors = np.empty((len(tokens), self.config.width), np.float32)
        for part in by_length([len(t.ids) for t in tokens], 8):
            vectors[part] = self._run(self._items, [tokens[i] for i in part])
        vectors[[not text for text in descriptions]] = 0
        return vectors

    def full_pass(self, descriptions: Sequence[str]) -> Floats:
        """A history's vector from the tokens of its items, newest first."""
        latest = descriptions[: self.config.history_items]
        return self._run(self._history, [self.tokenize(text) for text in latest])

    def pool(self, vectors: Floats) -> Floats:
        """A history's vector from its items' stored vectors, newest first."""
        latest = vectors[: self.config.pooled_items]
        pooled = self._recency[: len(latest)] @ latest
        return unit(pooled + pooled @ self._turn)

    def _run(self, head: Graph, tokens: Sequence[Tokens]) -> Floats:
        types = stacked([t.types for t in tokens])
        states, words = self._trunk(stacked([t.ids for t in tokens]), types)
        return head(states, types, words)[0]
