"""The one way to rank: HTTP, evaluation and the benchmarks all ask a Recommender."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self, cast

import numpy as np

from models.algorithms import registry
from models.algorithms.cooccurrence.scorer import CooccurrenceScorer
from models.algorithms.eager.scorer import EagerScorer
from models.bundle.manifest import Bundle
from models.core.arrays import NO_ROWS, Floats, Ints, Mask, best, distinct, first_allowed
from models.core.errors import ModelUnavailableError
from models.data.catalogue import Catalogue
from models.data.history import History, seen_rows
from models.data.tables import EVENT_TYPES
from models.ranking.blend import Blend, calibration_key
from models.ranking.eligibility import Eligibility, eligibility
from models.ranking.popularity import Popularity
from models.ranking.rankers import ByText, Calibration, FullPass, Popular, Ranker, WithNewItems
from models.ranking.reasons import reasons
from models.ranking.request import Answer, Entry, ModelName, Query, Reason, Recommendation
from models.ranking.situation import Situation, Sources, read_together
from models.ranking.text import TextIndex
from models.ranking.text_scores import scan_together


@dataclass(frozen=True)
class _Request:
    query: Query
    situation: Situation
    eligibility: Eligibility
    unknown_items: list[str]


@dataclass(frozen=True)
class Recommender:
    """Immutable, and safe to share between threads. It is given the time and reads no clock."""

    bundle: Bundle
    catalogue: Catalogue
    sources: Sources
    blend: Blend

    @classmethod
    def load(cls, bundle: Bundle, threads: int = 2) -> Self:
        """With two threads or more, a lone request runs EAGER's decoders side by side."""
        folder, models = bundle.folder, bundle.manifest.models
        catalogue = Catalogue(bundle.product_ids(), bundle.items())
        scorers = {
            name: EagerScorer(folder / name, threads)
            if name == "eager"
            else registry.load_scorer(name, folder / name)
            for name in models
            if name in registry.PACKAGES and name != "recformer"
        }
        text = TextIndex.load(folder, "recformer" in models)
        sources = Sources(scorers, text, Popularity.load(folder), catalogue.size)
        return cls(bundle, catalogue, sources, Blend.load(folder))

    @property
    def models(self) -> list[str]:
        return self.bundle.manifest.models

    @property
    def cold(self) -> Mask:
        return self.sources.cold

    @property
    def popularity(self) -> Floats:
        return self.sources.recent

    @property
    def text(self) -> TextIndex | None:
        return self.sources.text

    @property
    def bare_type(self) -> int:
        return EVENT_TYPES.index(self.bundle.manifest.bare_event_type)

    @property
    def eager_streams(self) -> list[str]:
        eager = self.sources.scorers.get("eager")
        return list(eager.streams) if isinstance(eager, EagerScorer) else []

    def with_catalogue(self, catalogue: Catalogue) -> Self:
        return replace(
            self, catalogue=catalogue, sources=replace(self.sources, size=catalogue.size)
        )

    def with_text(self, text: TextIndex) -> Self:
        return replace(self, sources=replace(self.sources, text=text))

    def related(self, rows: Ints) -> Floats:
        """How much each product shares its buyers with the given ones."""
        rules = self.sources.scorers.get("rules")
        if not isinstance(rules, CooccurrenceScorer):
            return np.zeros(self.catalogue.size, np.float32)
        return self.sources.widened(rules.related(rows[~self.cold[rows]]))

    def warm(self, now: float) -> None:
        """Run every model, so that a broken one fails here and no shopper pays for a first call."""
        history = [Entry(item.item_id) for item in islice(self.catalogue.items(), 3)]
        for model in self.models:
            self.recommend(Query(now, history, model=cast(ModelName, model)))

    def recommend(self, query: Query) -> Answer:
        return self.recommend_many([query])[0]

    def recommend_many(self, queries: Sequence[Query]) -> list[Answer]:
        """The same answers as one by one, with each model run over batches of the histories."""
        from models.ranking import widgets

        if any(query.strategy != "personal" for query in queries):
            return [
                self.recommend(query)
                if query.strategy == "personal"
                else widgets.answer(self, query)
                for query in queries
            ]
        requests = [self._resolve(query) for query in queries]
        rankers = [self._ranker(request) for request in requests]
        readers: dict[str, list[Situation]] = {}
        for request, ranker in zip(requests, rankers, strict=True):
            for model in ranker.models():
                readers.setdefault(model, []).append(request.situation)
        for model, situations in readers.items():
            read_together(model, situations)
        pairs = zip(requests, rankers, strict=True)
        blended = [request.situation for request, ranker in pairs if ranker is self.blend]
        scan_together([situation.text for situation in blended if situation.text])
        return list(map(self._answer, requests, rankers))

    def _resolve(self, query: Query) -> _Request:
        """The boundary: shop ids become rows here."""
        manifest = self.bundle.manifest
        if query.model not in self.models:
            raise ModelUnavailableError(
                f"This bundle has no model {query.model!r}. It has: {', '.join(self.models)}."
            )
        rows, types, times, unknown, timed = [], [], [], {}, False
        for entry in query.history:
            if (row := self.catalogue.row(entry.item_id)) is None:
                unknown[entry.item_id] = True
                continue
            rows.append(row)
            types.append(EVENT_TYPES.index(entry.event_type or manifest.bare_event_type))
            times.append(query.now if entry.timestamp is None else entry.timestamp)
            timed |= entry.timestamp is not None
        # Models that trained without times must not be shown any.
        clock = np.array(times, np.float64) * manifest.has_times
        history = History(np.array(rows, np.int64), np.array(types, np.int64), clock)
        rule = manifest.exclude_seen if query.exclude_seen == "auto" else query.exclude_seen
        seen = seen_rows(history, rule)
        eligible = eligibility(self.catalogue, query.filter, query.exclude, seen, self.cold)
        timed &= manifest.has_times
        now = query.now * manifest.has_times
        situation = Situation(self.sources, history, eligible.mask, now, timed, query.merge)
        return _Request(query, situation, eligible, list(unknown))

    def _ranker(self, request: _Request) -> Ranker:
        model, situation = request.query.model, request.situation
        if model == "popular":
            return Popular()
        if model == "recformer" or not situation.has_warm_history:
            if situation.text is None:
                return Popular()
            return FullPass(self.catalogue) if model == "recformer" else ByText()
        if model == "auto":
            return self.blend
        key = calibration_key(model, request.query.merge)
        return WithNewItems(model, self.blend.config.calibrations.get(key, Calibration()))

    def _answer(self, request: _Request, ranker: Ranker) -> Answer:
        query, situation = request.query, request.situation
        proposals = ranker.propose(situation, query.k)
        candidates = distinct(*proposals.values())
        scores = ranker.score(situation, candidates) if len(candidates) else np.zeros(0)
        listed = best(scores, query.k)
        rows, scores = candidates[listed], scores[listed]
        names = _source_names(
            proposals, rows, NO_ROWS if isinstance(ranker, Popular) else situation.history.rows
        )
        why: Sequence[Reason | None] = [None] * len(rows)
        if query.explain and len(rows):
            why = reasons(ranker, situation, candidates, listed, names, self.catalogue.product_id)
        parts = zip(
            rows.tolist(), scores.tolist(), names, situation.streams_of(rows), why, strict=True
        )
        items = [
            Recommendation(
                request.eligibility.shown(row), score, name, streams, bool(self.cold[row]), reason
            )
            for row, score, name, streams, reason in parts
        ]
        if len(items) < query.k:
            items += self._filler(request, rows, min(scores, default=0.0))
        return Answer(query.model, items, request.unknown_items)

    def _filler(self, request: _Request, taken: Ints, lowest: float) -> list[Recommendation]:
        """Products that no source could score, such as new ones without text, end the list."""
        left = request.situation.eligible.copy()
        left[taken] = False
        rows = first_allowed(
            self.sources.by_popularity, request.query.k - len(taken), left
        ).tolist()
        reason = Reason(None, ("popularity",)) if request.query.explain else None
        shown, score = request.eligibility.shown, float(lowest) - 1
        return [
            Recommendation(shown(r), score, "popular", (), bool(self.cold[r]), reason) for r in rows
        ]


def _source_names(proposals: dict[str, Ints], rows: Ints, history: Ints) -> list[str]:
    """`repeat` for a product of the history; otherwise the source that ranked it highest."""
    names = ["repeat", *proposals]
    places = np.full((len(names), len(rows)), np.inf)
    for place, found in zip(places, (history, *proposals.values()), strict=True):
        listed, positions = (rows[:, None] == found).nonzero()
        place[listed] = positions
    places[0, places[0] < np.inf] = -1
    return [names[source] for source in places.argmin(axis=0).tolist()]
