"""Answering a request for lists: gather what the store knows, rank, and name the results."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.data.catalogue import Catalogue
from models.ranking.request import Answer, Entry, Query
from service.app.pages import PlannedList, next_cursors
from service.store.errors import StoreUnavailableError
from service.worker.worker import Worker

TRENDING_ITEMS = "trending_items"  # the strategy of /trending


@dataclass(frozen=True, slots=True)
class Shopper:
    user_id: str
    # Whether a merged guest's id reads the customer's history. A guest's token must not.
    follow_merges: bool


@dataclass(frozen=True, slots=True)
class ServedList:
    recommendation_id: str
    placement: str | None
    answer: Answer
    next_cursor: str | None


@dataclass(frozen=True, slots=True)
class ServedPage:
    lists: list[ServedList]
    model_version: str
    degraded: bool  # the store was away, so the answer did without it
    stored_events: int  # how many were read for it
    catalogue: Catalogue


async def recommend(
    worker: Worker,
    page: Sequence[PlannedList],
    shopper: Shopper | None = None,
    *,
    costly: bool = False,
) -> ServedPage:
    """Rank a page's lists as one job. Stored events go before each query's own history."""
    queries, degraded = [planned.query for planned in page], False
    stored: list[Entry] = []
    if shopper:
        try:
            with worker.metrics.stages.labels("store").time():
                stored = await stored_history(worker, shopper, queries[0].now)
            queries = [replace(query, history=[*stored, *query.history]) for query in queries]
        except StoreUnavailableError:
            degraded = True
    if any(map(_uses_live_counts, queries)):
        counts = await worker.trends.counts()
        queries = [replace(query, live_counts=counts) for query in queries]
        degraded |= worker.trends.degraded

    answers, version = await (worker.slow if costly else worker.quick).answer(queries)
    lists = []
    for query, answer, cursor in zip(queries, answers, next_cursors(page, answers), strict=True):
        worker.metrics.count_answer(answer, degraded=degraded)
        if query.placement:
            worker.metrics.count_placement(query.placement, answer)
        lists.append(ServedList(new_recommendation_id(), query.placement, answer, cursor))
    return ServedPage(lists, version, degraded, len(stored), worker.serving.recommender.catalogue)


async def stored_history(worker: Worker, shopper: Shopper, now: float) -> list[Entry]:
    user = await worker.store.users.history(
        shopper.user_id, worker.settings.history_length, now, follow=shopper.follow_merges
    )
    return [Entry(e.item_id, e.event_type, e.timestamp, e.order_id) for e in user.events]


def new_recommendation_id() -> str:
    return secrets.token_hex(16)


def _uses_live_counts(query: Query) -> bool:
    return query.placement is not None or query.strategy == TRENDING_ITEMS
