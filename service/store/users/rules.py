"""Shoppers' events: the histories that requests read are also the log that training reads."""

import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from service.settings import DAY, Settings
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.entity import Entity, Row
from service.store.errors import MergeConflictError, StoreUnavailableError
from service.store.migrations import Migration
from service.store.trends.rules import Trends
from service.store.users import sqlite
from service.store.users.protocol import Event, Outcome, Retention, Sender, User, UserStorage
from service.store.users.redis import RedisUsers
from service.store.users.sqlite import SqliteUsers


class Tally(NamedTuple):
    accepted: int
    duplicates: int
    erased: int


class Users(Entity):
    name = "users"
    migrations = (Migration("users-1-tables", sqlite.TABLES),)

    def __init__(self, connection: Connection, settings: Settings, trends: Trends) -> None:
        retention = Retention(
            settings.retention_days * DAY, settings.max_user_events, settings.max_events
        )
        self._storage: UserStorage = (
            SqliteUsers(connection, retention)
            if isinstance(connection, SqliteConnection)
            else RedisUsers(connection, retention)
        )
        self._trends = trends
        self._max_user_events = settings.max_user_events

    async def add(
        self, events: Iterable[Event], now: float, sender: Sender = Sender.BACKEND
    ) -> Tally:
        results = await self._append(map(_identified, events), sender, now)
        # The events are safe by now. Failing the request would only invite a pointless retry.
        with suppress(StoreUnavailableError):
            if sender is not Sender.UNDATED_FILE:
                await self._trends.count((e for e, how in results if how is Outcome.STORED), now)
        counts = Counter(outcome for _, outcome in results)
        accepted = counts[Outcome.STORED] + counts[Outcome.UNCOUNTED]
        return Tally(accepted, counts[Outcome.DUPLICATE], counts[Outcome.ERASED])

    async def _append(
        self, events: Iterable[Event], sender: Sender, now: float
    ) -> list[tuple[Event, Outcome]]:
        batches: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            batches[event.user_id].append(event)
        if not batches:
            return []
        results: list[tuple[Event, Outcome]] = []
        forwarded: list[Event] = []
        replies = await self._storage.append(batches, sender, now)
        for batch, reply in zip(batches.values(), replies, strict=True):
            if reply.merged_into is None:
                results += zip(batch, reply.outcomes, strict=True)
            else:
                owner = (await self._path(reply.merged_into, now))[-1]
                forwarded += (event._replace(user_id=owner) for event in batch)
        return results + await self._append(forwarded, sender, now)

    async def history(self, user_id: str, limit: int, now: float, *, follow: bool) -> User:
        """A merged guest has no history of its own. With `follow` it reads the customer's."""
        user = await self._storage.user(user_id, limit, now)
        if user.merged_into is None:
            return user
        if not follow:
            return user._replace(events=[])
        owner = (await self._path(user.merged_into, now))[-1]
        return User(user_id, (await self._storage.user(owner, limit, now)).events, owner)

    def log(self, now: float) -> AsyncIterator[list[Event]]:
        return self._storage.all_events(now)

    async def merge(self, guest: str, customer: str, now: float) -> str:
        """Move a guest's events to a customer, and return the id that now owns them.

        The two may live on different Redis nodes, so this is a series of steps that can each be
        repeated: sending an interrupted merge again finishes it.
        """
        owner = (await self._path(customer, now))[-1]
        if owner == guest:
            if customer == guest:
                return owner
            raise MergeConflictError(f"{customer!r} is already merged into {guest!r}")
        target = await self._storage.link(guest, owner, now)
        try:
            if (await self._path(target, now))[-1] != owner:
                raise MergeConflictError(f"{guest!r} is already merged into another user")
        except _LoopError:
            await self._storage.unlink(guest)
            raise MergeConflictError(f"{customer!r} is being merged into {guest!r}") from None
        await self._storage.adopt(owner, [*await self._storage.guests(guest), guest], now)
        events = (await self._storage.user(guest, self._max_user_events, now)).events
        await self._append((e._replace(user_id=owner) for e in events), Sender.BACKEND, now)
        await self._storage.drop_events(guest)
        return owner

    async def erase(self, user_id: str, now: float) -> None:
        """Erase the person behind any of their ids: the customer and every merged guest."""
        path = await self._path(user_id, now)
        guests = {guest for known in path for guest in await self._storage.guests(known)}
        # The ids that lead to the others go last, so that a retry finds what is left.
        for known in [*guests.difference(path), *reversed(path)]:
            await self._storage.erase(known, now)

    def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        return self.log(now)

    async def load(self, rows: Iterable[Row], now: float) -> None:
        await self._append((Event(*row) for row in rows), Sender.BACKEND, now)

    async def sweep(self, now: float) -> None:
        await self._storage.sweep(now)

    async def _path(self, user_id: str, now: float) -> list[str]:
        """The id, then each id that it was merged into."""
        path = [user_id]
        while target := (await self._storage.user(path[-1], 0, now)).merged_into:
            if target in path:
                raise _LoopError("two users are being merged into each other; send the merge again")
            path.append(target)
        return path


class _LoopError(StoreUnavailableError):
    """Two opposite merges raced. Whichever notices backs out, so this passes."""


def _identified(event: Event) -> Event:
    """With an id, an event survives a repeated merge or a re-imported export just once."""
    if event.event_id or event.order_id:
        return event
    return event._replace(event_id=secrets.token_hex(8))
