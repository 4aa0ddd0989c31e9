"""The routes that answer with a list of products."""

from typing import Annotated

from fastapi import APIRouter, Body, Request

from service.api.access import Anyone, Caller, access_of
from service.api.schemas.recommendations import (
    ListRequest,
    Recommendations,
    RecommendRequest,
    SeedRequest,
    history_cost,
)
from service.app import recommend as lists
from service.app.recommend import Shopper

router = APIRouter(tags=["Recommendations"])


@router.post("/recommend")
async def recommend(
    request: Request,
    caller: Anyone,
    body: Annotated[RecommendRequest, Body(default_factory=RecommendRequest)],
) -> Recommendations:
    """What this shopper is likely to want next."""
    user_id = caller.acting_for(body.user_id)
    shopper = Shopper(user_id, follow_merges=caller.is_backend) if user_id else None
    return await _respond(request, caller, body, "personal", shopper)


@router.post("/similar")
async def similar(request: Request, caller: Anyone, body: SeedRequest) -> Recommendations:
    """Products like these, by their text and by shoppers' behaviour."""
    return await _respond(request, caller, body, "similar")


@router.post("/bought-together")
async def bought_together(request: Request, caller: Anyone, body: SeedRequest) -> Recommendations:
    """What other orders held beside this product or cart."""
    return await _respond(request, caller, body, "bought_together")


@router.post("/trending")
async def trending(
    request: Request,
    caller: Anyone,
    body: Annotated[ListRequest, Body(default_factory=ListRequest)],
) -> Recommendations:
    """Recent popularity, live events included."""
    return await _respond(request, caller, body, "trending")


async def _respond(
    request: Request,
    caller: Caller,
    body: ListRequest,
    strategy: str,
    shopper: Shopper | None = None,
) -> Recommendations:
    budget, query = access_of(request).budget, body.to_query(strategy)
    budget.charge(caller, body.cost - 1)  # it paid one unit on arrival
    served = await lists.recommend(request.state.worker, query, shopper, costly=body.is_costly)
    budget.charge_afterwards(caller, history_cost(served.stored_events) * body.cost_factor)
    return Recommendations.of(served, true_scores=caller.is_backend)
