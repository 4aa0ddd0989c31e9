"""The answers that hold lists of products."""

import math
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, Field

from models.data.catalogue import Catalogue
from models.data.tables import Item
from models.ranking.request import Reason, Recommendation
from service.app.recommend import ServedList, ServedPage

MAX_VARIANT_IDS = 100  # for one item; they would otherwise be most of a large answer


class RecommendedItem(BaseModel):
    item_id: str
    group_id: str | None = Field(description="The product that this item is a variant of.")
    variant_ids: list[str] = Field(
        [],
        exclude_if=lambda ids: not ids,
        description=f"The ids of that product's variants, up to {MAX_VARIANT_IDS}.",
    )
    score: float = Field(
        description="Higher is likelier. Without the secret key it tells only the position."
    )
    source: str = Field(description="What put the item here.")
    streams: tuple[str, ...] = Field(description="The EAGER streams that proposed it.")
    is_cold: bool
    title: str | None
    brand: str | None
    categories: tuple[str, ...]
    price: float | None
    url: str | None
    image_url: str | None
    reason: Reason | None = Field(None, exclude_if=lambda reason: reason is None)

    @classmethod
    def of(
        cls, found: Recommendation, position: int, catalogue: Catalogue, *, for_backend: bool
    ) -> Self:
        """A browser gets neither true scores nor the names of the shop's rules.

        Scores follow counts of events, so a caller that adds an event of its own and asks again
        could work out how many others have bought a product.
        """
        item, score, reason = found.item, found.score, found.reason
        if not for_backend:
            score = math.log(1 / position)
            reason = reason and replace(reason, rules=())
        return cls(
            item_id=item.item_id,
            group_id=item.group_id,
            variant_ids=_variant_ids(item, catalogue),
            score=score,
            source=found.source,
            streams=found.streams,
            is_cold=found.is_cold,
            title=item.title,
            brand=item.brand,
            categories=item.categories,
            price=item.price,
            url=item.url,
            image_url=item.image_url,
            reason=reason,
        )


def _variant_ids(item: Item, catalogue: Catalogue) -> list[str]:
    """With these, a page can credit the list when a shopper clicks one size and buys another."""
    row = catalogue.row(item.group_id) if item.group_id else None
    variants = () if row is None else catalogue.variants(row)
    return [variant.item_id for variant in variants[:MAX_VARIANT_IDS]]


class Recommendations(BaseModel):
    recommendation_id: str = Field(description="Send it back with the events that it led to.")
    model: str
    model_version: str
    unknown_items: list[str]
    degraded: bool = Field(description="The store was down, so this answer did not use it.")
    items: list[RecommendedItem]

    @classmethod
    def of(cls, served: ServedList, page: ServedPage, *, for_backend: bool, **more: object) -> Self:
        items = [
            RecommendedItem.of(found, position, page.catalogue, for_backend=for_backend)
            for position, found in enumerate(served.answer.items, 1)
        ]
        return cls(
            recommendation_id=served.recommendation_id,
            model=served.answer.model,
            model_version=page.model_version,
            unknown_items=served.answer.unknown_items,
            degraded=page.degraded,
            items=items,
            **more,
        )


class PlacedList(Recommendations):
    placement: str | None
    variant: str | None = Field(description="Of an experiment; null outside one.")
    holdout: bool = Field(description="The variant shows no list; the page may show its own.")
    next_cursor: str | None = Field(description="Send it as `cursor` for more; null at the end.")

    @classmethod
    def all_of(cls, page: ServedPage, *, for_backend: bool) -> list[Self]:
        return [
            cls.of(
                served,
                page,
                for_backend=for_backend,
                placement=served.placement,
                variant=served.variant,
                holdout=served.holdout,
                next_cursor=served.next_cursor,
            )
            for served in page.lists
        ]


class Page(BaseModel):
    lists: list[PlacedList] = Field(description="In the order of the request's placements.")
