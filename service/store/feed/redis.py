"""The feed in Redis: a hash of records, a sorted set of their versions, and a hash of sizes."""

import json
from collections.abc import Sequence

from service.store.connections.redis import BACKSTOP_SECONDS, RedisConnection
from service.store.feed.protocol import Change, Edit, Page

_TRIM_PAGE = 500

_FEED = """
local records, versions, sizes = unpack(KEYS)
local function version_at(place)
  return redis.call('ZRANGE', versions, place, place, 'WITHSCORES')[2] or '0'
end
local function version_of(shopper) return redis.call('ZSCORE', versions, shopper) or '0' end
local function size_of(shopper) return tonumber(redis.call('HGET', sizes, shopper)) or 0 end
"""

_READ = (
    _FEED
    + """
local found = {}
for i, shopper in ipairs(ARGV) do
  found[i] = {version_of(shopper), redis.call('HGET', records, shopper) or ''}
end
return cjson.encode(found)
"""
)

# Writes nothing, and returns 0, if a record has changed since it was read.
_WRITE = (
    _FEED
    + f"""
for i = 3, #ARGV, 4 do
  if version_of(ARGV[i]) ~= ARGV[i + 1] then return 0 end
end
local version = math.max(tonumber(ARGV[1]), tonumber(version_at(-1)) + 1)
for i = 3, #ARGV, 4 do
  local shopper, text, size = ARGV[i], ARGV[i + 2], tonumber(ARGV[i + 3])
  -- A full Redis lets a script go on once it has deleted.
  if ARGV[2] == '1' then redis.call('HDEL', records, shopper) end
  redis.call('HSET', records, shopper, text)
  redis.call('ZADD', versions, string.format('%.0f', version), shopper)
  redis.call('HINCRBY', sizes, 'total', size - size_of(shopper))
  redis.call('HSET', sizes, shopper, size)
  version = version + 1
end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, {BACKSTOP_SECONDS}) end
return 1
"""
)

_CHANGES = (
    _FEED
    + """
local scored = redis.call(
  'ZRANGEBYSCORE', versions, '(' .. ARGV[1], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
local changes = {}
for i = 1, #scored, 2 do
  changes[#changes + 1] = {scored[i], scored[i + 1], redis.call('HGET', records, scored[i])}
end
return cjson.encode({changes, version_at(0), version_at(-1)})
"""
)

# Returns how many records it dropped.
_TRIM = (
    _FEED
    + f"""
local oldest = redis.call('ZRANGE', versions, 0, {_TRIM_PAGE} - 1, 'WITHSCORES')
for i = 1, #oldest, 2 do
  local shopper, size = oldest[i], size_of(oldest[i])
  if tonumber(oldest[i + 1]) > tonumber(ARGV[1]) and size_of('total') <= tonumber(ARGV[2]) then
    return (i - 1) / 2
  end
  redis.call('HDEL', records, shopper)
  redis.call('ZREM', versions, shopper)
  redis.call('HDEL', sizes, shopper)
  if redis.call('HINCRBY', sizes, 'total', -size) == 0 then redis.call('DEL', sizes) end
end
return #oldest / 2
"""
)


class RedisFeed:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._keys = [connection.key("feed", name) for name in ("records", "versions", "sizes")]

    async def update(
        self, shoppers: Sequence[str], edit: Edit, version: int, *, even_if_full: bool
    ) -> None:
        while True:
            rows = json.loads(await self._connection.read(_READ, self._keys, *shoppers))
            found = dict(zip(shoppers, rows, strict=True))
            edited = edit({shopper: text for shopper, (_, text) in found.items()})
            values = [v for key, new in edited.items() for v in (key, found[key][0], *new)]
            if not values or await self._connection.write(
                _WRITE, self._keys, version, int(even_if_full), *values
            ):
                return

    async def changes(self, after: int, limit: int) -> Page:
        reply = await self._connection.read(_CHANGES, self._keys, after, limit)
        rows, oldest, newest = json.loads(reply)
        changes = [Change(shopper, int(float(version)), text) for shopper, version, text in rows]
        return Page(changes, int(float(oldest)), int(float(newest)))

    async def trim(self, expired: int, limit: int) -> None:
        while await self._connection.write(_TRIM, self._keys, expired, limit) == _TRIM_PAGE:
            pass
