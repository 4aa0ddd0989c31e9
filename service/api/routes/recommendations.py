from typing import Annotated

from fastapi import APIRouter, Body

from service.api.access import Anyone
from service.api.context import CurrentWorker
from service.api.schemas.recommendations import (
    ListRequest,
    Recommendations,
    RecommendRequest,
    SeedRequest,
)
from service.app import recommend as lists
from service.app.recommend import Shopper
from service.worker.worker import Worker

router = APIRouter(tags=["Recommendations"])


@router.post("/recommend")
async def recommend(
    worker: CurrentWorker,
    caller: Anyone,
    body: Annotated[RecommendRequest, Body(default_factory=RecommendRequest)],
) -> Recommendations:
    """What this shopper is likely to want next."""
    user_id = caller.acting_for(body.user_id)
    shopper = Shopper(user_id, follow_merges=caller.is_backend) if user_id else None
    return await _respond(worker, body, "personal", shopper)


@router.post("/similar")
async def similar(worker: CurrentWorker, caller: Anyone, body: SeedRequest) -> Recommendations:
    """Products like these, by their text and by shoppers' behaviour."""
    return await _respond(worker, body, "similar")


@router.post("/bought-together")
async def bought_together(
    worker: CurrentWorker, caller: Anyone, body: SeedRequest
) -> Recommendations:
    """What other orders held beside this product or cart."""
    return await _respond(worker, body, "bought_together")


@router.post("/trending")
async def trending(
    worker: CurrentWorker,
    caller: Anyone,
    body: Annotated[ListRequest, Body(default_factory=ListRequest)],
) -> Recommendations:
    """Recent popularity, live events included."""
    return await _respond(worker, body, "trending")


async def _respond(
    worker: Worker, body: ListRequest, strategy: str, shopper: Shopper | None = None
) -> Recommendations:
    served = await lists.recommend(worker, body.to_query(strategy), shopper, costly=body.is_costly)
    return Recommendations.of(served)
