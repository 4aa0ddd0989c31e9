"""Products' TF-IDF vectors, and their cosines with a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import save_file
from scipy.sparse import csr_array, vstack

from models.algorithms.tfidf.terms import TERMS, terms_of
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, best, distinct, spans, unit
from models.nn.runtime import mapped_arrays

FILE = "words.safetensors"
_SIEVE = 2**14
_SHORTLIST_POSTINGS = 4000
_LONE_TERM_WEIGHT = 0.3  # a term that no other product has would only dilute the rest


class TfidfQuery(NamedTuple):
    terms: Ints  # sorted
    weights: Floats  # [queries, terms], each of length one


@dataclass(frozen=True)
class _Table:
    vectors: csr_array  # products by terms

    @cached_property
    def postings(self) -> csr_array:
        return self.vectors.T.tocsr()

    def row(self, position: int) -> tuple[Ints, Floats]:
        start, end = self.vectors.indptr[position : position + 2].tolist()
        return self.vectors.indices[start:end], self.vectors.data[start:end]

    def cosines(self, query: TfidfQuery, positions: Ints) -> Floats:
        starts = self.vectors.indptr[positions]
        lengths = self.vectors.indptr[positions + 1] - starts
        entries = spans(starts, lengths)
        terms = self.vectors.indices[entries]
        # A small table of the terms' low bits rules out most entries before the binary search.
        maybe = np.zeros(_SIEVE, bool)
        maybe[query.terms % _SIEVE] = True
        kept = maybe[terms & (_SIEVE - 1)].nonzero()[0]
        places = query.terms.searchsorted(terms[kept])
        values = self.vectors.data[entries[kept]]
        values *= query.terms.take(places, mode="clip") == terms[kept]
        owners = lengths.cumsum().searchsorted(kept, "right")
        products = query.weights.take(places, axis=1, mode="clip") * values
        return np.array([np.bincount(owners, row, len(positions)) for row in products])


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
        parts = (stored["data"], stored["indices"], stored["indptr"])
        table = _Table(csr_array(parts, shape=(len(stored["indptr"]) - 1, TERMS)))
        return cls(stored["rarity"], table, _Table(_vectors([], stored["rarity"])), NO_ROWS)

    def save(self, folder: Path) -> None:
        vectors = self.stored.vectors
        parts = {"data": vectors.data, "indices": vectors.indices, "indptr": vectors.indptr}
        save_file(parts | {"rarity": self.idf}, folder / FILE)

    def with_rows(self, rows: Ints, descriptions: Sequence[str]) -> Self:
        fresh = _vectors([terms_of(text) for text in descriptions], self.idf)
        rows, kept = np.unique(np.concatenate([rows, self.live_rows]), return_index=True)
        live = _Table(csr_array(vstack([fresh, self.live.vectors], "csr")[kept]))
        _ = live.postings  # built here, so that no request waits for it
        return replace(self, live=live, live_rows=rows)

    def has_terms(self, rows: Ints) -> Mask:
        starts = self.stored.vectors.indptr
        found: Mask = starts.take(rows + 1, mode="clip") > starts.take(rows, mode="clip")
        if len(self.live_rows):
            places, is_live = self._live_places(rows)
            starts = self.live.vectors.indptr
            found[is_live] = (starts[places + 1] > starts[places])[is_live]
        return found

    def query(self, rows: Ints, weights: Floats) -> TfidfQuery:
        """Each query is a sum of the rows, by weights [queries, rows]."""
        parts = [self._row(row) for row in rows.tolist()]
        listed = np.concatenate([NO_ROWS, *(terms for terms, _ in parts)])
        terms = distinct(listed)
        by_row = np.zeros((len(rows), len(terms)), np.float32)
        owners = np.arange(len(rows)).repeat([len(terms) for terms, _ in parts])
        values = np.concatenate([self.idf[:0], *(values for _, values in parts)])
        by_row[owners, terms.searchsorted(listed)] = values
        return TfidfQuery(terms, unit(weights @ by_row).astype(np.float32))

    def cosines(self, query: TfidfQuery, size: int) -> Floats:
        """[queries, size]."""
        result = np.zeros((len(query.weights), size), np.float32)
        postings = self.stored.postings[query.terms].T
        for found, weights in zip(result, query.weights, strict=True):
            found[: postings.shape[0]] = postings @ weights
        if len(self.live_rows):
            within = self.live_rows.searchsorted(size)
            live = query.weights @ self.live.postings[query.terms]
            result[:, self.live_rows[:within]] = live[:, :within]
        return result

    def cosines_of(self, query: TfidfQuery, rows: Ints) -> Floats:
        """[queries, rows], at a cost that does not grow with the catalogue."""
        result = np.zeros((len(query.weights), len(rows)), np.float32)
        stored = rows < self.stored.vectors.shape[0]
        result[:, stored] = self.stored.cosines(query, rows[stored])
        if len(self.live_rows):
            places, is_live = self._live_places(rows)
            result[:, is_live] = self.live.cosines(query, places[is_live])
        return result

    def sharing_rare_terms(self, query: TfidfQuery, n: int, allowed: Mask) -> Ints:
        """The stored rows that lead by the first query's rarest terms: a shortlist."""
        postings = self.stored.postings
        starts = postings.indptr[query.terms]
        lengths = postings.indptr[query.terms + 1] - starts
        order = np.argsort(lengths / (query.weights[0] + 1e-9), kind="stable")
        read = order[lengths[order].cumsum() <= _SHORTLIST_POSTINGS]
        entries = spans(starts[read], lengths[read])
        rows, places = np.unique(postings.indices[entries], return_inverse=True)
        products = postings.data[entries] * query.weights[0, read].repeat(lengths[read])
        kept = allowed.take(rows, mode="clip") & (rows < len(allowed))
        return rows[best(np.bincount(places, products).astype(np.float32), n, kept)]

    def _live_places(self, rows: Ints) -> tuple[Ints, Mask]:
        places = self.live_rows.searchsorted(rows).clip(max=len(self.live_rows) - 1)
        return places, self.live_rows[places] == rows

    def _row(self, row: int) -> tuple[Ints, Floats]:
        place = int(self.live_rows.searchsorted(row)) if len(self.live_rows) else 0
        if place < len(self.live_rows) and self.live_rows[place] == row:
            return self.live.row(place)
        if row < self.stored.vectors.shape[0]:
            return self.stored.row(row)
        return NO_ROWS, self.idf[:0]


def _vectors(terms: Sequence[Ints], idf: Floats) -> csr_array:
    lengths = np.array([len(row) for row in terms], np.int32)
    columns = np.concatenate([np.empty(0, np.int32), *terms])
    owners, values = np.arange(len(terms)).repeat(lengths), idf[columns]
    values /= np.sqrt(np.bincount(owners, values**2))[owners]
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    return csr_array((values, columns, starts), shape=(len(terms), TERMS))
