"""Counts lists, impressions and clicks, and credits carts and sales to the clicks before them."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import groupby
from typing import NamedTuple

from models.data.ids import GUEST_PREFIX
from models.data.tables import UNDOING_TYPES
from service.pacing import Pace
from service.settings import DAY, Settings
from service.store.attribution import sqlite
from service.store.attribution.ledger import Click, Ledger, Order, count_change
from service.store.attribution.ledgers import Draft, Ledgers
from service.store.attribution.list_ids import Described, Shown
from service.store.attribution.news import News
from service.store.attribution.protocol import AttributionStorage
from service.store.attribution.redis import RedisAttribution
from service.store.attribution.served import ServedLists
from service.store.attribution.tables import DailyTables
from service.store.clock import Clock
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.entity import Entity, Row
from service.store.migrations import Migration
from service.store.users.followers import Follower, Recorded
from service.store.users.protocol import Erasure, Event, Sender
from service.store.users.rules import Tally, Users

# To count each only once, the store remembers them for as long as they can arrive.
IMPRESSION_SECONDS = 2 * DAY  # after the list was served
CLICK_SECONDS = 30 * DAY  # a list in an e-mail may be opened weeks later
SHOPPERS_AT_ONCE = 250
_LEDGER_TYPES = ("cart", "purchase", *UNDOING_TYPES)


class Orders(NamedTuple):
    version: int  # rises with every change to the shopper's ledger; 0 if there is none
    orders: list[Order]


class Attribution(Entity, Follower):
    """Each shopper has a ledger, and each day has roll-ups that hold no shopper's id.

    A click or an order changes both in one atomic write, before it is acknowledged. Only the counts
    of served lists wait in memory.
    """

    name = "attribution"
    migrations = (Migration("attribution-1-tables", sqlite.TABLES),)

    def __init__(
        self, connection: Connection, settings: Settings, clock: Clock, users: Users
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._users = users
        self._zone = settings.zone
        self._window = settings.attribution_days * DAY
        self._storage: AttributionStorage = (
            sqlite.SqliteAttribution(connection)
            if isinstance(connection, SqliteConnection)
            else RedisAttribution(connection)
        )
        self._ledgers = Ledgers(self._storage, settings)
        self._served = ServedLists(self._storage)
        self.tables = DailyTables(self._storage)

    def day(self, moment: float) -> date:
        return datetime.fromtimestamp(moment, self._zone).date()

    async def load_keys(self) -> None:
        await self._served.load_keys()

    def serve(self, placement: str, variant: str | None, shown: Sequence[Shown], now: float) -> str:
        """Count a list, and give its `recommendation_id`. `flush` writes the counts."""
        return self._served.add(str(self.day(now)), placement, variant or "", shown, now)

    async def flush(self) -> None:
        """Also shares the signing key, so call it once before serving."""
        await self._served.flush()

    async def see(self, list_ids: Sequence[str], now: float) -> Tally:
        """Count each list as seen, once, on the day that it was served."""
        described = (self._describe(list_id, IMPRESSION_SECONDS, now) for list_id in list_ids)
        lists = [one for one in described if one]

        def edit(draft: Draft) -> None:
            for one in lists:
                if draft.mark(one.serial, one.issued + IMPRESSION_SECONDS):
                    key = str(self.day(one.issued)), one.placement, one.variant
                    draft.counts.add_lists(*key, "seen", 1, Counter(one.products))

        if not lists:
            return Tally(0, 0, 0)
        draft = await self._ledgers.edit([], (one.serial for one in lists), now, edit)
        return Tally(len(draft.new_marks), len(lists) - len(draft.new_marks), 0)

    async def recorded(self, records: Sequence[Recorded], sender: Sender, now: float) -> None:
        if sender is Sender.UNDATED_FILE:  # its sales belong to no day
            return
        received = self._clock.latest(now)
        news: dict[str, News] = defaultdict(lambda: News(received))
        for record in records:
            event = record.event
            if event.event_type in _LEDGER_TYPES:
                news[event.user_id].add_entry(record, str(self.day(event.timestamp)))
            elif event.event_type == "view" and (
                listed := self._describe(event.recommendation_id, CLICK_SECONDS, now)
            ):
                day, until = str(self.day(event.timestamp)), listed.issued + CLICK_SECONDS
                news[event.user_id].add_click(record, day, listed, until)
        async for part in Pace(SHOPPERS_AT_ONCE).slices(news.items()):
            await self._enter(part, now)

    def _describe(self, list_id: str | None, life: float, now: float) -> Described | None:
        """None unless Tandem issued the id within the last `life` seconds."""
        if not list_id or not self._settings.measure_lists:
            return None
        listed = self._served.describe(list_id)
        return listed if listed and self._clock.latest(now) < listed.issued + life else None

    async def _enter(self, news: Sequence[tuple[str, News]], now: float) -> None:
        def edit(draft: Draft) -> None:
            for user_id, own in news:
                if not draft.ledgers[digest(user_id)].moved_to:
                    own.enter(draft, user_id, self._window)

        names = [digest(user_id) for user_id, _ in news]
        marks = [mark for _, own in news for _, mark, _ in own.clicks]
        draft = await self._ledgers.edit(names, marks, now, edit)
        heirs = (draft.ledgers[name].moved_to for name in names)
        if moved := [(heir, own) for heir, (_, own) in zip(heirs, news, strict=True) if heir]:
            await self._enter(moved, now)

    async def merged(self, guest: str, owner: str, now: float) -> None:
        def edit(draft: Draft) -> None:
            given, own = draft.ledgers[digest(guest)], draft.ledgers[digest(owner)]
            if given.size or own.moved_to:
                both = self._union(own, given, owner)
                count_change(draft.counts, given, Ledger())
                count_change(draft.counts, own, both)
                draft.ledgers[digest(owner)] = both
            if given.moved_to != owner:
                draft.ledgers[digest(guest)] = Ledger(moved_to=owner)

        await self._ledgers.edit([digest(guest), digest(owner)], [], now, edit)

    def _union(self, own: Ledger, other: Ledger, user_id: str) -> Ledger:
        both = own.joined(other.clicks, other.entries, self._window)
        forgotten = max(own.forgotten_until, other.forgotten_until)
        return replace(both, user_id=user_id, forgotten_until=forgotten, moved_to=None)

    async def erased(self, erasures: Mapping[str, Erasure], now: float) -> None:
        """The totals stay as they are."""

        def edit(draft: Draft) -> None:
            for name, erasure in erasures.items():
                left = _without_erased(draft.ledgers[name], erasure)
                until = max(left.erased_until, erasure.until)
                draft.ledgers[name] = replace(left if left.size else Ledger(), erased_until=until)

        await self._ledgers.edit(erasures, [], now, edit)

    async def orders(self, user_id: str) -> Orders:
        """The shopper's orders as the reports count them. A merged guest has none."""
        ((version, text),), _ = await self._storage.read([digest(user_id)], [])
        return Orders(version, Ledger.from_text(text).orders())

    async def name_products(self, user_id: str, products: Mapping[str, str], now: float) -> None:
        """Say which products some item ids turned out to be, so that their sales are credited."""

        def edit(draft: Draft) -> None:
            before = draft.ledgers[digest(user_id)]
            if (after := before.with_products(products, self._window)) != before:
                count_change(draft.counts, before, after)
                draft.ledgers[digest(user_id)] = after

        await self._ledgers.edit([digest(user_id)], [], now, edit)

    async def buyers(self, order_ids: Iterable[str]) -> dict[str, str]:
        """Who placed each of those orders that the reports count."""
        found: dict[str, str] = {}
        async for part in Pace().slices(dict.fromkeys(order_ids)):
            user_ids = await self._storage.buyers([digest(order_id) for order_id in part])
            found |= {order: user for order, user in zip(part, user_ids, strict=True) if user}
        return found

    async def with_buyers(self, events: Sequence[Event]) -> list[Event]:
        """Give a refund that names no shopper to its order's buyer; if there is none, drop it."""

        def lacks_buyer(event: Event) -> bool:
            from_file = f"{GUEST_PREFIX}{event.order_id}"
            return event.event_type == "refund" and event.user_id in ("", from_file)

        orders = {event.order_id or "" for event in events if lacks_buyer(event)}
        if not orders:
            return list(events)
        buyers = await self.buyers(orders)
        buyers |= {
            e.order_id: e.user_id for e in events if e.event_type == "purchase" and e.order_id
        }
        named = (
            e._replace(user_id=buyers.get(e.order_id or "", e.user_id)) if lacks_buyer(e) else e
            for e in events
        )
        return [event for event in named if event.user_id or event.event_type != "refund"]

    async def clicks(self) -> AsyncIterator[list[tuple[str, Click]]]:
        """Pages of the clicks that were counted, each with its shopper's id."""
        async for texts in self._storage.all_ledgers():
            ledgers = map(Ledger.from_text, texts)
            yield [(one.user_id, click) for one in ledgers for click in one.clicks if click.counted]

    async def sweep(self, now: float) -> None:
        earliest = self._clock.earliest(now)
        await self._ledgers.sweep(earliest)
        await self._storage.drop_marks(earliest)
        await self.tables.sweep(self.day(earliest))

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        yield [("key", key) for key in sorted(await self._storage.signing_keys())]
        async for texts in self._storage.all_ledgers():
            yield [("ledger", text) for text in texts if Ledger.from_text(text).size]
        async for marks in self._storage.all_marks():
            yield [("mark", *mark) for mark in marks]
        async for table in self.tables.dump():
            yield [("table", *table)]

    async def load(self, rows: Iterable[Row], now: float) -> None:
        for kind, group in groupby(rows, key=lambda row: row[0]):
            async for part in Pace(SHOPPERS_AT_ONCE).slices(row[1:] for row in group):
                if kind == "key":
                    await self._storage.add_signing_keys([key for (key,) in part])
                elif kind == "ledger":
                    await self._load_ledgers([Ledger.from_text(text) for (text,) in part], now)
                elif kind == "mark":
                    await self._load_marks(dict(map(tuple, part)), now)
                else:
                    for name, packed in part:
                        await self.tables.load(name, packed)

    async def _load_ledgers(self, ledgers: Sequence[Ledger], now: float) -> None:
        """Nothing is counted, since the backup's tables have these entries already."""
        owned = []
        for ledger in ledgers:
            user = await self._users.history(ledger.user_id, 0, now, follow=True)
            owner = user.merged_into or ledger.user_id
            for user_id in {ledger.user_id, owner}:
                ledger = _without_erased(ledger, await self._users.erasure(user_id))
            if ledger.size:
                owned.append((owner, ledger))

        def edit(draft: Draft) -> None:
            for owner, ledger in owned:
                own = draft.ledgers[digest(owner)]
                if (both := self._union(own, ledger, owner)) != own:
                    draft.ledgers[digest(owner)] = both

        await self._ledgers.edit((digest(owner) for owner, _ in owned), [], now, edit)

    async def _load_marks(self, marks: Mapping[str, float], now: float) -> None:
        def edit(draft: Draft) -> None:
            for mark, until in marks.items():
                draft.mark(mark, until)

        await self._ledgers.edit([], marks, now, edit)


def _without_erased(ledger: Ledger, erasure: Erasure) -> Ledger:
    return ledger.without(lambda one: one.received < erasure.until or erasure.covers(one.timestamp))
