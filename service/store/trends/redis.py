"""Live counts in Redis: a sorted set of decayed scores for the items, and one for the shares."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import chain
from typing import Any

from service.store.connections.redis import BACKSTOP_SECONDS, RedisConnection
from service.store.trends.protocol import MAX_DOUBLINGS, NEGLIGIBLE, Decay, Table, Transfer, Vote

# `get` and `add` convert as `Decay` does.
_COUNTS = f"""
local totals, shares = unpack(KEYS)
local now, half_life, negligible = tonumber(ARGV[1]), tonumber(ARGV[2]), {NEGLIGIBLE}

local function get(counts, key)
  local score = tonumber(redis.call('ZSCORE', counts, key))
  return score and 2 ^ math.min((score - now) / half_life, {MAX_DOUBLINGS}) or 0
end

local function add(counts, key, change)
  local count = get(counts, key) + change
  if count <= negligible then return redis.call('ZREM', counts, key) end
  local score = now + half_life * math.log(count) / math.log(2)
  redis.call('ZADD', counts, string.format('%.17g', score), key)
  redis.call('EXPIRE', counts, {BACKSTOP_SECONDS})
end
"""

_VOTE = (
    _COUNTS
    + """
for i = 4, #ARGV, 4 do
  local item, weight, shopper, address = unpack(ARGV, i, i + 3)
  local gain = weight - get(shares, shopper)
  if address ~= '' then gain = math.min(gain, ARGV[3] - get(shares, address)) end
  if gain > negligible then
    add(totals, item, gain)
    add(shares, shopper, gain)
    if address ~= '' then add(shares, address, gain) end
  end
end
return 0
"""
)

_TRANSFER = (
    _COUNTS
    + """
for i = 3, #ARGV, 3 do
  local item, source, target = unpack(ARGV, i, i + 2)
  local share = get(shares, source)
  if share > 0 then
    local kept = target ~= '' and math.max(share - get(shares, target), 0) or 0
    add(shares, source, -share)
    add(totals, item, kept - share)
    if kept > 0 then add(shares, target, kept) end
  end
end
return 0
"""
)

_RAISE_SCORES = f"""
for i = 1, #ARGV, 2 do
  local stored = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) or -math.huge
  if tonumber(ARGV[i + 1]) > stored then redis.call('ZADD', KEYS[1], ARGV[i + 1], ARGV[i]) end
end
return redis.call('EXPIRE', KEYS[1], {BACKSTOP_SECONDS})
"""

_TOP = "return cjson.encode(redis.call('ZREVRANGE', KEYS[1], 0, ARGV[1] - 1, 'WITHSCORES'))"

_TRIM = """
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[1])
return redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[2] - 1)
"""


class RedisTrends:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        totals = f"{connection.prefix}:trends"
        # With the first key's whole name as its hash tag, the second is in the same cluster slot.
        self._keys = {"items": totals, "shares": connection.key(totals, "shares")}

    async def vote(self, votes: Sequence[Vote], decay: Decay, max_address_share: float) -> None:
        values: list[Any] = [*decay, max_address_share, *chain(*votes)]
        await self._connection.write(_VOTE, list(self._keys.values()), *values)

    async def transfer(self, transfers: Sequence[Transfer], decay: Decay) -> None:
        await self._connection.write(
            _TRANSFER, list(self._keys.values()), *decay, *chain(*transfers)
        )

    async def top(self, limit: int) -> list[tuple[str, float]]:
        flat = list(json.loads(await self._connection.read(_TOP, [self._keys["items"]], limit)))
        return list(zip(flat[::2], map(float, flat[1::2]), strict=True))

    def pages(self, table: Table) -> AsyncIterator[list[tuple[str, float]]]:
        return self._connection.members(self._keys[table])

    async def raise_scores(self, table: Table, decayed_scores: Mapping[str, float]) -> None:
        values: list[Any] = list(chain(*decayed_scores.items()))
        await self._connection.write(_RAISE_SCORES, [self._keys[table]], *values)

    async def trim(self, table: Table, lowest_score: float, limit: int) -> None:
        await self._connection.write(_TRIM, [self._keys[table]], lowest_score, limit)
