"""Events, links and erasures in Redis, spread over shards that a cluster can place freely."""

import json
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, TypeVar

from service.store.connections.redis import RedisConnection, for_each
from service.store.digests import digest
from service.store.users import redis_scripts as scripts
from service.store.users.protocol import (
    ERASURE_SECONDS,
    MAX_GUESTS,
    RECOUNT_SECONDS,
    Appended,
    Event,
    Outcome,
    Retention,
    Sender,
    User,
)

T = TypeVar("T")
R = TypeVar("R")

SHARDS = 64
USER_KEYS = ("events", "marks", "counted", "into", "guests", "erased")
AT_ONCE = 8  # a bulk job leaves most connections to requests
SWEEP_PAGE = 20


class RedisUsers:
    def __init__(self, connection: RedisConnection, retention: Retention) -> None:
        self._connection = connection
        self._prefix = connection.prefix
        self._retention = retention
        self._life = math.ceil(retention.seconds)

    async def append(
        self, batches: Mapping[str, Sequence[Event]], sender: Sender, now: float
    ) -> list[Appended]:
        limits = (sender.value, now, self._life, self._retention.user_events, RECOUNT_SECONDS)

        async def append(user_id: str) -> Appended:
            rows = [part for event in batches[user_id] for part in _packed(event)]
            outcomes, customer = await self._run(scripts.APPEND, user_id, *limits, *rows)
            return Appended([Outcome(letter) for letter in outcomes], customer or None)

        return await for_each(append, list(batches))

    async def user(self, user_id: str, limit: int, now: float) -> User:
        expired = now - self._retention.seconds
        rows, customer = await self._run(scripts.READ, user_id, limit, expired)
        return User(user_id, [Event(user_id, *row) for row in json.loads(rows)], customer or None)

    async def all_events(self, now: float) -> AsyncIterator[list[Event]]:
        for shard in range(SHARDS):
            keys = self._shard_keys(shard)
            user_ids: set[str] = set()  # a scan may name a user twice
            cursor = None
            while cursor != "0":
                cursor, page = await self._connection.read(scripts.SHARD_USERS, keys, cursor or "0")
                user_ids.update(page[::2])
            users = await for_each(
                lambda user_id: self.user(user_id, self._retention.user_events, now),
                sorted(user_ids),
            )
            yield [event for user in users for event in user.events]

    async def link(self, guest: str, customer: str, now: float) -> str:
        return str(await self._run(scripts.LINK, guest, customer, self._life))

    async def unlink(self, guest: str) -> None:
        await self._run(scripts.UNLINK, guest)

    async def guests(self, customer: str) -> list[str]:
        return list(await self._run(scripts.GUESTS, customer))

    async def adopt(self, customer: str, guests: Sequence[str], now: float) -> None:
        forgotten = await self._run(scripts.ADOPT, customer, now, self._life, MAX_GUESTS, *guests)
        await for_each(self.unlink, forgotten)

    async def drop_events(self, user_id: str) -> None:
        await self._run(scripts.DROP_EVENTS, user_id)

    async def erase(self, user_id: str, now: float) -> None:
        await self._run(scripts.ERASE, user_id, now, ERASURE_SECONDS)

    async def sweep(self, now: float) -> None:
        """Keys expire by themselves. This tidies the shards' lists, and holds the overall cap."""
        while leaving := await self._next_to_leave(now):
            await for_each(lambda user: self._run(scripts.DROP_EVENTS, *user), leaving)

    async def _next_to_leave(self, now: float) -> list[tuple[str, float]]:
        """The users who have been idle longest, with the time of each one's last write."""
        replies = await for_each(
            lambda shard: self._connection.read(
                scripts.IDLEST, self._shard_keys(shard), SWEEP_PAGE
            ),
            range(SHARDS),
        )
        totals, pages = zip(*map(json.loads, replies), strict=True)
        excess = sum(totals) - self._retention.events
        # Past the end of a full page, its shard may hold idler users than those in hand.
        ends = [float(page[-1][0]) for page in pages if len(page) == SWEEP_PAGE]
        horizon = min(ends, default=math.inf)
        idlest = sorted((float(time), user, size) for page in pages for time, user, size in page)
        leaving = []
        for time, user_id, size in idlest:
            if time > horizon or (excess <= 0 and time > now - self._retention.seconds):
                break
            leaving.append((user_id, time))
            excess -= size
        return leaving

    def _shard_keys(self, shard: int) -> list[str]:
        return [f"{self._prefix}:{{users-{shard}}}:{name}" for name in ("active", "sizes")]

    async def _run(self, script: str, user_id: str, *args: str | float) -> Any:
        # A digest keeps keys short, free of the id's braces, and anonymous after an erasure.
        name = digest(user_id)
        shard = int(name[:4], 16) % SHARDS
        keys = [f"{self._prefix}:{{users-{shard}}}:{kind}:{name}" for kind in USER_KEYS]
        return await self._connection.read(script, keys + self._shard_keys(shard), user_id, *args)


def _packed(event: Event) -> tuple[float, str, str]:
    marks = [
        digest(json.dumps([kind, value, event.item_id, event.event_type]), 8)
        for kind, value in (("event", event.event_id), ("order", event.order_id))
        if value is not None
    ]
    body = json.dumps(event[1:], ensure_ascii=False, separators=(",", ":"))
    return event.timestamp, event.item_id, marks[0] + marks[-1] + body
