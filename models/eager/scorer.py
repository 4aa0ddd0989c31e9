"""EAGER, compiled: the encoder runs once, then the two decoders search side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors.numpy import load_file

from models.arrays import Floats, Ints, Mask, best
from models.eager.config import EagerConfig
from models.eager.search import CompiledStream, Search
from models.eager.tree import Tree
from models.ranking.query import Merge, Stream
from models.runtime import Graph
from models.scoring import History, padded

STREAMS: tuple[Stream, ...] = ("behavior", "semantic")
_MIN_PROPOSALS = 40  # a product can win the sum without leading either stream

Result = TypeVar("Result")


class EagerScorer:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self.config = EagerConfig.load(folder)
        tables = load_file(folder / "tables.safetensors")
        self._items = tables["items"]
        self._encoder = Graph(folder / "encoder.onnx")
        self.streams: dict[Stream, CompiledStream] = {}
        for name in STREAMS:
            if f"{name}.leaves" in tables:
                tree = Tree(tables[f"{name}.leaves"])
                self.streams[name] = CompiledStream(
                    tree=tree,
                    decoder=Graph(folder / f"{name}.onnx"),
                    root=tables[f"{name}.root"],
                    children=[tables[f"{name}.children.{level}"] for level in range(tree.depth)],
                    biases=[tables[f"{name}.biases.{level}"] for level in range(tree.depth)],
                )
        self._helpers = ThreadPoolExecutor(threads - 1, "decoder") if threads > 1 else None

    def read(self, histories: Sequence[History]) -> list["EagerScores"]:
        rows, types, lengths = padded(histories, self.config.history_length)
        items = self._items[rows]
        items[lengths == 0] = 0
        (memories,) = self._encoder(items, types)
        past_width = 2 * self.config.width * self.config.decoder_layers
        return [
            EagerScores(
                {
                    name: Search(stream, memory[: max(length, 1)], past_width, self.config.beam)
                    for name, stream in self.streams.items()
                },
                self._helpers,
                partial(self._direct, memory[max(length, 1) - 1]),
            )
            for memory, length in zip(memories, lengths, strict=True)
        ]

    def _direct(self, state: Floats, rows: Ints) -> Floats:
        scores: Floats = self._items[rows] @ state
        return scores


class EagerScores:
    """Both streams' reading of a history. `merge` says how `propose` and `score` combine them."""

    def __init__(
        self,
        searches: dict[Stream, Search],
        helpers: ThreadPoolExecutor | None,
        direct: Callable[[Ints], Floats],
    ) -> None:
        self.direct = direct  # the encoder's own scores, without the decoders
        self._searches, self._helpers = searches, helpers
        self.merge: Merge | Stream = "sum"
        self.proposals: dict[Stream, Ints] = {}  # of the latest search

    def search(self, n: int, eligible: Mask) -> Ints:
        """Every row among either stream's best n."""
        self.proposals = self._each_stream(lambda search: search.propose(n, eligible))
        return np.unique(np.concatenate(list(self.proposals.values())))

    def propose(self, n: int, eligible: Mask) -> Ints:
        rows = self.search(max(2 * n, _MIN_PROPOSALS) if self.merge == "sum" else n, eligible)
        return rows[best(self.score(rows), n)]

    def by_stream(self, rows: Ints) -> dict[Stream, Floats]:
        return {name: search.score(rows) for name, search in self._searches.items()}

    def score(self, rows: Ints) -> Floats:
        if self.merge in STREAMS:
            return self._searches[self.merge].score(rows)
        totals = np.array(list(self.by_stream(rows).values()))
        merged: Floats = totals.sum(axis=0) if self.merge == "sum" else totals.max(axis=0)
        return merged

    def _each_stream(self, work: Callable[[Search], Result]) -> dict[Stream, Result]:
        jobs = {name: partial(work, search) for name, search in self._searches.items()}
        if self._helpers is None or len(jobs) == 1:
            return {name: job() for name, job in jobs.items()}
        aside = self._helpers.submit(jobs["semantic"])
        behavior = jobs["behavior"]()
        # Under load the helper is busy with another request; doing the work beats waiting for it.
        semantic = jobs["semantic"]() if aside.cancel() else aside.result()
        return {"behavior": behavior, "semantic": semantic}


def load(folder: Path, threads: int = 1) -> EagerScorer:
    return EagerScorer(folder, threads)
