"""Recent popularity as one number for each item, which never needs to be decayed in place.

An item's heat is the time at which its decayed count is exactly 1. A single view has the heat
of its timestamp, and twice as many views are one half-life hotter.
"""

import math
from collections.abc import AsyncIterator, Iterable, Sequence

from models.data.tables import EventType
from service.settings import Settings
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.entity import Entity, Row
from service.store.migrations import Migration
from service.store.trends import sqlite
from service.store.trends.protocol import FADED, MAX_TRENDS, TrendStorage, combined_score
from service.store.trends.redis import RedisTrends
from service.store.trends.sqlite import SqliteTrends
from service.store.users.protocol import Event

WEIGHTS: dict[EventType, int] = {"view": 1, "wishlist": 2, "cart": 3, "purchase": 5}
READ_ITEMS = 5000


class Trends(Entity):
    name = "trends"
    migrations = (Migration("trends-1-tables", sqlite.TABLES),)

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._half_life = settings.trending_half_life_hours * 3600
        self._storage: TrendStorage = (
            SqliteTrends(connection)
            if isinstance(connection, SqliteConnection)
            else RedisTrends(connection)
        )

    async def count(self, events: Iterable[Event], now: float) -> None:
        half_life = self._half_life
        heats: dict[str, float] = {}
        for event in events:
            if event.timestamp > now - FADED * half_life:
                heat = min(event.timestamp, now) + half_life * math.log2(WEIGHTS[event.event_type])
                earlier = heats.get(event.item_id, -math.inf)
                heats[event.item_id] = combined_score(earlier, heat, half_life)
        if heats:
            await self._storage.add(heats, half_life)

    async def counts(self, now: float) -> dict[str, float]:
        """The weighted, decayed number of events for each of the hottest items."""
        hottest = await self._storage.top(READ_ITEMS)
        ages = ((item_id, (now - heat) / self._half_life) for item_id, heat in hottest)
        # The floor only matters just after the half-life setting was made much shorter.
        return {item_id: 2 ** -max(age, -64) for item_id, age in ages if age < FADED}

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        yield await self._storage.top(MAX_TRENDS)

    async def load(self, rows: Iterable[Row], now: float) -> None:
        stored = dict(await self._storage.top(MAX_TRENDS))
        await self._storage.add({i: score for i, score in rows if i not in stored}, self._half_life)

    async def sweep(self, now: float) -> None:
        await self._storage.sweep()
