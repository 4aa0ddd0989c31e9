"""Shoppers' events: the histories that requests read are also the log that training reads."""

import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import groupby
from typing import NamedTuple

from models.data.tables import EVENT_TYPES, UNDOING_TYPES
from models.data.undoing import WHOLE_ORDER, units_left
from service.pacing import Pace
from service.settings import DAY, Settings
from service.store.clock import Clock
from service.store.connections import Connection
from service.store.connections.leases import leased
from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.entity import Entity, Row
from service.store.errors import MergeConflictError, StoreUnavailableError
from service.store.migrations import Migration
from service.store.trends.rules import Action, Trends
from service.store.users import redis, sqlite
from service.store.users.followers import Follower, Recorded
from service.store.users.protocol import (
    Arrival,
    Caps,
    Erasure,
    Event,
    Link,
    Listing,
    Outcome,
    Sender,
    User,
    UserStorage,
    microseconds,
)

MIN_LEASE_WAIT = 3  # seconds that a merge or an erasure waits for another of the same person
# A merge that began this long before a backup may still be moving events, or be misdated.
MERGE_MARGIN_SECONDS = 600


class Tally(NamedTuple):
    """What became of a batch of events."""

    accepted: int
    duplicates: int
    erased: int


class Users(Entity):
    """Each person's events are kept under one id, their *owner*. Their other ids link to it.

    A person's ids may live on different Redis nodes, so a merge or an erasure is a series of
    steps. It holds a lease on the owner, which keeps others from changing the same person, and
    each step can be repeated: sending an interrupted request again finishes it. Events take no
    lease, since storing them and following a link is one atomic step.
    """

    name = "users"
    migrations = (
        Migration("users-1-tables", sqlite.TABLES),
        Migration("users-2-erased-times", sqlite.ERASED_TIMES),
        Migration("users-3-expiry", sqlite.ARRIVAL_INDEX, redis.leave_expiry_to_sweeps),
        Migration("users-4-event-count", sqlite.EVENT_COUNT),
    )

    def __init__(
        self, connection: Connection, settings: Settings, clock: Clock, trends: Trends
    ) -> None:
        self._connection = connection
        self._clock = clock
        self._trends = trends
        self.followers: list[Follower] = []
        self._max_user_events = settings.max_user_events
        self._retention_seconds = settings.retention_days * DAY
        self._lease_wait = max(settings.store_timeout, MIN_LEASE_WAIT)
        caps = Caps(settings.max_user_events, settings.max_events)
        self._storage: UserStorage = (
            sqlite.SqliteUsers(connection, caps)
            if isinstance(connection, SqliteConnection)
            else redis.RedisUsers(connection, caps, self._retention_seconds)
        )

    async def add(
        self,
        events: Iterable[Event],
        now: float,
        sender: Sender = Sender.BACKEND,
        *,
        address: str | None = None,
        catalogue: Callable[[str], Listing] = Listing,
    ) -> Tally:
        """Store events, tell the followers, and count those of catalogue items towards trending.

        `address` is where a browser sent them from. Impressions are for the followers alone.
        """
        received, catalogue = self._clock.latest(now), cache(catalogue)
        arrivals, impressions = [], []
        for event in events:
            if event.event_type == "impression":
                impressions.append(Recorded(event, True, "", False))
                continue
            if event.price is None and event.event_type in ("cart", "purchase"):
                event = event._replace(price=catalogue(event.item_id).price)
            arrivals.append(Arrival(_with_id(event), received))
        results = await self._append(arrivals, sender, now)
        records = [
            Recorded(
                event, outcome is Outcome.STORED, listing.product_id, listing.in_catalogue, address
            )
            for event, outcome in results
            if outcome is not Outcome.ERASED
            for listing in [catalogue(event.item_id)]
        ]
        if sender is not Sender.UNDATED_FILE:
            # The events are safe by now. Failing the request would only invite a pointless retry.
            with suppress(StoreUnavailableError):
                new = [record.event for record in records if record.is_new]
                await self._count_trends(new, catalogue, address, now)
        for follower in self.followers:
            await follower.recorded([*records, *impressions], sender, now)
        counts = Counter(outcome for _, outcome in results)
        return Tally(counts[Outcome.STORED], counts[Outcome.DUPLICATE], counts[Outcome.ERASED])

    async def recount(
        self, events: Sequence[Event], catalogue: Callable[[str], Listing], now: float
    ) -> None:
        """Count stored events whose items were unknown at first: in trends, and views as clicks."""
        await self._count_trends(events, catalogue, None, now)
        views = (event for event in events if event.event_type == "view")
        records = [Recorded(e, False, catalogue(e.item_id).product_id, True) for e in views]
        for follower in self.followers:
            await follower.recorded(records, Sender.BACKEND, now)

    async def _count_trends(
        self,
        new: Sequence[Event],
        catalogue: Callable[[str], Listing],
        address: str | None,
        now: float,
    ) -> None:
        """A shopper's part in an item that they took back is counted afresh from what is left."""
        undoers = {event.user_id for event in new if event.event_type in UNDOING_TYPES}
        counted = [event for event in new if event.user_id not in undoers]
        for user_id in undoers:
            own = [event for event in new if event.user_id == user_id]
            user = await self.history(user_id, self._max_user_events, now, follow=False)
            items = {event.item_id for event in own}
            orders = {event.order_id for event in own if event.item_id == WHOLE_ORDER}
            undone = {e.item_id for e in user.undone if e.item_id in items or e.order_id in orders}
            await self._trends.transfer(undone, user_id, None, now)
            items |= undone
            counted += [e for e in user.events if e.item_id in items or e.order_id in orders]
        actions = (
            Action(event.user_id, event.item_id, event.event_type, event.timestamp)
            for event in counted
            if event.event_type in EVENT_TYPES and catalogue(event.item_id).in_catalogue
        )
        await self._trends.count(actions, now, address)

    async def _append(
        self, arrivals: Iterable[Arrival], sender: Sender, now: float
    ) -> list[tuple[Event, Outcome]]:
        """Store each event under its user's owner. The events come back with that id."""
        batches: dict[str, list[Arrival]] = defaultdict(list)
        for arrival in arrivals:
            batches[arrival.event.user_id].append(arrival)
        if not batches:
            return []
        results: list[tuple[Event, Outcome]] = []
        forwarded: list[Arrival] = []
        replies = await self._storage.append(batches, sender, self._expired(now))
        for (user_id, batch), reply in zip(batches.items(), replies, strict=True):
            if reply.merged_into is None:
                results += zip((event for event, _ in batch), reply.outcomes, strict=True)
                continue
            owner = await self._owner(reply.merged_into)
            erasure = await self._storage.erasure(user_id)  # it may be from before the merge
            for event, received in batch:
                if erasure.covers(event.timestamp, sender):
                    results.append((event, Outcome.ERASED))
                else:
                    forwarded.append(Arrival(event._replace(user_id=owner), received))
        return results + await self._append(forwarded, sender, now)

    async def history(self, user_id: str, limit: int, now: float, *, follow: bool) -> User:
        """A merged guest has no history of its own. With `follow` it reads the customer's."""
        expired = self._expired(now)
        user = await self._storage.user(user_id, limit, expired)
        if user.merged_into is None:
            return _after_undoing(user)
        if not follow:
            return user._replace(events=[])
        owner = await self._owner(user.merged_into)
        events = (await self._storage.user(owner, limit, expired)).events
        return _after_undoing(User(user_id, events, owner))

    async def log(
        self, now: float, wanted: Callable[[float], bool] = lambda received: True
    ) -> AsyncIterator[list[Event]]:
        """Pages of everyone's events, refunds and removals too, equal times in arrival order."""
        async for page in self._storage.all_arrivals(self._expired(now)):
            yield [event for event, received in page if wanted(received)]

    def user_ids(self, now: float) -> AsyncIterator[list[str]]:
        """Pages of the ids that have events, each once."""
        return self._storage.user_ids(self._expired(now))

    async def merge(self, guest: str, customer: str, now: float) -> str:
        """Move a guest's events to a customer, and return the id that now owns them."""
        return await self._merge(Link(guest, customer, self._clock.latest(now)), now)

    async def _merge(self, link: Link, now: float) -> str:
        guest, customer, time = link
        async with self._leased_owners(guest, customer) as (guests_owner, owner):
            if owner == guest:
                if customer == guest:
                    return owner
                raise MergeConflictError(f"{customer!r} is already merged into {guest!r}")
            if guests_owner not in (guest, owner):
                raise MergeConflictError(f"{guest!r} is already merged into another user")
            # The guest's own guests go straight to the owner too, which keeps chains short.
            for user_id in [guest, *await self._ids_merged_into(guest, {guest, owner})]:
                await self._storage.link(Link(user_id, owner, time))
                await self._move_events(user_id, owner, now)
                for follower in self.followers:
                    await follower.merged(user_id, owner, now)
        return owner

    async def _move_events(self, guest: str, owner: str, now: float) -> None:
        if arrivals := await self._storage.arrivals(guest):
            moved = (Arrival(event._replace(user_id=owner), time) for event, time in arrivals)
            await self._append(moved, Sender.BACKEND, now)
            await self._trends.transfer({e.item_id for e, _ in arrivals}, guest, owner, now)
            await self._storage.drop_events(guest)

    async def erase(self, user_id: str, now: float) -> None:
        """Erase the person behind any of their ids: the customer and every merged guest."""
        async with self._leased_owners(user_id) as (owner,):
            path = await self._path(user_id)
            others = [i for i in await self._ids_merged_into(owner, {owner}) if i not in path]
            # The ids that lead to the others go last, so that a retry finds what is left.
            ids = [*reversed(others), *reversed(path)]
            events = {i: [event for event, _ in await self._storage.arrivals(i)] for i in ids}
            until = self._clock.steady(now)
            times = {event.timestamp for of_one in events.values() for event in of_one}
            erasure = Erasure(until, frozenset(microseconds(t) for t in times if t > until))
            # For every id, because an old export has the person's events under any of them.
            await self._record_erasures({digest(known): erasure for known in ids}, now)
            for known in ids:
                await self._drop_erased(known, events[known], now)
            for known in ids:
                await self._storage.unlink(known)
                await self._storage.drop_guests(known)
        await self._storage.scrub()

    async def erasure(self, user_id: str) -> Erasure:
        """What was erased of this id, which a restored backup must not bring back."""
        return await self._storage.erasure(user_id)

    def erasures(self) -> AsyncIterator[dict[str, Erasure]]:
        """Pages of every erasure, by the digest of its id."""
        return self._storage.all_erasures()

    async def _record_erasures(self, erasures: dict[str, Erasure], now: float) -> None:
        await self._storage.record_erasures(erasures)
        for follower in self.followers:
            await follower.erased(erasures, now)

    async def _drop_erased(self, user_id: str, events: Iterable[Event], now: float) -> None:
        await self._trends.transfer({event.item_id for event in events}, user_id, None, now)
        await self._storage.drop_erased(user_id)

    async def sweep(self, now: float) -> None:
        await self._storage.sweep(self._clock.earliest(now), self._expired(now))

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        expired = self._expired(now)
        async for arrivals in self._storage.all_arrivals(expired):
            yield [("event", *arrival) for arrival in arrivals]
        recently_merged = set()
        async for links in self._storage.all_links():
            yield [("link", *link) for link in links]
            recently_merged |= {k.customer for k in links if k.time > now - MERGE_MARGIN_SECONDS}
        # A merge may have moved events to a customer whom the first pass had already left behind.
        for customer in recently_merged:
            for user_id in await self._path(customer):
                arrivals = await self._storage.arrivals(user_id)
                yield [("event", *arrival) for arrival in arrivals if arrival.received > expired]
        # Last, so that the backup has the record of anyone who was erased while it was made.
        async for erasures in self._storage.all_erasures():
            yield [("erasure", name, e.until, sorted(e.later)) for name, e in erasures.items()]

    async def load(self, rows: Iterable[Row], now: float) -> None:
        for kind, group in groupby(rows, key=lambda row: row[0]):
            if kind == "event":
                arrivals = (Arrival(Event(*event), received) for _, event, received in group)
                async for part in Pace().slices(arrivals):
                    await self._append(part, Sender.BACKEND, now)
            elif kind == "link":
                for _, *link in group:
                    await self._load_link(Link(*link), now)
            else:
                erasures = {name: Erasure(at, frozenset(later)) for _, name, at, later in group}
                await self._load_erasures(erasures, now)

    async def _load_link(self, link: Link, now: float) -> None:
        for user_id in (link.guest, link.customer):
            if (await self._storage.erasure(user_id)).covers(link.time):
                return
        with suppress(MergeConflictError):  # the store's own merge stands
            await self._merge(link, now)

    async def _load_erasures(self, erasures: dict[str, Erasure], now: float) -> None:
        """A record has only the digest of its id, so the whole store is searched for the people."""

        def is_erased(user_id: str, time: float) -> bool:
            return erasures.get(digest(user_id), Erasure()).covers(time)

        async for part in Pace().slices(erasures.items()):
            await self._record_erasures(dict(part), now)
        erased_events = defaultdict(list)
        async for arrivals in self._storage.all_arrivals(expired=0):
            for event, _ in arrivals:
                if is_erased(event.user_id, event.timestamp):
                    erased_events[event.user_id].append(event)
        for user_id, events in erased_events.items():
            await self._drop_erased(user_id, events, now)
        async for links in self._storage.all_links():
            for guest, customer, time in links:
                if is_erased(guest, time) or is_erased(customer, time):
                    await self._storage.unlink(guest)
        await self._storage.scrub()

    def _expired(self, now: float) -> float:
        return self._clock.earliest(now) - self._retention_seconds

    @asynccontextmanager
    async def _leased_owners(self, *user_ids: str) -> AsyncIterator[list[str]]:
        """The owner of each id, which nobody else can merge or erase until the block ends."""
        owners = [await self._owner(user_id) for user_id in user_ids]
        while True:
            leased_owners, names = owners, {digest(owner) for owner in owners}
            async with leased(self._connection, names, wait=self._lease_wait):
                # They may have been merged or erased while this waited for the lease.
                owners = [await self._owner(user_id) for user_id in user_ids]
                if owners == leased_owners:
                    yield owners
                    return

    async def _ids_merged_into(self, user_id: str, person: set[str]) -> list[str]:
        """The id's guests, then their guests. One that now leads to another person is left out."""
        found = {user_id: None}
        waiting = [user_id]
        while waiting:
            for guest in await self._storage.guests(waiting.pop()):
                if guest not in found and await self._owner(guest) in person:
                    found[guest] = None
                    waiting.append(guest)
        return list(found)[1:]

    async def _owner(self, user_id: str) -> str:
        return (await self._path(user_id))[-1]

    async def _path(self, user_id: str) -> list[str]:
        """The id, then each id that it was merged into."""
        path = [user_id]
        while target := (await self._storage.user(path[-1], 0, 0)).merged_into:
            if target in path:
                # Workers of older releases take no lease, so their opposite merges can leave a
                # loop. Everyone who meets it breaks the same link.
                await self._storage.unlink(min(path[path.index(target) :]))
                return await self._path(user_id)
            path.append(target)
        return path


def _after_undoing(user: User) -> User:
    if not (left := units_left(user.events)):
        return user
    kept, undone = [], []
    for position, event in enumerate(user.events):
        if left.get(position) == 0:
            undone.append(event)
        else:
            kept.append(event._replace(quantity=left.get(position, event.quantity)))
    return user._replace(events=kept, undone=undone)


def _with_id(event: Event) -> Event:
    """With an id, an event survives a repeated merge or a re-imported export just once."""
    if event.event_id or event.order_id:
        return event
    return event._replace(event_id=secrets.token_hex(8))
