"""The summary in Redis."""

from service.store.connections.redis import BACKSTOP_SECONDS, RedisConnection

_READ = "return redis.call('GET', KEYS[1]) or ''"

# A full Redis lets a script go on once it has deleted, and an erasure must work there too.
_SWAP = f"""
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2], 'EX', {BACKSTOP_SECONDS})
return 1
"""


class RedisSummary:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._keys = [connection.key("intake", "summary")]

    async def read(self) -> str:
        return str(await self._connection.read(_READ, self._keys))

    async def swap(self, before: str, after: str) -> bool:
        return bool(await self._connection.write(_SWAP, self._keys, before, after))
