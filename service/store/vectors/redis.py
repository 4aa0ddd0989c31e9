"""Text vectors in Redis: one key each, which expires by itself."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

from service.store.connections.redis import RedisConnection
from service.store.vectors.protocol import VECTOR_SECONDS

_READ = "return cjson.encode(redis.call('MGET', unpack(KEYS)))"

_WRITE = """
for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i + 1], 'EX', ARGV[1]) end
return 0
"""


class RedisVectors:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection

    async def read(self, keys: Sequence[str]) -> list[str | None]:
        reply = await self._connection.read(_READ, self._full_keys(keys))
        return [vector or None for vector in json.loads(reply)]

    async def write(self, vectors: Mapping[str, str], now: float) -> None:
        keys = self._full_keys(vectors)
        await self._connection.write(_WRITE, keys, VECTOR_SECONDS, *vectors.values())

    async def pages(self) -> AsyncIterator[list[tuple[str, str]]]:
        async for found in self._connection.scan("vectors", "*"):
            keys = [key.rpartition(":")[2] for key in found]
            vectors = await self.read(keys)
            yield [(key, vector) for key, vector in zip(keys, vectors, strict=True) if vector]

    async def sweep(self, now: float) -> None:
        """The keys expire by themselves."""

    def _full_keys(self, keys: Iterable[str]) -> list[str]:
        return [self._connection.key("vectors", key) for key in keys]
