"""The Redis back end: its users, and what the whole shop shares."""

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Self

from service.store.backend import (
    FORMAT,
    MAX_TRENDS,
    VECTOR_SECONDS,
    Changes,
    Cursor,
    Retention,
    check_format,
)
from service.store.redis import shop_scripts as scripts
from service.store.redis.client import Client
from service.store.redis.users import RedisUsers
from service.store.trends import FADED


class RedisBackend(RedisUsers):
    @classmethod
    async def open(cls, url: str, prefix: str, timeout: float, retention: Retention) -> Self:
        client = await Client.connect(url, timeout)
        backend = cls(client, prefix, retention)
        try:
            check_format(int(await backend._catalogue(scripts.FORMAT, FORMAT)), client.address)
        except BaseException:
            await client.close()
            raise
        return backend

    async def close(self) -> None:
        await self._client.close()

    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        reply = await self._catalogue(scripts.READ_ITEMS, *item_ids)
        lines = (line.partition(" ") for line in reply.split("\n"))
        return [(int(serial), record) for serial, _, record in lines]

    async def swap_items(self, writes: Sequence[tuple[str, int, str]]) -> list[bool]:
        values: list[Any] = list(chain(*writes))
        wins = await self._catalogue(scripts.SWAP_ITEMS, secrets.token_hex(8), FORMAT, *values)
        return [win == "1" for win in wins]

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        reply = await self._catalogue(scripts.ITEM_CHANGES, *cursor, limit)
        lines, epoch, serial, item_id, lost = reply
        records = lines.split("\n") if lines else []
        return Changes(records, Cursor(epoch, int(serial), item_id), bool(lost))

    async def mark(self, name: str, time: float = 0) -> float:
        return float(await self._catalogue(scripts.MARK, name, time))

    async def add_heat(self, heat: Mapping[str, float], half_life: float) -> None:
        limits = (half_life, MAX_TRENDS, math.ceil(FADED * half_life))
        values: list[Any] = list(chain(*heat.items()))
        await self._client.run(scripts.ADD_HEAT, [f"{self._prefix}:trends"], *limits, *values)

    async def hottest(self, limit: int) -> list[tuple[str, float]]:
        reply = await self._client.run(scripts.HOTTEST, [f"{self._prefix}:trends"], limit)
        flat = list(json.loads(reply))
        return list(zip(flat[::2], map(float, flat[1::2]), strict=True))

    async def read_vectors(self, keys: Sequence[str]) -> list[str | None]:
        reply = await self._client.run(scripts.READ_VECTORS, self._vector_keys(keys))
        return [vector or None for vector in json.loads(reply)]

    async def write_vectors(self, vectors: Mapping[str, str], now: float) -> None:
        keys = self._vector_keys(list(vectors))
        await self._client.run(scripts.WRITE_VECTORS, keys, VECTOR_SECONDS, *vectors.values())

    def _vector_keys(self, keys: Sequence[str]) -> list[str]:
        return [f"{self._prefix}:{{vectors}}:{key}" for key in keys]

    async def _catalogue(self, script: str, *args: str | float) -> Any:
        keys = [f"{self._prefix}:{{catalogue}}:{name}" for name in ("records", "serials", "marks")]
        return await self._client.run(script, keys, *args)
