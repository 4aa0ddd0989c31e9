"""Answering a request for a list: gather what the store knows, rank, and name the result."""

import secrets
from dataclasses import dataclass, replace

from models.ranking.request import Answer, Entry, Query
from service.store.errors import StoreUnavailableError
from service.worker.worker import Worker


@dataclass(frozen=True, slots=True)
class Shopper:
    user_id: str
    # Whether a merged guest's id reads the customer's history. A guest's token must not.
    follow_merges: bool


@dataclass(frozen=True, slots=True)
class ServedList:
    recommendation_id: str
    answer: Answer
    model_version: str
    degraded: bool  # the store was away, so the answer did without it
    stored_events: int  # how many were read for it


async def recommend(
    worker: Worker, query: Query, shopper: Shopper | None = None, *, costly: bool = False
) -> ServedList:
    """Rank one list. The shopper's stored events go before the query's own history."""
    query, degraded = _with_shop_defaults(worker, query), False
    stored: list[Entry] = []
    if shopper:
        try:
            stored = await _stored_history(worker, shopper, query.now)
            query = replace(query, history=[*stored, *query.history])
        except StoreUnavailableError:
            degraded = True
    if query.strategy == "trending":
        query = replace(query, live_counts=await worker.trends.counts())
        degraded |= worker.trends.degraded
    answer, version = await (worker.slow if costly else worker.quick).answer(query)
    worker.metrics.count_answer(answer, degraded=degraded)
    return ServedList(secrets.token_hex(16), answer, version, degraded, len(stored))


def _with_shop_defaults(worker: Worker, query: Query) -> Query:
    settings = worker.settings
    if query.exclude_seen == "auto" and settings.exclude_seen != "auto":
        query = replace(query, exclude_seen=settings.exclude_seen)
    if (bare_type := settings.bare_event_type) != "auto":
        typed = [replace(e, event_type=e.event_type or bare_type) for e in query.history]
        query = replace(query, history=typed)
    return query


async def _stored_history(worker: Worker, shopper: Shopper, now: float) -> list[Entry]:
    with worker.metrics.stages.labels("store").time():
        user = await worker.store.users.history(
            shopper.user_id, worker.settings.history_length, now, follow=shopper.follow_merges
        )
    return [Entry(e.item_id, e.event_type, e.timestamp, e.order_id) for e in user.events]
