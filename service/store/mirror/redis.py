"""The mirror in Redis: one key for each entry, which expires by itself."""

import json
import math
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

from service.store.connections.redis import RedisConnection

_READ = "return cjson.encode(redis.call('MGET', unpack(KEYS)))"

_WRITE = """
for i, key in ipairs(KEYS) do
  redis.call('SET', key, ARGV[i + 1])
  if ARGV[1] ~= '0' then redis.call('EXPIRE', key, ARGV[1]) end
end
return 0
"""


class RedisMirror:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection

    async def read(self, keys: Sequence[str]) -> list[str | None]:
        reply = await self._connection.read(_READ, self._full_keys(keys))
        return [text or None for text in json.loads(reply)]

    async def write(self, texts: Mapping[str, str], now: float, life: float | None) -> None:
        keys = self._full_keys(texts)
        await self._connection.write(_WRITE, keys, math.ceil(life or 0), *texts.values())

    async def pages(self) -> AsyncIterator[list[tuple[str, str]]]:
        prefix = self._connection.key("mirror", "")
        async for found in self._connection.scan("mirror", "*"):
            keys = [key.removeprefix(prefix) for key in found]
            texts = await self.read(keys)
            yield [(key, text) for key, text in zip(keys, texts, strict=True) if text]

    async def sweep(self, now: float) -> None:
        """The keys expire by themselves."""

    def _full_keys(self, keys: Iterable[str]) -> list[str]:
        return [self._connection.key("mirror", key) for key in keys]
