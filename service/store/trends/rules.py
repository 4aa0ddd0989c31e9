"""Recent popularity, in which one shopper has one shopper's weight."""

import json
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple, get_args

from models.data.tables import EventType
from service.pacing import Pace
from service.settings import Settings
from service.store.clock import Clock
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.entity import Entity, Row
from service.store.migrations import Migration
from service.store.trends import sqlite
from service.store.trends.protocol import (
    MAX_ITEMS,
    MAX_SHARES,
    NEGLIGIBLE,
    Decay,
    Table,
    Transfer,
    TrendStorage,
    Vote,
)
from service.store.trends.redis import RedisTrends
from service.store.trends.sqlite import SqliteTrends

WEIGHTS: dict[EventType, int] = {"view": 1, "wishlist": 2, "cart": 3, "purchase": 5}
# Sessions cost nothing to start, so all the browsers at one address never outweigh one buyer.
MAX_ADDRESS_SHARE = WEIGHTS["purchase"]
READ_ITEMS = 5000  # deep enough for a filtered list


class Action(NamedTuple):
    """As much of an event as counts towards trending."""

    user_id: str
    item_id: str
    event_type: EventType
    timestamp: float


class Trends(Entity):
    """Each item's count is the sum, over shoppers, of their one weightiest event after decay."""

    name = "trends"
    migrations = (
        Migration("trends-1-tables", sqlite.TABLES),
        Migration("trends-2-shares", sqlite.SHARES),
    )

    def __init__(self, connection: Connection, settings: Settings, clock: Clock) -> None:
        self._half_life = settings.trending_half_life_hours * 3600
        self._clock = clock
        self._storage: TrendStorage = (
            SqliteTrends(connection)
            if isinstance(connection, SqliteConnection)
            else RedisTrends(connection)
        )

    async def count(
        self, actions: Iterable[Action], now: float, address: str | None = None
    ) -> None:
        """Count actions that the backend sent, or else a browser at the address."""
        decay = self._decay(now)
        weights: dict[tuple[str, str], float] = {}
        for user_id, item_id, event_type, timestamp in actions:
            weight = WEIGHTS[event_type] * decay.to_count(min(timestamp, decay.now))
            if weight > weights.get((user_id, item_id), NEGLIGIBLE):
                weights[user_id, item_id] = weight
        votes = [
            Vote(
                item_id,
                weight,
                _share_key("shopper", user_id, item_id),
                "" if address is None else _share_key("address", address, item_id),
            )
            for (user_id, item_id), weight in weights.items()
        ]
        if votes:
            await self._storage.vote(votes, decay, MAX_ADDRESS_SHARE)

    async def transfer(
        self, item_ids: Iterable[str], user_id: str, heir: str | None, now: float
    ) -> None:
        """Count a shopper's part in these items as the heir's; with no heir, as nobody's."""
        async for part in Pace().slices(item_ids):
            transfers = [
                Transfer(
                    item_id,
                    _share_key("shopper", user_id, item_id),
                    "" if heir is None else _share_key("shopper", heir, item_id),
                )
                for item_id in part
            ]
            await self._storage.transfer(transfers, self._decay(now))

    async def counts(self, now: float) -> dict[str, float]:
        """The present counts of the most popular items."""
        decay = self._decay(now)
        top = await self._storage.top(READ_ITEMS)
        counts = ((item_id, decay.to_count(decayed_score)) for item_id, decayed_score in top)
        return {item_id: count for item_id, count in counts if count > NEGLIGIBLE}

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        for table in get_args(Table):
            async for page in self._storage.pages(table):
                yield [(table, key, decayed_score) for key, decayed_score in page]

    async def load(self, rows: Iterable[Row], now: float) -> None:
        async for part in Pace().slices(rows):
            for table in get_args(Table):
                scores = {key: score for of_table, key, score in part if of_table == table}
                await self._storage.raise_scores(table, scores)

    async def sweep(self, now: float) -> None:
        faded = Decay(self._clock.earliest(now), self._half_life).to_score(NEGLIGIBLE)
        await self._storage.trim("items", faded, MAX_ITEMS)
        await self._storage.trim("shares", faded, MAX_SHARES)

    def _decay(self, now: float) -> Decay:
        return Decay(self._clock.steady(now), self._half_life)


def _share_key(kind: str, who: str, item_id: str) -> str:
    """A hash, so that the store holds no addresses, and no second list of who saw what."""
    return digest(json.dumps([kind, who, item_id]), 8)
