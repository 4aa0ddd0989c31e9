"""EAGER, compiled: the encoder runs once, then the two decoders search side by side."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from pathlib import Path
from typing import TypeVar

import numpy as np

from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.search import CompiledStream, Scored, Search
from models.algorithms.eager.tree import Tree
from models.core.arrays import Floats, Ints, Mask, best, distinct
from models.data.history import History, padded
from models.nn.runtime import Graph, mapped_arrays
from models.ranking.request import Merge, Stream

STREAMS: tuple[Stream, ...] = ("behavior", "semantic")
_MIN_PROPOSALS = 40  # a product can win the sum without leading either stream
_HIDDEN = np.float32(-1e4)  # added to the attention scores of padding

Part = TypeVar("Part")
Result = TypeVar("Result")
Searches = Mapping[Stream, Search | Scored]


class EagerScorer:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self.config = EagerConfig.load(folder)
        tables = mapped_arrays(folder / "tables.safetensors")
        self._items = tables["items"]
        self._encoder = Graph(folder / "encoder.onnx")
        self.streams: dict[Stream, CompiledStream] = {}
        for name in STREAMS:
            if f"{name}.leaves" in tables:
                tree = Tree(tables[f"{name}.leaves"])
                levels = range(tree.depth if f"{name}.root" in tables else 0)
                self.streams[name] = CompiledStream(
                    tree=tree,
                    decoder=Graph(folder / f"{name}.onnx"),
                    root=tables.get(f"{name}.root"),
                    children=[tables[f"{name}.children.{level}"] for level in levels[:-1]],
                    biases=[tables[f"{name}.biases.{level}"] for level in levels],
                    items=self._items,
                )
        self._helpers = ThreadPoolExecutor(threads - 1, "decoder") if threads > 1 else None

    def read(self, histories: Sequence[History]) -> list["EagerScores"]:
        rows, types, lengths = padded(histories, self.config.history_length)
        items = self._items[rows]
        items[lengths == 0] = 0
        (memories,) = self._encoder(items, types)
        lengths = np.maximum(lengths, 1)
        states = memories[np.arange(len(lengths)), lengths - 1]
        if self.streams["behavior"].root is None:
            searches, helpers = self._scored_whole(states, memories, lengths), None
        else:
            searches, helpers = list(map(self._searches, memories, lengths)), self._helpers
        return [
            EagerScores(by_stream, helpers, partial(self._direct, state))
            for by_stream, state in zip(searches, states, strict=True)
        ]

    def _scored_whole(self, states: Floats, memories: Floats, lengths: Ints) -> list[Searches]:
        is_padding = np.arange(memories.shape[1]) >= lengths[:, None, None, None]
        context = (states[:, None], memories, is_padding * _HIDDEN)
        totals = _side_by_side(lambda s: s.decoder(*context)[0], self.streams, self._helpers)
        return [
            {name: Scored(s.tree, totals[name][:, i].ravel()) for name, s in self.streams.items()}
            for i in range(len(states))
        ]

    def _searches(self, memory: Floats, length: int) -> Searches:
        past_width = 2 * self.config.width * self.config.decoder_layers
        return {
            name: Search(stream, memory[:length], past_width, self.config.beam)
            for name, stream in self.streams.items()
        }

    def _direct(self, state: Floats, rows: Ints) -> Floats:
        scores: Floats = self._items.take(rows, axis=0) @ state
        return scores


class EagerScores:
    """Both streams' reading of a history. `merge` says how `propose` and `score` combine them."""

    def __init__(
        self,
        searches: Searches,
        helpers: ThreadPoolExecutor | None,
        direct: Callable[[Ints], Floats],
    ) -> None:
        self.direct = direct  # the encoder's own scores, without the decoders
        self._searches, self._helpers = searches, helpers
        self.merge: Merge | Stream = "sum"
        self.proposals: dict[Stream, Ints] = {}  # of the latest search

    def search(self, n: int, eligible: Mask) -> Ints:
        """Every row among either stream's best n."""
        self.proposals = _side_by_side(
            lambda search: search.propose(n, eligible), self._searches, self._helpers
        )
        return distinct(*self.proposals.values())

    def propose(self, n: int, eligible: Mask) -> Ints:
        rows = self.search(max(2 * n, _MIN_PROPOSALS) if self.merge == "sum" else n, eligible)
        return rows[best(self.score(rows), n)]

    def by_stream(self, rows: Ints) -> dict[Stream, Floats]:
        return {name: search.score(rows) for name, search in self._searches.items()}

    def score(self, rows: Ints) -> Floats:
        if self.merge in STREAMS:
            return self._searches[self.merge].score(rows)
        merge = np.add if self.merge == "sum" else np.maximum
        merged: Floats = reduce(merge, self.by_stream(rows).values())
        return merged


def _side_by_side(
    work: Callable[[Part], Result], parts: Mapping[Stream, Part], helpers: ThreadPoolExecutor | None
) -> dict[Stream, Result]:
    if helpers is None or len(parts) == 1:
        return {name: work(part) for name, part in parts.items()}
    aside = helpers.submit(work, parts["semantic"])
    behavior = work(parts["behavior"])
    # Under load the helper is busy with another request; doing the work beats waiting for it.
    semantic = work(parts["semantic"]) if aside.cancel() else aside.result()
    return {"behavior": behavior, "semantic": semantic}


def load(folder: Path, threads: int = 1) -> EagerScorer:
    return EagerScorer(folder, threads)
