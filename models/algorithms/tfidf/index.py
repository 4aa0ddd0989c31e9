"""Products' TF-IDF vectors, and their cosines with a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import save_file

from models.algorithms.tfidf.terms import TERMS, terms_of
from models.core.arrays import NO_ROWS, Floats, Ints, Mask
from models.core.kernels import FloatMatrixOut, IntVector, kernel
from models.core.lists import RowLists
from models.core.sparse import SparseRows, SparseVectors
from models.nn.runtime import mapped_arrays

FILE = "words.safetensors"
POSTINGS = "postings.safetensors"  # derived, and only for a large catalogue
_SHORTLIST_POSTINGS = 4000
# A scan skips a term that this many products have. It weighs little, and is most of the work.
_COMMON_POSTINGS, _COMMON_SHARE = 1000, 0.08
_LONE_TERM_WEIGHT = 0.3  # a term that no other product has would only dilute the rest


@dataclass(frozen=True)
class _Table:
    vectors: SparseRows  # products by terms
    stored_postings: SparseRows | None = None

    @cached_property
    def postings(self) -> SparseRows:
        if self.stored_postings is not None:
            return self.stored_postings
        return SparseRows.of_matrix(self.vectors.matrix(TERMS).T.tocsr())


@dataclass(frozen=True)
class TfidfIndex:
    """The bundle's products, under a small table of those added or changed since."""

    idf: Floats
    stored: _Table
    live: _Table
    live_rows: Ints  # sorted

    @classmethod
    def of_descriptions(cls, descriptions: Sequence[str]) -> Self:
        terms = [terms_of(text) for text in descriptions]
        document_counts = np.bincount(np.concatenate([NO_ROWS, *terms]), minlength=TERMS)
        idf = np.log((len(terms) + 1) / document_counts.clip(1)).astype(np.float32)
        idf[document_counts <= 1] *= _LONE_TERM_WEIGHT
        return cls(idf, _Table(_vectors(terms, idf)), _Table(_vectors([], idf)), NO_ROWS)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = mapped_arrays(folder / FILE)
        vectors = SparseRows.of(stored["indptr"], stored["indices"], stored["data"])
        path = folder / POSTINGS
        table = _Table(vectors, SparseRows.of(**mapped_arrays(path)) if path.exists() else None)
        return cls(stored["rarity"], table, _Table(_vectors([], stored["rarity"])), NO_ROWS)

    def save(self, folder: Path) -> None:
        starts, columns, values = self.stored.vectors
        parts = {"data": values, "indices": columns, "indptr": starts, "rarity": self.idf}
        save_file(parts, folder / FILE)
        (folder / POSTINGS).unlink(missing_ok=True)

    def save_postings(self, folder: Path) -> None:
        """Workers then share them, where each would otherwise work out a copy of its own."""
        save_file(_Table(self.stored.vectors).postings._asdict(), folder / POSTINGS)

    @property
    def stored_size(self) -> int:
        return len(self.stored.vectors.starts) - 1

    def with_rows(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        fresh = _vectors([terms_of(text) for text in descriptions], self.idf)
        rows, kept = np.unique(np.concatenate([rows, self.live_rows]), return_index=True)
        live = _Table(fresh.followed_by(self.live.vectors).take(kept))
        _ = live.postings  # built here, so that no request waits for it
        return replace(self, live=live, live_rows=rows)

    def has_terms(self, rows: Ints) -> Mask:
        lengths = self.stored.vectors.lengths(rows)
        if len(self.live_rows):
            places, is_live = self._live_places(rows)
            lengths[is_live] = self.live.vectors.lengths(places[is_live])
        return lengths > 0

    def queries(self, products: RowLists, weights: Floats) -> SparseVectors:
        """Sums of each list's products, by weights [entries, sums], each of length one."""
        vectors = self.stored.vectors
        if len(self.live_rows):
            places, is_live = self._live_places(products.rows)
            vectors = vectors.take(products.rows).followed_by(self.live.vectors.take(places))
            products = RowLists(products.offsets, np.arange(len(places)) + is_live * len(places))
        terms, sums = vectors.sums(products, weights)
        _normalise(terms.offsets, sums)
        return SparseVectors(terms, sums)

    def add_cosines(self, queries: SparseVectors, totals: Floats) -> None:
        """Add each list's first query's cosines to [queries, products], without common terms."""
        terms, weights = queries.columns, queries.values[:, 0]
        longest = max(_COMMON_POSTINGS, int(_COMMON_SHARE * totals.shape[1]))
        if not len(self.live_rows):
            return self.stored.postings.add_sums(terms, weights, totals, longest)
        rows = self.live_rows[: self.live_rows.searchsorted(totals.shape[1])]
        live = totals.take(rows, axis=1)
        self.stored.postings.add_sums(terms, weights, totals, longest)
        self.live.postings.add_sums(terms, weights, live, longest)
        totals[:, rows] = live
        return None

    def cosines_of(self, queries: SparseVectors, candidates: RowLists) -> Floats:
        """[candidates, queries of a list], at a cost that does not grow with the catalogue."""
        cosines = self.stored.vectors.dots(candidates, queries)
        if len(self.live_rows):
            places, is_live = self._live_places(candidates.rows)
            live = RowLists(candidates.offsets, places).select(is_live)
            cosines[is_live] = self.live.vectors.dots(live, queries)
        return cosines

    def sharing_rare_terms(self, queries: SparseVectors, n: int, allowed: Mask) -> RowLists:
        """The stored rows that lead by the rarest terms of each list's first query."""
        postings, terms, weights = self.stored.postings, queries.columns, queries.values[:, 0]
        lengths = postings.lengths(terms.rows)
        order = terms.order_by(-lengths / (weights + 1e-9))
        read = np.append(0, lengths[order].cumsum())
        order = order[read[1:] - read[terms.offsets[terms.owners]] <= _SHORTLIST_POSTINGS]
        found, sums = postings.sums(terms.select(order), weights[order, None])
        return found.top_among(sums[:, 0], allowed, n)

    def _live_places(self, rows: Ints) -> tuple[Ints, Mask]:
        places = self.live_rows.searchsorted(rows).clip(max=len(self.live_rows) - 1)
        return places, self.live_rows[places] == rows


@kernel
def _normalise(offsets: IntVector, sums: FloatMatrixOut) -> None:
    for number in range(len(offsets) - 1):
        for way in range(sums.shape[1]):
            squares = 1e-24
            for entry in range(offsets[number], offsets[number + 1]):
                squares += sums[entry, way] ** 2
            for entry in range(offsets[number], offsets[number + 1]):
                sums[entry, way] /= np.sqrt(squares)


def _vectors(terms: Sequence[Ints], idf: Floats) -> SparseRows:
    lengths = np.array([len(row) for row in terms], np.int32)
    columns = np.concatenate([np.empty(0, np.int32), *terms])
    owners, values = np.arange(len(terms)).repeat(lengths), idf[columns]
    values /= np.sqrt(np.bincount(owners, values**2))[owners]
    return SparseRows.of(np.append(0, lengths.cumsum()), columns, values)
