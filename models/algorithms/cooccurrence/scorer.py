"""Scoring with the count tables."""

import math
from pathlib import Path

import numpy as np

from models.algorithms.cooccurrence.config import SIGNALS, TABLES, CooccurrenceConfig
from models.algorithms.interface import Features, Retrieved
from models.algorithms.states import gap_to_top
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, best, distinct, first_allowed, spans
from models.core.lists import RowLists
from models.data.history import Histories
from models.nn.runtime import mapped_arrays

WEIGHTS = "weights.safetensors"
_POPULARITY = len(TABLES)  # its place among the SIGNALS; the repeat signals follow
_NEGLIGIBLE = 1e-3  # a history's event that weighs less is not looked up


class UserCounts:
    """One history's sums. Only its own products and their neighbours have any."""

    def __init__(
        self, scorer: "CooccurrenceScorer", history: Ints, own_rows: Ints, own_signals: Floats
    ) -> None:
        self._scorer, self._own_count = scorer, len(own_rows)
        rows = history[::-1][: scorer.config.history_length]
        self.newest = rows[:1]
        weights = scorer.recency[:, : len(rows)].copy()
        weights[-1] /= math.sqrt(max(len(rows), 1))
        self.touched, self._counts = scorer.sums(rows, weights, own_rows)
        self._own, self._own_signals = self.touched.searchsorted(own_rows), own_signals
        self._totals = scorer.weights[:_POPULARITY] @ self._counts
        self._totals[self._own] += scorer.weights[_POPULARITY + 1 :] @ own_signals

    def retrieve(self, n: int, eligible: Mask) -> Ints:
        """The best of the touched products and of the most popular ones."""
        scorer, touched = self._scorer, self.touched
        leaders = touched[best(self._totals[:-1] + scorer.priors[touched], n, eligible[touched])]
        rows = distinct(leaders, first_allowed(scorer.by_prior, n + self._own_count, eligible))
        return rows[best(self.score(rows), n)]

    def score(self, rows: Ints) -> Floats:
        scores: Floats = self._totals[self._places(rows)] + self._scorer.priors[rows]
        return scores

    def counts(self, rows: Ints) -> Floats:
        """[TABLES, rows]."""
        return self._counts.take(self._places(rows), axis=1)

    def newest_counts(self, rows: Ints) -> Floats:
        """[TABLES, rows]: the part of `counts` that a sum hides, the newest product's own."""
        counts = np.zeros_like(self._counts)
        for newest in self.newest.tolist():
            for table, own in enumerate(counts):
                neighbours, values = self._scorer.line(table, newest)
                own[self.touched.searchsorted(neighbours)] = values
        return counts.take(self._places(rows), axis=1)

    def signals(self, rows: Ints) -> Floats:
        """[SIGNALS, rows]: the terms of the score, before their weights."""
        own = np.zeros((len(self._own_signals), len(self._totals)), np.float32)
        own[:, self._own] = self._own_signals
        popularity = self._scorer.popularity[rows]
        return np.vstack([self.counts(rows), popularity, own[:, self._places(rows)]])

    def _places(self, rows: Ints) -> Ints:
        """An untouched row gets the last column, which is all zeros."""
        places = self.touched.searchsorted(rows)
        if len(self.touched):
            places[self.touched.take(places, mode="clip") != rows] = -1
        return places


class CooccurrenceStates:
    def __init__(self, users: list[UserCounts], popularity: Floats) -> None:
        self.users, self._popularity = users, popularity

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        pairs = zip(self.users, eligible, strict=True)
        return Retrieved(RowLists.of(user.retrieve(n, allowed) for user, allowed in pairs))

    def score(self, candidates: RowLists) -> Floats:
        return np.concatenate(list(map(UserCounts.score, self.users, candidates)))

    def features(self, candidates: RowLists) -> Features:
        counts = np.sqrt(np.hstack(list(map(UserCounts.counts, self.users, candidates))))
        highest = candidates.reduce(np.maximum, counts).take(candidates.owners, axis=1)
        features = {"rules.gap_to_top": gap_to_top(candidates, self.score(candidates))}
        for table, values, shares in zip(TABLES, counts, counts / (highest + 1e-6), strict=True):
            features[f"rules.{table}"] = values
            features[f"rules.{table}_share"] = shares
        newest = np.sqrt(np.hstack(list(map(UserCounts.newest_counts, self.users, candidates))))
        features |= {
            f"rules.newest_{table}": own for table, own in zip(TABLES, newest, strict=True)
        }
        # The same count says less of a pair when the newest product has many events.
        popularity = np.array([self._popularity[user.newest].sum() for user in self.users])
        return features | {"rules.newest_popularity": popularity[candidates.owners]}


class CooccurrenceScorer:
    def __init__(self, folder: Path) -> None:
        self.config = config = CooccurrenceConfig.load(folder)
        stored = mapped_arrays(folder / WEIGHTS)
        # The three tables stand one below the other in one CSR matrix.
        self._starts, self._columns = stored["indptr"], stored["indices"]
        self._values, self.popularity = stored["data"], stored["popularity"]
        self.weights = np.array([config.weights[name] for name in SIGNALS], np.float32)
        self.priors = self.weights[_POPULARITY] * self.popularity
        self.by_prior = np.argsort(-self.priors, kind="stable")
        recent = config.decay ** np.arange(config.history_length)
        self.recency = np.array([recent, recent, np.ones_like(recent)])

    def encode(self, histories: Histories, merge: str = "sum") -> CooccurrenceStates:
        own = histories.repeats
        parts = zip(histories.events, own.products, own.products.split(own.signals), strict=True)
        return CooccurrenceStates([UserCounts(self, *part) for part in parts], self.popularity)

    def related(self, products: RowLists, size: int) -> Floats:
        """By shared buyers, which has no direction."""
        related = np.zeros((len(products), size), np.float32)
        for scores, rows in zip(related, products, strict=True):
            known = rows[rows < len(self.popularity)]
            touched, sums = self.sums(known, np.outer([0, 0, 1], np.ones(len(known))), NO_ROWS)
            scores[touched] = sums[-1, :-1]
        return related

    def line(self, table: int, row: int) -> tuple[Ints, Floats]:
        """One product's neighbours in one table, and their values."""
        number = table * len(self.popularity) + row
        entries = slice(self._starts[number], self._starts[number + 1])
        return self._columns[entries], self._values[entries]

    def sums(self, rows: Ints, weights: Floats, also: Ints) -> tuple[Ints, Floats]:
        """The rows' neighbours and `also`, sorted; and each table's weighted sum over them.

        The weights are [TABLES, rows]. The sums have one more column, of zeros.
        """
        tables, places = (weights > _NEGLIGIBLE).nonzero()
        lines = tables * len(self.popularity) + rows[places]
        starts = self._starts[lines]
        lengths = self._starts[lines + 1] - starts
        entries = spans(starts, lengths)
        values = self._values[entries] * weights[tables, places].repeat(lengths)
        columns = self._columns[entries]
        touched = distinct(columns, also)
        place_of = np.empty(len(self.popularity), np.int32)  # only touched entries are ever read
        place_of[touched] = np.arange(len(touched))
        cells = place_of[columns] + (tables * (len(touched) + 1)).repeat(lengths)
        sums = np.bincount(cells, values, len(TABLES) * (len(touched) + 1))
        return touched, sums.astype(np.float32).reshape(len(TABLES), -1)


def load(folder: Path, threads: int) -> CooccurrenceScorer:
    return CooccurrenceScorer(folder)
