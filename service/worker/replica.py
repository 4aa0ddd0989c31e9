"""A worker's copy of the store's catalogue, from which it can also refill the store."""

import logging
from collections.abc import AsyncIterator, Iterable

from models.data.catalogue import Catalogue
from service.store.items.protocol import Cursor
from service.store.items.records import Record
from service.store.items.rules import Items

log = logging.getLogger("tandem")

HURRY_AFTER = 0.25  # seconds behind the store, after which fresh stock matters more than latency


class Replica:
    """The records that this worker has seen, by item id, and its place in the store's changes."""

    def __init__(self, items: Items) -> None:
        self.records: dict[str, Record] = {}
        self.removed: set[str] = set()  # items deleted or retired since the last `forget`
        self._items = items
        self._cursor = Cursor()
        self._changed: set[str] = set()
        self._ahead: set[str] = set()  # items of which this copy knows more than the store

    def absorb(self, stored: Iterable[Record]) -> None:
        """Merge, never replace: a store that came back empty or stale cannot revive an item."""
        for record in stored:
            item_id = record.item.item_id
            known = self.records.get(item_id)
            merged = known.merged(record) if known else record
            if merged != known:
                self.records[item_id] = merged
                self._changed.add(item_id)
                if merged.live:
                    self.removed.discard(item_id)
                else:
                    self.removed.add(item_id)
            if merged != record:
                self._ahead.add(item_id)

    async def pull(self, catalogue: Catalogue) -> AsyncIterator[None]:
        """Read the store's changes, and yield after each page."""
        pages = self._items.changes(self._cursor, hurry_after=HURRY_AFTER)
        async for records, cursor, lost in pages:
            if lost:
                log.warning("The store has lost catalogue writes; restoring them from memory")
                self._ahead.update(self.records)
            self.absorb(_sharing(record, catalogue) for record in records)
            self._cursor = cursor
            yield

    def first_seen(self, item_id: str) -> float:
        """In epoch seconds; zero if the store never noted it."""
        record = self.records.get(item_id)
        return (record and record.first_seen) or 0.0

    def take_changed(self) -> list[Record]:
        changed, self._changed = self._changed, set()
        return [self.records[item_id] for item_id in changed]

    def forget(self, item_ids: Iterable[str]) -> None:
        """Drop these records, if they are of removed items and the store has them."""
        for item_id in item_ids:
            if not self.records[item_id].live and item_id not in self._ahead:
                del self.records[item_id]
                self._changed.discard(item_id)
        self.removed = set()

    def shrink(self) -> None:
        self.records = dict(self.records)  # a dict keeps the room of its deleted entries

    async def repair(self) -> None:
        """Write back whatever the store has lost."""
        ahead, self._ahead = self._ahead, set()
        records = [self.records[item_id] for item_id in ahead]
        # What must not be shown goes first, for the sake of a worker that is starting right now.
        records.sort(key=lambda record: record.live and record.item.in_stock)
        try:
            await self._items.refill(records)
        except BaseException:
            self._ahead |= ahead & self.records.keys()
            raise


def _sharing(record: Record, catalogue: Catalogue) -> Record:
    """An item that the catalogue already holds is kept in memory once."""
    held = catalogue.item(record.item.item_id)
    return record._replace(item=held) if held == record.item else record
