"""The feed from which every worker builds its live statistics."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress

from service.pacing import Pace
from service.settings import DAY, Settings
from service.store.clock import Clock
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.entity import Entity, Row
from service.store.errors import StoreUnavailableError
from service.store.feed import sqlite
from service.store.feed.protocol import Edit, FeedStorage, Page, Stored
from service.store.feed.records import Line, Record
from service.store.feed.redis import RedisFeed
from service.store.migrations import Migration
from service.store.users.followers import Follower, Recorded
from service.store.users.protocol import Erasure, Sender, microseconds
from service.store.users.rules import Users

LONGEST_LIFE = 90 * DAY
_IN_FLIGHT = 600  # seconds after an erasure, in which a write from before it may still come
_DUMP_PAGE = 1000


class Feed(Entity, Follower):
    """The latest events of the shoppers who were active last, under the digests of their ids.

    A reader that has the records up to some version needs only those with higher ones, and replaces
    each shopper whole. So it catches up alike after a second, an outage or a restart.
    """

    name = "feed"
    migrations = (Migration("feed-1-table", sqlite.TABLES),)

    def __init__(
        self, connection: Connection, settings: Settings, clock: Clock, users: Users
    ) -> None:
        self._users = users
        self.limit = min(settings.live_events, settings.max_events)
        self._clock = clock
        # An event goes at its record's first write past this age, or this long after the last one.
        self._life = min(LONGEST_LIFE, settings.retention_days * DAY / 2)
        self._storage: FeedStorage = (
            sqlite.SqliteFeed(connection)
            if isinstance(connection, SqliteConnection)
            else RedisFeed(connection)
        )

    async def changes(self, after: int, limit: int) -> Page:
        return await self._storage.changes(after, limit)

    async def recorded(self, records: Sequence[Recorded], sender: Sender, now: float) -> None:
        """Unknown ids are kept too, since the writer may not have heard of a new product yet."""
        if sender is Sender.UNDATED_FILE or not self.limit:
            return
        steady, received = self._clock.steady(now), self._clock.latest(now)
        added: dict[str, list[Line]] = defaultdict(list)
        for event, is_new, _, _, address in records:
            if is_new and event.event_type != "impression":
                added[digest(event.user_id)].append(Line.of(event, steady, received, address))
        expired = self._expired(now)

        def edit(texts: Mapping[str, str]) -> dict[str, Stored]:
            return {
                shopper: Record.parse(text).with_lines(added[shopper], expired).stored()
                for shopper, text in texts.items()
            }

        # The events are safe by now, and the next training from the store will have them.
        with suppress(StoreUnavailableError):
            await self._update(list(added), edit, now)

    async def merged(self, guest: str, owner: str, now: float) -> None:
        source, target, expired = digest(guest), digest(owner), self._expired(now)

        def edit(texts: Mapping[str, str]) -> dict[str, Stored]:
            moved = Record.parse(texts[source])
            if not moved.lines:
                return {}
            return {
                source: moved._replace(lines=[]).stored(),
                target: Record.parse(texts[target]).with_lines(moved.lines, expired).stored(),
            }

        await self._update([source, target], edit, now)

    async def erased(self, erasures: Mapping[str, Erasure], now: float) -> None:
        """The empty record that remains tells the workers."""

        def edit(texts: Mapping[str, str]) -> dict[str, Stored]:
            return {
                shopper: Record(Record.parse(text).lines, until).with_lines((), 0).stored()
                for shopper, text in texts.items()
                if (until := erasures[shopper].until) > now - _IN_FLIGHT or text
            }

        await self._update(list(erasures), edit, now, even_if_full=True)

    async def sweep(self, now: float) -> None:
        await self._storage.trim(microseconds(self._expired(now)), self.limit)

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        version = 0
        while changes := (await self.changes(version, _DUMP_PAGE)).changes:
            records = ((change.shopper, Record.parse(change.text).lines) for change in changes)
            yield [(shopper, lines) for shopper, lines in records if lines]
            version = changes[-1].version

    async def load(self, rows: Iterable[Row], now: float) -> None:
        """The users are restored first, so the store knows of every erasure by now."""
        erased = {
            shopper: erasure.until
            async for page in self._users.erasures()
            for shopper, erasure in page.items()
        }
        saved: dict[str, list[Line]] = {}

        def edit(texts: Mapping[str, str]) -> dict[str, Stored]:
            edited = {}
            for shopper, text in texts.items():
                held = Record(Record.parse(text).lines, erased.get(shopper))
                missing = (line for line in saved[shopper] if line not in held.lines)
                if (record := held.with_lines(missing, self._expired(now))) != held:
                    edited[shopper] = record.stored()
            return edited

        async for part in Pace().slices(rows):
            saved = {shopper: list(map(Line._make, lines)) for shopper, lines in part}
            await self._update(list(saved), edit, now)

    async def _update(
        self, shoppers: Sequence[str], edit: Edit, now: float, *, even_if_full: bool = False
    ) -> None:
        if shoppers:
            version = microseconds(self._clock.steady(now))
            await self._storage.update(shoppers, edit, version, even_if_full=even_if_full)

    def _expired(self, now: float) -> float:
        return self._clock.earliest(now) - self._life
