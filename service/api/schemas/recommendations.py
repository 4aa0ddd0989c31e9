"""The four recommendation routes."""

import math
import time
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from models.data.event_types import canonical_type
from models.data.history import SeenRule
from models.ranking.request import Entry, Filter, Merge, ModelName, Query, Reason
from service.api.schemas.common import (
    MAX_FILTER_IDS,
    MAX_K,
    MAX_LIST,
    Body,
    EventName,
    Id,
    Name,
    Number,
    Time,
)
from service.app.recommend import ServedList

# How much of each thing is the work of one more ordinary request. See benchmarks.request_costs.
_RESULTS_PER_UNIT = 100
_HISTORY_PER_UNIT = 250  # also the products of a cart
_FILTER_VALUES_PER_UNIT = 1000
# These repeat the ranking, or run a transformer, so they multiply the cost.
_EXPLAIN_FACTOR = 6
_RECFORMER_FACTOR = 10


def history_cost(length: int) -> int:
    """What a history of this length adds to a list's cost, in ordinary requests."""
    return length // _HISTORY_PER_UNIT


class FilterBody(Body):
    """Fields combine with AND, and the values of one field with OR."""

    categories: list[Name] = Field(
        [], max_length=MAX_LIST, fail_fast=True, description="Each with its subtree."
    )
    brands: list[Name] = Field([], max_length=MAX_LIST, fail_fast=True)
    tags: list[Name] = Field([], max_length=MAX_LIST, fail_fast=True)
    item_ids: list[Id] = Field([], max_length=MAX_FILTER_IDS, fail_fast=True)
    min_price: Number | None = None
    max_price: Number | None = None
    only_cold: bool = Field(False, description="Only products that training saw no event for.")

    @property
    def value_count(self) -> int:
        return sum(len(values) for _, values in self if isinstance(values, list))


class ListRequest(Body):
    """What every request for a list has."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"k": 10}]})

    k: int = Field(10, ge=1, le=MAX_K, strict=True)
    exclude: list[Id] = Field([], max_length=MAX_LIST, fail_fast=True)
    filter: FilterBody | None = None

    @property
    def cost(self) -> int:
        """The work of this list, in ordinary requests. A page of lists costs their sum."""
        return self._size() * self.cost_factor

    @property
    def cost_factor(self) -> int:
        return 1

    def _size(self) -> int:
        values = len(self.exclude) + (self.filter.value_count if self.filter else 0)
        return math.ceil(self.k / _RESULTS_PER_UNIT) + values // _FILTER_VALUES_PER_UNIT

    @property
    def is_costly(self) -> bool:
        """Whether it waits in the slow queue, where it cannot delay ordinary requests."""
        return self.k > 100 or (self.filter is not None and len(self.filter.item_ids) > 2000)

    def to_query(self, strategy: str) -> Query:
        wanted = Filter(**dict(self.filter)) if self.filter else Filter()
        return Query(time.time(), k=self.k, exclude=self.exclude, filter=wanted, strategy=strategy)


class SeedRequest(ListRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"item_ids": ["sku-1"], "k": 10}]})

    item_ids: list[Id] = Field(
        max_length=MAX_LIST, fail_fast=True, description="One product, or a cart."
    )

    def _size(self) -> int:
        return super()._size() + history_cost(len(self.item_ids))

    @property
    def is_costly(self) -> bool:
        return super().is_costly or len(self.item_ids) > 50

    def to_query(self, strategy: str) -> Query:
        return replace(super().to_query(strategy), item_ids=self.item_ids)


class HistoryEntry(Body):
    item_id: Id
    event_type: EventName | None = None
    timestamp: Time | None = None
    order_id: Id | None = None


def _bare_id_as_entry(value: Any) -> Any:
    return value if isinstance(value, dict) else {"item_id": value}


class RecommendRequest(ListRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["sku-1"], "k": 10}]})

    history: list[
        Annotated[
            HistoryEntry,
            BeforeValidator(_bare_id_as_entry, json_schema_input_type=Id | HistoryEntry),
        ]
    ] = Field(
        [],
        max_length=MAX_LIST,
        fail_fast=True,
        description="Oldest first; it follows the stored history.",
    )
    user_id: Id | None = Field(None, description="With a token, its own user is the default.")
    model: ModelName = "auto"
    merge: Merge = Field("sum", description="How EAGER's two streams merge.")
    exclude_seen: SeenRule | Literal["auto"] = "auto"
    explain: bool = Field(False, description="Give each item a `reason`.")

    @property
    def cost_factor(self) -> int:
        model_factor = _RECFORMER_FACTOR if self.model == "recformer" else 1
        return model_factor * (_EXPLAIN_FACTOR if self.explain else 1)

    def _size(self) -> int:
        return super()._size() + history_cost(len(self.history))

    @property
    def is_costly(self) -> bool:
        return super().is_costly or self.cost_factor > 1

    def to_query(self, strategy: str) -> Query:
        return replace(
            super().to_query(strategy),
            history=self._entries(),
            model=self.model,
            merge=self.merge,
            exclude_seen=self.exclude_seen,
            explain=self.explain,
        )

    def _entries(self) -> list[Entry]:
        """Entries with a name that is ignored, such as remove_from_cart, are left out."""
        entries = []
        for entry in self.history:
            kind = canonical_type(entry.event_type) if entry.event_type else None
            if kind or not entry.event_type:
                entries.append(Entry(entry.item_id, kind, entry.timestamp, entry.order_id))
        return entries


class RecommendedItem(BaseModel):
    item_id: str
    score: float = Field(
        description="Falls along the list. Without the secret key it tells only the position."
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


class Recommendations(BaseModel):
    recommendation_id: str = Field(description="Send it back with the events that it led to.")
    model: str
    model_version: str
    unknown_items: list[str]
    degraded: bool = Field(description="The store was down, so this answer did not use it.")
    items: list[RecommendedItem]

    @classmethod
    def of(cls, served: ServedList, *, true_scores: bool) -> Self:
        """Without `true_scores`, a score tells only the item's position.

        Scores follow counts of events, so a caller that adds an event of its own and asks again
        could work out how many others have bought a product.
        """
        answer = served.answer
        items = [
            RecommendedItem(
                item_id=found.item.item_id,
                score=found.score if true_scores else math.log(1 / position),
                source=found.source,
                streams=found.streams,
                is_cold=found.is_cold,
                title=found.item.title,
                brand=found.item.brand,
                categories=found.item.categories,
                price=found.item.price,
                url=found.item.url,
                image_url=found.item.image_url,
                reason=found.reason,
            )
            for position, found in enumerate(answer.items, 1)
        ]
        return cls(
            recommendation_id=served.recommendation_id,
            model=answer.model,
            model_version=served.model_version,
            unknown_items=answer.unknown_items,
            degraded=served.degraded,
            items=items,
        )
