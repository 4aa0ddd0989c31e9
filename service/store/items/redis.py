"""The catalogue in Redis."""

import secrets
from collections.abc import Sequence
from itertools import chain
from typing import Any

from service.store.connections.redis import RedisConnection
from service.store.items import redis_scripts as scripts
from service.store.items.protocol import Changes, Cursor


class RedisItems:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._keys = [connection.key("catalogue", name) for name in ("records", "serials", "marks")]

    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        reply = await self._connection.read(scripts.READ_ITEMS, self._keys, *item_ids)
        lines = (line.partition(" ") for line in reply.split("\n"))
        return [(int(serial), record) for serial, _, record in lines]

    async def swap_items(self, writes: Sequence[tuple[str, int, str]]) -> list[bool]:
        values: list[Any] = list(chain(*writes))
        wins = await self._connection.write(
            scripts.SWAP_ITEMS, self._keys, secrets.token_hex(8), *values
        )
        return [win == "1" for win in wins]

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        reply = await self._connection.read(scripts.ITEM_CHANGES, self._keys, *cursor, limit)
        lines, epoch, serial, item_id, lost = reply
        records = lines.split("\n") if lines else []
        return Changes(records, Cursor(epoch, int(serial), item_id), bool(lost))

    async def mark(self, name: str, time: float = 0) -> float:
        run = self._connection.write if time else self._connection.read
        return float(await run(scripts.MARK, self._keys, name, time))
