"""The entry to ranking: HTTP, the command line, evaluation and benchmarks all ask a Recommender."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from models.bundle.manifest import Bundle
from models.core.arrays import Floats, Mask
from models.core.errors import ModelUnavailableError
from models.data.catalogue import Catalogue
from models.ranking.context import RankingContext
from models.ranking.loaded import LoadedModels
from models.ranking.pipeline import Ranking, rank
from models.ranking.ranker.network import LearnedRanker
from models.ranking.request import PERSONAL, Answer, Entry, Query, Recommendation
from models.ranking.resolve import Resolved, context_of, resolve
from models.ranking.strategies import STRATEGIES, Setup
from models.ranking.text import TextIndex


@dataclass(frozen=True)
class Recommender:
    """A bundle with a catalogue: it takes queries in the shop's ids, and returns their lists.

    It is immutable and safe to share between threads. It is given the time, and reads no clock.
    """

    bundle: Bundle
    catalogue: Catalogue
    loaded: LoadedModels
    ranker: LearnedRanker

    @classmethod
    def load(cls, bundle: Bundle, threads: int = 2) -> Self:
        """With two threads or more, a lone request runs EAGER's decoders side by side."""
        catalogue = Catalogue(bundle.product_ids(), bundle.items())
        loaded = LoadedModels.load(bundle, catalogue.size, threads)
        return cls(bundle, catalogue, loaded, LearnedRanker.load(bundle.folder, loaded))

    @property
    def models(self) -> list[str]:
        """The names that a query may give as its model."""
        return self.bundle.manifest.models

    @property
    def cold(self) -> Mask:
        return self.loaded.cold

    @property
    def popularity(self) -> Floats:
        return self.loaded.recent_events

    @property
    def text(self) -> TextIndex | None:
        return self.loaded.text

    def with_catalogue(self, catalogue: Catalogue) -> Self:
        return replace(self, catalogue=catalogue, loaded=replace(self.loaded, size=catalogue.size))

    def with_text(self, text: TextIndex) -> Self:
        return replace(self, loaded=self.loaded.with_scorers(text.scorers))

    def warm(self, now: float) -> None:
        """Run every model and strategy, so that a broken one fails here and not for a shopper."""
        ids = [item.item_id for item in islice(self.catalogue.items(), 3)]
        history = [Entry(item_id) for item_id in ids]
        queries = [Query(now, history, model=model) for model in self.models]
        queries += [Query(now, history, strategy=name, item_ids=ids[:1]) for name in STRATEGIES]
        self.recommend_many(queries)

    def recommend(self, query: Query) -> Answer:
        return self.recommend_many([query])[0]

    def recommend_many(self, queries: Sequence[Query]) -> list[Answer]:
        """The same answers as one by one. Queries that share a strategy are ranked as one batch."""
        batches: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        for position, query in enumerate(queries):
            batches[query.strategy, query.model, query.merge].append(position)
        answers: dict[int, Answer] = {}
        for (name, model, merge), positions in batches.items():
            if model not in self.models:
                raise ModelUnavailableError(
                    f"This bundle has no model {model!r}. It has: {', '.join(self.models)}."
                )
            strategy = STRATEGIES[name](Setup(self.loaded, self.ranker, model, merge))
            requests, context = self.resolve([queries[position] for position in positions])
            ranking = rank(context, strategy)
            answers.update(zip(positions, self._answers(requests, ranking), strict=True))
        return [answers[position] for position in range(len(queries))]

    def resolve(self, queries: Sequence[Query]) -> tuple[list[Resolved], RankingContext]:
        """Each query in row numbers, and all of them as a batch."""
        shop = self.catalogue, self.loaded, self.bundle.manifest
        requests = [resolve(query, *shop) for query in queries]
        return requests, context_of(requests, *shop)

    def _answers(self, requests: Sequence[Resolved], ranking: Ranking) -> Iterator[Answer]:
        """The last stage: rows become the shop's items again."""
        listed, rows = ranking.listed, ranking.listed.lists.rows
        columns = rows, listed.scores, listed.sources, listed.streams, self.cold[rows]
        entries = list(zip(*(column.tolist() for column in columns), strict=True))
        for number, (request, part) in enumerate(zip(requests, listed.lists.slices, strict=True)):
            shown, query = request.eligibility.shown, request.query
            items = [
                Recommendation(
                    shown(row),
                    score,
                    source,
                    streams or (),
                    cold,
                    ranking.reasons.get((number, row)),
                )
                for row, score, source, streams, cold in entries[part]
            ]
            name = query.model if query.strategy == PERSONAL else query.strategy
            yield Answer(name, items, request.unknown_items)
