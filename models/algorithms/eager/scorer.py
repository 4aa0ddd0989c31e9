"""EAGER, compiled: the encoder runs once, then the two decoders search side by side."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TypeVar

import numpy as np

from models.algorithms.eager.compiled_heads import (
    CompiledNormaliser,
    CompiledPointer,
    Pointed,
    Rescored,
    pooled,
)
from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.model import STREAMS
from models.algorithms.eager.search import CompiledStream, Scored, Search
from models.algorithms.eager.tree import Tree
from models.algorithms.interface import Features, Retrieved
from models.algorithms.states import LOWEST_SCORE, gap_to_top
from models.core.arrays import Floats, Ints, Mask, distinct
from models.core.lists import RowLists
from models.data.history import Histories, padded_groups
from models.nn.runtime import Graph, mapped_arrays

_HIDDEN = np.float32(-1e4)  # added to the attention scores of padding
# The streams that found a product, by a number with one bit for each.
_FOUND_BY = np.array([(), STREAMS[:1], STREAMS[1:], STREAMS], object)

Part = TypeVar("Part")
Result = TypeVar("Result")
Searches = Mapping[str, Search | Scored | Rescored | Pointed]
_Trees = list[dict[str, Search | Scored]]  # for each history


class EagerScorer:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self.config = EagerConfig.load(folder)
        tables = mapped_arrays(folder / "tables.safetensors")
        self._items = tables["items"]
        self._encoder = Graph(folder / "encoder.onnx")
        self.streams: dict[str, CompiledStream] = {}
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
                    items=tables.get(f"{name}.items", self._items),
                )
        self._poolings = {
            name: (tables[f"{name}.recency"], tables[f"{name}.scale"])
            for name in STREAMS
            if f"{name}.scale" in tables
        }
        normaliser, pointer = _under("normaliser.", tables), _under("pointer.", tables)
        self._normaliser = CompiledNormaliser(**normaliser) if normaliser else None
        self._pointer = CompiledPointer(**pointer) if pointer else None
        self._helpers = ThreadPoolExecutor(threads - 1, "decoder") if threads > 1 else None

    def encode(self, histories: Histories, merge: str = "sum") -> "EagerStates":
        is_whole = self.streams["behavior"].root is None
        behavior = np.empty((len(histories), self.config.width), np.float32)
        searches: list[Searches] = [{}] * len(histories)
        for positions, rows, types, counts in padded_groups(histories, self.config.history_length):
            items = self._items[rows]
            items[counts == 0] = 0
            (memories,) = self._encoder(items, types)
            lengths = np.maximum(counts, 1)
            newest = memories[np.arange(len(lengths)), lengths - 1]
            states = self._states(newest, items, rows, counts)
            behavior[positions] = states["behavior"]
            found = (self._scored_whole if is_whole else self._searches)(states, memories, lengths)
            odds = self._pointer.odds(memories, newest, lengths) if self._pointer else None
            totals = self._normaliser(states["behavior"]) if self._normaliser else None
            for i, (position, count) in enumerate(zip(positions, counts.tolist(), strict=True)):
                stream: Search | Scored | Rescored = found[i]["behavior"]
                if totals is not None:
                    stream = Rescored(
                        found[i]["behavior"], self._items, behavior[position], totals[i]
                    )
                pointed = None
                if odds is not None and count:
                    pointed = Pointed(stream, rows[i, :count], odds[i, :count])
                searches[position] = found[i] | {"behavior": pointed or stream}
        return EagerStates(
            searches, behavior, self._items, merge, None if is_whole else self._helpers
        )

    def _states(self, newest: Floats, items: Floats, rows: Ints, counts: Ints) -> dict[str, Floats]:
        """What each stream's decoder starts from."""
        lengths = np.maximum(counts, 1)
        if "behavior" in self._poolings:
            newest = newest + pooled(items, lengths, *self._poolings["behavior"])
        states = dict.fromkeys(self.streams, newest)
        if "semantic" in self._poolings:
            vectors = self.streams["semantic"].items[rows]
            vectors[counts == 0] = 0
            states["semantic"] = pooled(vectors, lengths, *self._poolings["semantic"])
        return states

    def _scored_whole(
        self, states: Mapping[str, Floats], memories: Floats, lengths: Ints
    ) -> _Trees:
        bias = (np.arange(memories.shape[1]) >= lengths[:, None, None, None]) * _HIDDEN

        def decode(name: str) -> Floats:
            return self.streams[name].decoder(states[name][:, None], memories, bias)[0]

        totals = _side_by_side(decode, {name: name for name in self.streams}, self._helpers)
        return [
            {name: Scored(s.tree, totals[name][:, i].ravel()) for name, s in self.streams.items()}
            for i in range(len(lengths))
        ]

    def _searches(self, states: Mapping[str, Floats], memories: Floats, lengths: Ints) -> _Trees:
        sizes = 2 * self.config.width * self.config.decoder_layers, self.config.beam
        return [
            {
                name: Search(stream, states[name][i], memories[i, :length], *sizes)
                for name, stream in self.streams.items()
            }
            for i, length in enumerate(lengths)
        ]


@dataclass(frozen=True)
class EagerStates:
    searches: list[Searches]  # for each history, each stream's tree
    encoder_states: Floats
    items: Floats
    merge: str  # sum, confidence, or a stream's name for that stream alone
    helpers: ThreadPoolExecutor | None

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        """Every row among either stream's best n: one can win the sum without leading either."""
        found = [self._search(*user, n) for user in zip(self.searches, eligible, strict=True)]
        lists = RowLists.of(distinct(*by_stream.values()) for by_stream in found)
        bits = np.zeros(len(lists.rows), np.int64)
        for bit, name in enumerate(found[0]):
            entries, _ = lists.find(RowLists.of(by_stream[name] for by_stream in found))
            bits[entries] |= 1 << bit
        order = lists.order_by(self.score(lists))
        return Retrieved(RowLists(lists.offsets, lists.rows[order]), _FOUND_BY[bits[order]])

    def score(self, candidates: RowLists) -> Floats:
        return self._merged(self._by_stream(candidates))

    def features(self, candidates: RowLists) -> Features:
        streams = self._by_stream(candidates)
        merged = self._merged(streams) / (len(streams) if self.merge == "sum" else 1)
        # The encoder's own scores, without the decoders.
        pairs = zip(candidates, self.encoder_states, strict=True)
        direct = np.concatenate([self.items.take(rows, axis=0) @ state for rows, state in pairs])
        features = {
            "eager.gap_to_top": gap_to_top(candidates, merged),
            "eager.direct": gap_to_top(candidates, direct),
        }
        for name in STREAMS:
            scores = streams[name] if name in streams else np.zeros_like(merged)
            features[f"eager.{name}"] = np.maximum(scores, LOWEST_SCORE)
        return features

    def _search(self, searches: Searches, eligible: Mask, n: int) -> dict[str, Ints]:
        return _side_by_side(lambda search: search.retrieve(n, eligible), searches, self.helpers)

    def _by_stream(self, candidates: RowLists) -> dict[str, Floats]:
        pairs = list(zip(self.searches, candidates, strict=True))
        return {
            name: np.concatenate([searches[name].score(rows) for searches, rows in pairs])
            for name in self.searches[0]
        }

    def _merged(self, streams: Mapping[str, Floats]) -> Floats:
        if self.merge in streams:
            return streams[self.merge]
        merged: Floats = reduce(np.add if self.merge == "sum" else np.maximum, streams.values())
        return merged


def _under(prefix: str, tables: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}


def _side_by_side(
    work: Callable[[Part], Result], parts: Mapping[str, Part], helpers: ThreadPoolExecutor | None
) -> dict[str, Result]:
    if helpers is None or len(parts) == 1:
        return {name: work(part) for name, part in parts.items()}
    aside = helpers.submit(work, parts["semantic"])
    behavior = work(parts["behavior"])
    # Under load the helper is busy with another request; doing the work beats waiting for it.
    semantic = work(parts["semantic"]) if aside.cancel() else aside.result()
    return {"behavior": behavior, "semantic": semantic}


def load(folder: Path, threads: int) -> EagerScorer:
    return EagerScorer(folder, threads)
