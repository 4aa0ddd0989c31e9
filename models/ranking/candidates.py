"""The one list type that passes between the stages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.core.arrays import Floats, Ints, Mask, Objects
from models.core.lists import RowLists


@dataclass(frozen=True, slots=True)
class Candidates:
    """One list of products for each request of a batch, with flat arrays beside the rows."""

    lists: RowLists
    scores: Floats  # a retriever's own, if any; log-probabilities once they are scored
    sources: Objects  # the name of what retrieved each one
    streams: Objects  # the names of that model's streams which found it, or None

    @staticmethod
    def of(lists: RowLists, source: str, streams: Objects | None = None) -> "Candidates":
        count = len(lists.rows)
        streams = np.empty(count, object) if streams is None else streams
        return Candidates(lists, np.zeros(count), np.full(count, source, object), streams)

    @staticmethod
    def joined(parts: Sequence["Candidates"]) -> "Candidates":
        """Each request's lists, one after another."""
        owners = np.concatenate([part.lists.owners for part in parts])
        return _gathered(parts, owners, owners.argsort(kind="stable"))

    @staticmethod
    def pooled(parts: Sequence["Candidates"]) -> "Candidates":
        """The union, sorted by row, with each product's highest score.

        A product's source is the part that ranked it highest.
        """
        keys = np.concatenate([part.lists.keys for part in parts])
        order = np.lexsort((np.concatenate([part.lists.places for part in parts]), keys))
        keys, is_first = keys[order], np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        owners = np.concatenate([part.lists.owners for part in parts])
        pool = _gathered(parts, owners, order[is_first])
        if len(parts) > 1 and (scores := np.concatenate([part.scores for part in parts])).any():
            pool = pool.with_scores(np.maximum.reduceat(scores[order], is_first.nonzero()[0]))
        for part in parts:
            if len(part.streams) and part.streams[0] is not None:
                pool.streams[pool.lists.keys.searchsorted(part.lists.keys)] = part.streams
        return pool

    def select(self, entries: Mask | Ints) -> "Candidates":
        lists = self.lists.select(entries)
        return Candidates(lists, self.scores[entries], self.sources[entries], self.streams[entries])

    def with_scores(self, scores: Floats) -> "Candidates":
        return Candidates(self.lists, scores, self.sources, self.streams)

    def best_first(self) -> "Candidates":
        return self.select(self.lists.order_by(self.scores))

    def take(self, requests: Ints) -> "Candidates":
        entries = self.lists.entries_of(requests)
        lists = self.lists.take(requests)
        return Candidates(lists, self.scores[entries], self.sources[entries], self.streams[entries])

    def spread(self, requests: Ints, count: int) -> "Candidates":
        """Undo `take`: these lists at those places of a larger batch, with empty ones between."""
        lists = RowLists.of_owners(requests[self.lists.owners], self.lists.rows, count)
        return Candidates(lists, self.scores, self.sources, self.streams)


def _gathered(parts: Sequence[Candidates], owners: Ints, entries: Ints) -> Candidates:
    rows = np.concatenate([part.lists.rows for part in parts])
    return Candidates(
        RowLists.of_owners(owners[entries], rows[entries], len(parts[0].lists)),
        np.concatenate([part.scores for part in parts])[entries],
        np.concatenate([part.sources for part in parts])[entries],
        np.concatenate([part.streams for part in parts])[entries],
    )
