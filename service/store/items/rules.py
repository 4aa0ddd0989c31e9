"""The live catalogue in the store: single changes, whole files, and bundles."""

import math
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from time import monotonic

from models.data.tables import Item
from service.pacing import Pace
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.entity import Entity, Row
from service.store.items import sqlite
from service.store.items.protocol import Cursor, ItemStorage
from service.store.items.records import Action, Record, change, decode, inferred_time, removal
from service.store.items.redis import RedisItems
from service.store.items.sqlite import SqliteItems
from service.store.migrations import Migration

BUNDLE_MARKS = ("inferred", "listed")  # the times of the last bundles that joined, by their kind


class Items(Entity):
    """The catalogue's records, each merged field by field with every change that is made to it."""

    name = "items"
    migrations = (Migration("items-1-tables", sqlite.TABLES),)

    def __init__(self, connection: Connection, pace: Pace) -> None:
        self._storage: ItemStorage = (
            SqliteItems(connection)
            if isinstance(connection, SqliteConnection)
            else RedisItems(connection)
        )
        self._pace = pace

    async def merge(self, changes: Iterable[Record]) -> None:
        async for part in self._pace.slices(changes):
            await self.merge_slice(part)

    async def merge_slice(self, changes: Sequence[Record], *, newest: bool = False) -> list[Record]:
        """Apply one change for each item, and return the items' records afterwards.

        With `newest`, the changes win even against a machine whose clock runs ahead.
        """
        records: list[Record] = []
        while changes:
            done, changes = await self._try_merge(changes, newest)
            records += done
        return records

    async def _try_merge(
        self, changes: Sequence[Record], newest: bool
    ) -> tuple[list[Record], list[Record]]:
        """The records that are now stored, and the changes that lost a race to another writer."""
        stored = await self._storage.read_items([record.item.item_id for record in changes])
        done, tried, writes = [], [], []
        for patch, (serial, text) in zip(changes, stored, strict=True):
            old = decode(text) if text else None
            new = old.merged(patch.dated_after(old) if newest else patch) if old else patch
            if new == old:
                done.append(new)
            else:
                tried.append((patch, new))
                writes.append((new.item.item_id, serial, new.encode()))
        wins = await self._storage.swap_items(writes) if writes else []
        done += [new for (_, new), won in zip(tried, wins, strict=True) if won]
        return done, [patch for (patch, _), won in zip(tried, wins, strict=True) if not won]

    async def changes(
        self, cursor: Cursor, *, hurry_after: float = math.inf
    ) -> AsyncIterator[tuple[list[Record], Cursor, bool]]:
        """Pages of records written since the cursor: with the next cursor, and `Changes.lost`.

        After `hurry_after` seconds the rest is read at full speed.
        """
        hurry_at = monotonic() + hurry_after
        while True:
            pace = self._pace if monotonic() < hurry_at else Pace()
            size = pace.size
            texts, cursor, lost = await self._storage.item_changes(cursor, size)
            yield [decode(text) for text in texts], cursor, lost
            if len(texts) < size:
                return
            await pace.pause()

    async def live(self) -> list[Item]:
        """In the order in which they first arrived."""
        records = {r.item.item_id: r async for page, *_ in self.changes(Cursor()) for r in page}
        return [r.item for r in sorted(records.values(), key=lambda r: r.born) if r.live]

    async def import_file(
        self, items: Sequence[Item], fields: Collection[str], now: float, *, replace: bool
    ) -> int:
        """Upsert a file's items, and return how many others `replace` retired."""
        await self._list("imported", items, fields, now)
        return await self._retire(items, now, spare_posted=False) if replace else 0

    async def import_inferred(
        self, items: Sequence[Item], fields: Collection[str], now: float
    ) -> bool:
        """Take the items that an events file implies, unless the shop has a real catalogue."""
        async for page, *_ in self.changes(Cursor()):
            if any(record.live and not record.inferred for record in page):
                return False
        await self._list("bundled", items, fields, inferred_time(now))
        return True

    async def join_bundle(
        self, items: Sequence[Item], fields: Collection[str], started_at: float, *, inferred: bool
    ) -> None:
        """Add a bundle's items, unless it or a later one has joined already."""
        mark, time = ("inferred", inferred_time(started_at)) if inferred else ("listed", started_at)
        if time > await self._storage.mark(mark):
            await self._list("bundled", items, fields, time)
            await self._retire(items, time, spare_posted=True)
            await self._storage.mark(mark, time)

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        # Read first and restored last, so that a mark never stands for records that are missing.
        marks = [("mark", name, await self._storage.mark(name)) for name in BUNDLE_MARKS]
        async for page, *_ in self.changes(Cursor()):
            yield [("record", record.encode()) for record in page]
        yield marks

    async def load(self, rows: Iterable[Row], now: float) -> None:
        async for part in self._pace.slices(rows):
            await self.merge_slice([decode(row[1]) for row in part if row[0] == "record"])
            for _, name, time in (row for row in part if row[0] == "mark"):
                await self._storage.mark(name, time)

    async def _list(
        self, action: Action, items: Sequence[Item], fields: Collection[str], time: float
    ) -> None:
        await self.merge(change(action, item, fields, time, at) for at, item in enumerate(items))

    async def _retire(self, kept: Sequence[Item], time: float, *, spare_posted: bool) -> int:
        listed = {item.item_id for item in kept}
        missing = {
            record.item.item_id: None
            async for page, *_ in self.changes(Cursor())
            for record in page
            if record.item.item_id not in listed
            and not (spare_posted and record.stamps.posted)
            and record.live
            and max(record.stamps) < time
        }
        await self.merge(removal("retired", item_id, time) for item_id in missing)
        return len(missing)
