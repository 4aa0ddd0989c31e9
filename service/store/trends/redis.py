"""Live counts in Redis."""

import json
import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

from service.store.connections.redis import RedisConnection
from service.store.trends.protocol import FADED, MAX_TRENDS

_ADD = """
local half_life, cap, life = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
for i = 4, #ARGV, 2 do
  local heat, earlier = tonumber(ARGV[i + 1]), tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i]))
  if earlier then
    local share = 2 ^ (-math.abs(heat - earlier) / half_life)
    heat = math.max(heat, earlier) + half_life * math.log(1 + share) / math.log(2)
  end
  redis.call('ZADD', KEYS[1], string.format('%.17g', heat), ARGV[i])
end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -cap - 1)
return redis.call('EXPIRE', KEYS[1], life)
"""

_TOP = "return cjson.encode(redis.call('ZREVRANGE', KEYS[1], 0, ARGV[1] - 1, 'WITHSCORES'))"


class RedisTrends:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection

    async def add(self, heat: Mapping[str, float], half_life: float) -> None:
        limits = (half_life, MAX_TRENDS, math.ceil(FADED * half_life))
        values: list[Any] = list(chain(*heat.items()))
        await self._connection.write(_ADD, [f"{self._connection.prefix}:trends"], *limits, *values)

    async def top(self, limit: int) -> list[tuple[str, float]]:
        reply = await self._connection.read(_TOP, [f"{self._connection.prefix}:trends"], limit)
        flat = list(json.loads(reply))
        return list(zip(flat[::2], map(float, flat[1::2]), strict=True))

    async def sweep(self) -> None:
        """Each write holds the cap."""
