"""Experiments' participants in Redis: three hashes for each run, and a set that lists the runs.

They share one hash tag, so that a merge changes both shoppers' records in one step.
"""

import json
from collections.abc import AsyncIterator, Sequence

from service.store.connections.redis import SCAN_PAGE, RedisConnection
from service.store.experiments.protocol import Buyer, Change

_KEYS = "local runs, records, counts, buyers, nothing = unpack(KEYS)\n"

# Values travel as one JSON array each way, which Python handles far faster than many parts.
_READ = (
    _KEYS
    + """
local found = {}
for i, key in ipairs(cjson.decode(ARGV[1])) do found[i] = redis.call('HGET', records, key) end
return cjson.encode(found)
"""
)

# A full Redis lets a script go on once it has deleted, and an erasure must work there too.
_SWAP = (
    _KEYS
    + """
local changes = cjson.decode(ARGV[3])
for _, change in ipairs(changes) do
  if (redis.call('HGET', records, change[1]) or '') ~= change[2] then return 0 end
end
if ARGV[2] == '1' then redis.call('DEL', nothing) end
redis.call('SADD', runs, ARGV[1])
for _, change in ipairs(changes) do
  local key, _, after, left, joined, buyer = unpack(change)
  redis.call('HSET', records, key, after)
  if left ~= '' then redis.call('HINCRBY', counts, left, -1) end
  if joined ~= '' then redis.call('HINCRBY', counts, joined, 1) end
  if buyer == '' then redis.call('HDEL', buyers, key)
  else redis.call('HSET', buyers, key, buyer) end
end
return 1
"""
)

_COUNTS = _KEYS + "return redis.call('HGETALL', counts)"

_SCAN = """
local page = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[2])
return {page[1], cjson.encode(page[2])}
"""

_RUNS = "return redis.call('SMEMBERS', KEYS[1])"

_DROP = _KEYS + "redis.call('UNLINK', records, counts, buyers) redis.call('SREM', runs, ARGV[1])"


class RedisParticipants:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection

    async def read(self, run: str, keys: Sequence[str]) -> list[str | None]:
        reply = await self._connection.read(_READ, self._keys(run), json.dumps(keys))
        return [text or None for text in json.loads(reply)]

    async def swap(self, run: str, changes: Sequence[Change], *, erasing: bool) -> bool:
        rows = [
            [*(text or "" for text in texts), json.dumps(buyer) if buyer else ""]
            for *texts, buyer in changes
        ]
        keys = self._keys(run)
        return bool(await self._connection.write(_SWAP, keys, run, int(erasing), json.dumps(rows)))

    async def counts(self, run: str) -> dict[str, int]:
        flat = await self._connection.read(_COUNTS, self._keys(run))
        return dict(zip(flat[::2], map(int, flat[1::2]), strict=True))

    async def buyers(self, run: str) -> list[Buyer]:
        pages = self._pages(self._key(f"buyers:{run}"))
        texts = [text async for page in pages for text in page.values()]
        return [Buyer(*row) for row in json.loads(f"[{','.join(texts)}]")]

    def records(self, run: str) -> AsyncIterator[dict[str, str]]:
        return self._pages(self._key(f"records:{run}"))

    async def _pages(self, key: str) -> AsyncIterator[dict[str, str]]:
        seen: set[str] = set()  # a scan may give a field twice
        cursor = None
        while cursor != "0":
            cursor, reply = await self._connection.read(_SCAN, [key], cursor or "0", SCAN_PAGE)
            flat = list(json.loads(reply))
            page = {k: v for k, v in zip(flat[::2], flat[1::2], strict=True) if k not in seen}
            seen.update(page)
            yield page

    async def runs(self) -> list[str]:
        return list(await self._connection.read(_RUNS, [self._key("runs")]))

    async def drop(self, run: str) -> None:
        await self._connection.write(_DROP, self._keys(run), run)

    def _keys(self, run: str) -> list[str]:
        names = ["runs", *(f"{kind}:{run}" for kind in ("records", "counts", "buyers")), "nothing"]
        return list(map(self._key, names))

    def _key(self, name: str) -> str:
        return self._connection.key("experiments", name)
