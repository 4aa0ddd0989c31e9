"""Events, links and erasures in Redis, spread over shards that a cluster can place freely."""

import json
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from service.store.connections.redis import BACKSTOP_SECONDS, RedisConnection, for_each
from service.store.digests import digest
from service.store.users import redis_scripts as scripts
from service.store.users.protocol import (
    Appended,
    Arrival,
    Caps,
    Erasure,
    Link,
    Outcome,
    Sender,
    User,
)
from service.store.users.rows import from_row, to_row

SHARDS = 64  # a user's keys are found by it, so it never changes
SWEEP_PAGE = 20  # users that a sweep takes from each shard at a time


class RedisUsers:
    def __init__(self, connection: RedisConnection, caps: Caps, retention_seconds: float) -> None:
        self._connection = connection
        self._caps = caps
        self._key_life = math.ceil(retention_seconds) + BACKSTOP_SECONDS

    async def append(
        self, batches: Mapping[str, Sequence[Arrival]], sender: Sender, expired: float
    ) -> list[Appended]:
        limits = (sender.value, expired, self._key_life, self._caps.user_events)

        async def append(user_id: str) -> Appended:
            rows = [part for arrival in batches[user_id] for part in _packed(arrival)]
            outcomes, customer = await self._write(scripts.APPEND, user_id, *limits, *rows)
            return Appended([Outcome(letter) for letter in outcomes], customer or None)

        return await for_each(append, list(batches))

    async def user(self, user_id: str, limit: int, expired: float) -> User:
        rows, customer = await _read(self._connection, scripts.READ, user_id, limit, expired)
        events = [from_row((user_id, *row)) for row in json.loads(rows)]
        return User(user_id, events, customer or None)

    async def arrivals(self, user_id: str) -> list[Arrival]:
        rows = json.loads(await _read(self._connection, scripts.ARRIVALS, user_id))
        return [Arrival(from_row((user_id, *row)), received) for received, row in rows]

    async def all_arrivals(self, expired: float) -> AsyncIterator[list[Arrival]]:
        async for user_ids in self.user_ids(expired):
            users = await for_each(self.arrivals, user_ids)
            yield [arrival for user in users for arrival in user if arrival.received > expired]

    async def user_ids(self, expired: float) -> AsyncIterator[list[str]]:
        for shard in range(SHARDS):
            active = self._connection.members(_shard_key(self._connection, shard, "active"))
            yield sorted({user async for page in active for user, last in page if last > expired})

    async def drop_events(self, user_id: str) -> None:
        await self._write(scripts.DROP_EVENTS, user_id)

    async def link(self, link: Link) -> None:
        guest, customer, time = link
        # The two may be on different nodes. The list comes first, so that an erasure of the
        # customer finds the guest even if this is cut short.
        surplus = await self._write(scripts.ADD_GUEST, customer, guest, time, self._key_life)
        before = await self._write(scripts.LINK, guest, customer, time, self._key_life)
        if before not in ("", customer):
            await self._write(scripts.REMOVE_GUEST, before, guest)
        for forgotten in surplus:
            await self._write(scripts.UNLINK, forgotten, customer)
            await self._write(scripts.REMOVE_GUEST, customer, forgotten)

    async def unlink(self, guest: str) -> None:
        if customer := await self._write(scripts.UNLINK, guest):
            await self._write(scripts.REMOVE_GUEST, customer, guest)

    async def guests(self, customer: str) -> list[str]:
        return list(await _read(self._connection, scripts.GUESTS, customer))

    async def drop_guests(self, customer: str) -> None:
        await self._write(scripts.DROP_GUESTS, customer)

    def all_links(self) -> AsyncIterator[list[Link]]:
        return _all_links(self._connection)

    async def record_erasures(self, erasures: Mapping[str, Erasure]) -> None:
        async def record(name: str) -> None:
            until, later = erasures[name]
            keys = _user_keys(self._connection, name)
            await self._connection.write(scripts.RECORD_ERASURE, keys, "", until, *later)

        await for_each(record, list(erasures))

    async def erasure(self, user_id: str) -> Erasure:
        return await self._erasure(digest(user_id))

    async def _erasure(self, name: str) -> Erasure:
        keys = _user_keys(self._connection, name)
        until, later = await self._connection.read(scripts.ERASURE, keys)
        return Erasure(float(until), frozenset(map(int, later)))

    async def all_erasures(self) -> AsyncIterator[dict[str, Erasure]]:
        async for keys in self._connection.scan("users-*", "erased:*"):
            names = [key.rpartition(":")[2] for key in keys]
            yield dict(zip(names, await for_each(self._erasure, names), strict=True))

    async def drop_erased(self, user_id: str) -> None:
        await self._write(scripts.DROP_ERASED, user_id)

    async def scrub(self) -> None:
        """Redis's files are for its operator to rewrite."""

    async def sweep(self, now: float, expired: float) -> None:
        async def candidates(shard: int) -> Any:
            keys = [_shard_key(self._connection, shard, name) for name in scripts.SHARD_KEYS]
            reply = await self._connection.read(scripts.SWEEP_CANDIDATES, keys, SWEEP_PAGE, expired)
            return json.loads(reply)

        while True:
            totals, pages, old_links = zip(*await for_each(candidates, range(SHARDS)), strict=True)
            if leaving := _users_to_drop(pages, sum(totals) - self._caps.events, expired):
                await for_each(lambda user: self._write(scripts.DROP_EVENTS, *user), leaving)
            elif guests := [guest for page in old_links for guest in page]:
                await for_each(lambda guest: self._review_link(guest, now), guests)
            else:
                return

    async def _review_link(self, guest: str, now: float) -> None:
        """An old link stays for as long as its customer has events."""
        customer = (await self.user(guest, 0, 0)).merged_into
        if customer and (await self.user(customer, 1, 0)).events:
            await self._write(scripts.KEEP_LINK, guest, now, self._key_life)
        else:
            await self.unlink(guest)

    async def _write(self, script: str, user_id: str, *args: str | float) -> Any:
        keys = _user_keys(self._connection, digest(user_id))
        return await self._connection.write(script, keys, user_id, *args)


async def leave_expiry_to_sweeps(connection: RedisConnection) -> None:
    """A migration: keys used to expire with their events, which a jump of the clock set off."""
    # A sweep removes only the links in their shard's list, which older releases did not keep.
    async for links in _all_links(connection):
        await for_each(
            lambda link: connection.write(
                scripts.KEEP_LINK,
                _user_keys(connection, digest(link.guest)),
                link.guest,
                link.time,
                BACKSTOP_SECONDS,
            ),
            links,
        )
    async for keys in connection.scan("users-*", "*"):
        by_shard = defaultdict(list)
        for key in keys:
            shard, _, name = key.partition("}:")
            if not name.startswith(("erased", "counted")):
                by_shard[shard].append(key)
        await for_each(
            lambda some: connection.write(scripts.POSTPONE_EXPIRY, some), list(by_shard.values())
        )


async def _all_links(connection: RedisConnection) -> AsyncIterator[list[Link]]:
    """A key holds only the digest of its user's id, so guests are found in customers' lists."""

    async def links_in(guests_key: str) -> list[Link]:
        links = []
        async for page in connection.members(guests_key):
            for guest, time in page:
                _, customer = await _read(connection, scripts.READ, guest, 0, 0)
                if customer:
                    links.append(Link(guest, customer, time))
        return links

    async for keys in connection.scan("users-*", "guests:*"):
        yield [link for links in await for_each(links_in, keys) for link in links]


def _users_to_drop(pages: Sequence[Any], excess: int, expired: float) -> list[tuple[str, float]]:
    """From each shard's idlest users, those who must go, with the time of their last write."""
    # Past the end of a full page, its shard may hold idler users than those in hand.
    ends = [float(page[-1][0]) for page in pages if len(page) == SWEEP_PAGE]
    horizon = min(ends, default=math.inf)
    idlest = sorted((float(time), user, size) for page in pages for time, user, size in page)
    leaving = []
    for time, user_id, size in idlest:
        if time > horizon or (excess <= 0 and time > expired):
            break
        leaving.append((user_id, time))
        excess -= size
    return leaving


async def _read(connection: RedisConnection, script: str, user_id: str, *args: str | float) -> Any:
    return await connection.read(script, _user_keys(connection, digest(user_id)), user_id, *args)


def _user_keys(connection: RedisConnection, name: str) -> list[str]:
    """`name` is the id's digest: short, free of the id's braces, and anonymous after an erasure."""
    shard = int(name[:4], 16) % SHARDS
    names = [*(f"{kind}:{name}" for kind in scripts.USER_KEYS), *scripts.SHARD_KEYS]
    return [_shard_key(connection, shard, key_name) for key_name in names]


def _shard_key(connection: RedisConnection, shard: int, name: str) -> str:
    return connection.key(f"users-{shard}", name)


def _packed(arrival: Arrival) -> tuple[float, float, str]:
    """The three values that APPEND takes for each event."""
    row = to_row(arrival.event)
    _, item_id, event_type, _, timestamp, order_id, _, event_id, _ = row
    marks = [
        digest(json.dumps([kind, value, item_id, event_type]), 8)
        for kind, value in (("event", event_id), ("order", order_id))
        if value is not None
    ]
    body = json.dumps(row[1:], ensure_ascii=False, separators=(",", ":"))
    return timestamp, arrival.received, marks[0] + marks[-1] + body
