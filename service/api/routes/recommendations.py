import time
from typing import Annotated

from fastapi import APIRouter, Body, Request

from models.ranking import widgets
from models.ranking.query import Entry, Query
from service.api.access import Anyone
from service.api.context import Shop
from service.api.schemas.recommendations import (
    ListRequest,
    Recommendations,
    RecommendRequest,
    SeedRequest,
)
from service.live.lanes import Work
from service.live.shop import LiveShop
from service.live.trending import LiveTrends
from service.store.backend import StoreUnavailableError

router = APIRouter(tags=["Recommendations"])


@router.post("/recommend")
async def recommend(
    shop: Shop,
    caller: Anyone,
    body: Annotated[RecommendRequest, Body(default_factory=RecommendRequest)],
) -> Recommendations:
    """What this shopper is likely to want next."""
    settings, now = shop.settings, time.time()
    stored, degraded = [], False
    if user_id := caller.acting_for(body.user_id):
        try:
            with shop.metrics.stages.labels("store").time():
                user = await shop.store.users.history(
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
    return await _respond(shop, body, query, degraded)


@router.post("/similar")
async def similar(shop: Shop, caller: Anyone, body: SeedRequest) -> Recommendations:
    """Products like these, by their text and by shoppers' behaviour."""
    query = body.to_widget_query()
    return await _respond(shop, body, lambda serving: widgets.similar(serving.recommender, query))


@router.post("/bought-together")
async def bought_together(shop: Shop, caller: Anyone, body: SeedRequest) -> Recommendations:
    """What other orders held beside this product or cart."""
    query = body.to_widget_query()
    return await _respond(
        shop,
        body,
        lambda serving: widgets.bought_together(serving.recommender, serving.baskets, query),
    )


@router.post("/trending")
async def trending(
    request: Request,
    shop: Shop,
    caller: Anyone,
    body: Annotated[ListRequest, Body(default_factory=ListRequest)],
) -> Recommendations:
    """Recent popularity, live events included."""
    trends: LiveTrends = request.state.trends
    await trends.refresh()
    query = body.to_widget_query()
    return await _respond(
        shop, body, lambda serving: trends.answer(serving, query), trends.degraded
    )


async def _respond(
    shop: LiveShop, body: ListRequest, work: Work, degraded: bool = False
) -> Recommendations:
    answer, version = await (shop.slow if body.is_costly else shop.quick).answer(work)
    shop.metrics.count_answer(answer, degraded=degraded)
    return Recommendations.of(answer, version, degraded=degraded)
