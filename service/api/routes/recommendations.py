import time
from typing import Annotated

from fastapi import APIRouter, Body, Request

from models.ranking import widgets
from models.ranking.request import Entry, Query
from service.api.access import Anyone
from service.api.context import CurrentWorker
from service.api.schemas.recommendations import (
    ListRequest,
    Recommendations,
    RecommendRequest,
    SeedRequest,
)
from service.store.backend import StoreUnavailableError
from service.worker.inference_queue import Work
from service.worker.trending import LiveTrends
from service.worker.worker import Worker

router = APIRouter(tags=["Recommendations"])


@router.post("/recommend")
async def recommend(
    worker: CurrentWorker,
    caller: Anyone,
    body: Annotated[RecommendRequest, Body(default_factory=RecommendRequest)],
) -> Recommendations:
    """What this shopper is likely to want next."""
    settings, now = worker.settings, time.time()
    stored, degraded = [], False
    if user_id := caller.acting_for(body.user_id):
        try:
            with worker.metrics.stages.labels("store").time():
                user = await worker.store.users.history(
                    user_id, settings.history_length, now, follow=caller.is_backend
                )
            stored = [Entry(e.item_id, e.event_type, e.timestamp, e.order_id) for e in user.events]
        except StoreUnavailableError:
            degraded = True
    bare_type = None if settings.bare_event_type == "auto" else settings.bare_event_type
    query = Query(
        now=now,
        history=stored + body.to_entries(bare_type),
        k=body.k,
        model=body.model,
        merge=body.merge,
        exclude=body.exclude,
        exclude_seen=settings.exclude_seen if body.exclude_seen == "auto" else body.exclude_seen,
        filter=body.to_filter(),
        explain=body.explain,
    )
    return await _respond(worker, body, query, degraded)


@router.post("/similar")
async def similar(worker: CurrentWorker, caller: Anyone, body: SeedRequest) -> Recommendations:
    """Products like these, by their text and by shoppers' behaviour."""
    query = body.to_widget_query()
    return await _respond(worker, body, lambda serving: widgets.similar(serving.recommender, query))


@router.post("/bought-together")
async def bought_together(
    worker: CurrentWorker, caller: Anyone, body: SeedRequest
) -> Recommendations:
    """What other orders held beside this product or cart."""
    query = body.to_widget_query()
    return await _respond(
        worker,
        body,
        lambda serving: widgets.bought_together(serving.recommender, serving.baskets, query),
    )


@router.post("/trending")
async def trending(
    request: Request,
    worker: CurrentWorker,
    caller: Anyone,
    body: Annotated[ListRequest, Body(default_factory=ListRequest)],
) -> Recommendations:
    """Recent popularity, live events included."""
    trends: LiveTrends = request.state.trends
    await trends.refresh()
    query = body.to_widget_query()
    return await _respond(
        worker, body, lambda serving: trends.answer(serving, query), trends.degraded
    )


async def _respond(
    worker: Worker, body: ListRequest, work: Work, degraded: bool = False
) -> Recommendations:
    answer, version = await (worker.slow if body.is_costly else worker.quick).answer(work)
    worker.metrics.count_answer(answer, degraded=degraded)
    return Recommendations.of(answer, version, degraded=degraded)
