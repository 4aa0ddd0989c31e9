"""The catalogue in Redis."""

import secrets
from collections.abc import AsyncIterator, Sequence
from itertools import chain
from typing import Any

from pydantic_core import to_json

from service.store.connections.redis import SCAN_PAGE, RedisConnection
from service.store.items import redis_scripts as scripts
from service.store.items.protocol import (
    CLOCK,
    LEDGER,
    Changes,
    Cursor,
    LedgerChangedError,
    StoredItem,
)

_NOT_DATES = ("epoch", "format", LEDGER)


class RedisItems:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        names = ("records", "serials", "marks", "layers", "aliases")
        self._keys = [connection.key("catalogue", name) for name in names]

    async def read_items(self, item_ids: Sequence[str]) -> tuple[list[StoredItem], float]:
        reply = await self._connection.read(scripts.READ_ITEMS, self._keys, CLOCK, *item_ids)
        clock, *lines = reply.split("\n")
        rows = zip(item_ids, map(int, lines[::3]), lines[1::3], lines[2::3], strict=True)
        return [StoredItem(*row) for row in rows], float(clock)

    async def swap_items(self, writes: Sequence[StoredItem], ledger: str | None) -> list[bool]:
        condition = ("", "") if ledger is None else (LEDGER, ledger)
        values: list[Any] = list(chain(*writes))
        wins = await self._connection.write(
            scripts.SWAP_ITEMS, self._keys, secrets.token_hex(8), *condition, *values
        )
        if wins is None:
            raise LedgerChangedError
        return [win == "1" for win in wins]

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        reply = await self._connection.read(scripts.ITEM_CHANGES, self._keys, *cursor, limit)
        lines, epoch, serial, item_id, lost = reply
        records = lines.split("\n") if lines else []
        return Changes(records, Cursor(epoch, int(serial), item_id), bool(lost))

    async def items_with_layers_of(self, version: str) -> AsyncIterator[list[str]]:
        quoted, cursor = to_json(version).decode(), None
        while cursor != "0":
            cursor, item_ids = await self._connection.read(
                scripts.SCAN_LAYERS, self._keys, cursor or "0", SCAN_PAGE, quoted
            )
            yield item_ids

    async def read_ledger(self) -> str:
        return await self._connection.read(scripts.READ_MARK, self._keys, LEDGER) or ""

    async def swap_ledger(self, expected: str, ledger: str) -> None:
        if not await self._connection.write(
            scripts.SWAP_MARK, self._keys, LEDGER, expected, ledger
        ):
            raise LedgerChangedError

    async def mark(self, name: str, date: float = 0) -> float:
        if date:
            return await self.advance(name, date, 0)
        return float(await self._connection.read(scripts.READ_MARK, self._keys, name) or 0)

    async def advance(self, name: str, date: float, step: float) -> float:
        return float(await self._connection.write(scripts.ADVANCE, self._keys, name, date, step))

    async def marks(self) -> dict[str, float]:
        flat = await self._connection.read(scripts.READ_MARKS, self._keys)
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return {name: float(date) for name, date in pairs if name not in _NOT_DATES}
