"""The lists that need no history: similar, bought together and trending."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from models.algorithms.baskets.scorer import BasketScorer
from models.bundle.manifest import Bundle
from models.core.arrays import Floats, Ints, Mask, best
from models.ranking.eligibility import eligibility
from models.ranking.recommender import Recommender
from models.ranking.request import Answer, Filter, Query, Recommendation

BEHAVIOR_WEIGHT = 0.3  # of the most related product, against a text similarity of at most 1
LOOKALIKES = 5
BESTSELLER_EVENTS = 10  # the live events that training's most popular product is worth

# What each source adds to every product's score. Only a positive total puts a product forward.
Evidence = dict[str, Floats]


@dataclass(frozen=True, slots=True)
class WidgetQuery:
    item_ids: Sequence[str] = ()
    k: int = 10
    exclude: Sequence[str] = ()
    filter: Filter = Filter()


def load_baskets(bundle: Bundle) -> BasketScorer | None:
    """A shop without orders has none."""
    folder = bundle.folder / "baskets"
    return BasketScorer(folder) if folder.is_dir() else None


def answer(recommender: Recommender, query: Query) -> Answer:
    asked = WidgetQuery(query.item_ids, query.k, query.exclude, query.filter)
    if query.strategy == "similar":
        return similar(recommender, asked)
    if query.strategy == "bought_together":
        return bought_together(recommender, load_baskets(recommender.bundle), asked)
    counts = query.live_counts.by_row(recommender.catalogue) if query.live_counts else np.zeros(0)
    return trending(recommender, counts, asked)


def similar(recommender: Recommender, query: WidgetQuery) -> Answer:
    def evidence(seeds: Ints, eligible: Mask) -> Iterator[Evidence]:
        if not len(seeds):
            return
        yield {
            "text": _text_similarity(recommender, seeds, eligible),
            "behavior": BEHAVIOR_WEIGHT * _scaled(recommender.related(seeds)),
        }
        yield {"category": _same_shelf(recommender, seeds)}

    return _answer("similar", recommender, query, evidence)


def bought_together(
    recommender: Recommender, baskets: BasketScorer | None, query: WidgetQuery
) -> Answer:
    size = recommender.catalogue.size

    def evidence(cart: Ints, eligible: Mask) -> Iterator[Evidence]:
        if not len(cart):
            return
        if baskets:
            yield {"orders": baskets.score(cart, size)}
        yield {"behavior": recommender.related(cart)}
        if baskets:
            # A new product borrows the companions of the established ones that it resembles.
            text = _text_similarity(recommender, cart, ~recommender.cold)
            lookalikes = best(text, LOOKALIKES, text > 0)
            yield {"similar_orders": baskets.score(lookalikes, size)}
        yield {"text": _text_similarity(recommender, cart, eligible)}

    return _answer("bought_together", recommender, query, evidence)


def trending(recommender: Recommender, live_counts: Floats, query: WidgetQuery) -> Answer:
    """Training's popularity is a small head start, which live events soon outweigh."""
    live = np.pad(live_counts, (0, recommender.catalogue.size - len(live_counts)))
    evidence = {"trending": live, "popular": BESTSELLER_EVENTS * _scaled(recommender.popularity)}
    return _answer("trending", recommender, query, lambda *_: [evidence])


def counts_by_row(recommender: Recommender, counts: Mapping[str, float]) -> Floats:
    """A product's variants count together."""
    totals = np.zeros(recommender.catalogue.size)
    for item_id, count in counts.items():
        if (row := recommender.catalogue.row(item_id)) is not None:
            totals[row] += count
    return totals


def _answer(
    name: str,
    recommender: Recommender,
    query: WidgetQuery,
    tiers: Callable[[Ints, Mask], Iterable[Evidence]],
) -> Answer:
    """Take from each tier in turn, then from popularity. A later tier scores below an earlier."""
    catalogue, cold = recommender.catalogue, recommender.cold
    seeds = np.unique(catalogue.rows(query.item_ids))
    eligible = eligibility(catalogue, query.filter, query.exclude, seeds, cold)
    remaining = eligible.mask.copy()
    items: list[Recommendation] = []

    def take(evidence: Evidence, *, everything: bool) -> None:
        total = np.sum(list(evidence.values()), axis=0)
        rows = best(total, query.k - len(items), remaining & (everything | (total > 0)))
        remaining[rows] = False
        scores = _scaled(total[rows]) + (math.floor(items[-1].score) - 1 if items else 0)
        sources = np.argmax([part[rows] for part in evidence.values()], axis=0)
        names = list(evidence)
        items.extend(
            Recommendation(eligible.shown(row), score, names[source], is_cold=bool(cold[row]))
            for row, score, source in zip(rows.tolist(), scores.tolist(), sources, strict=True)
        )

    for evidence in tiers(seeds, eligible.mask):
        take(evidence, everything=False)
        if len(items) == query.k:
            break
    else:
        take({"popular": recommender.popularity}, everything=True)
    unknown = [name for name in dict.fromkeys(query.item_ids) if catalogue.row(name) is None]
    return Answer(name, items, unknown)


def _text_similarity(recommender: Recommender, seeds: Ints, among: Mask) -> Floats:
    return recommender.text.similarity(seeds, among) if recommender.text else np.zeros(len(among))


def _same_shelf(recommender: Recommender, seeds: Ints) -> Floats:
    """For bundles without text: the categories, tags and brand shared with the seeds."""
    catalogue = recommender.catalogue
    shared = np.zeros(catalogue.size)
    for label in sorted({label for seed in seeds for label in catalogue.labels(seed)}):
        rows = np.unique(catalogue.slot_rows[catalogue.labelled_slots(*label)])
        shared[rows] += 1 / len(rows)  # a rare label says more
    return shared * (1 + _scaled(recommender.popularity))


def _scaled(scores: Floats) -> Floats:
    top = scores.max(initial=0)
    return scores / top if top > 0 else scores
