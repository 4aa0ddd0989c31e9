"""Documents in Redis: a sorted set of versions for each, and a hash that lists the newest.

A version is stored as "VERSION BODY", with an empty body for a deletion.
"""

import json
import secrets
from collections.abc import Sequence

from service.store.connections.redis import RedisConnection
from service.store.documents.protocol import KEPT_VERSIONS, Document, Head, Index, Key

_STAMP = "return redis.call('GET', KEYS[1]) or ''"

_INDEX = "return {redis.call('GET', KEYS[1]) or '', cjson.encode(redis.call('HGETALL', KEYS[2]))}"

_VERSIONS = "return redis.call('ZREVRANGE', KEYS[1], 0, ARGV[1] - 1)"

# KEYS: the stamp, the heads, then each document's versions.
# ARGV: the expected stamp, the new one, how many versions to keep, then each one's field, number
# and body.
_ADD = """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
for i = 3, #KEYS do
  local field, version, body = unpack(ARGV, 3 * i - 5, 3 * i - 3)
  if redis.call('ZCOUNT', KEYS[i], version, version) == 0 then
    redis.call('ZADD', KEYS[i], version, version .. ' ' .. body)
    redis.call('ZREMRANGEBYRANK', KEYS[i], 0, -ARGV[3] - 1)
  end
  if redis.call('ZCOUNT', KEYS[i], '(' .. version, '+inf') == 0 then
    redis.call('HSET', KEYS[2], field, version .. (body == '' and ' deleted' or ' live'))
  end
end
return 1
"""

_FORGET = """
if redis.call('ZCOUNT', KEYS[2], '(' .. ARGV[2], '+inf') == 0 then
  redis.call('HDEL', KEYS[1], ARGV[1])
  redis.call('DEL', KEYS[2])
end
"""


class RedisDocuments:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._stamp = connection.key("documents", "stamp")
        self._heads = connection.key("documents", "heads")

    async def stamp(self) -> str:
        return str(await self._connection.read(_STAMP, [self._stamp]))

    async def index(self) -> Index:
        stamp, reply = await self._connection.read(_INDEX, [self._stamp, self._heads])
        flat = list(json.loads(reply))
        heads = {}
        for field, head in zip(flat[::2], flat[1::2], strict=True):
            version, state = head.split()
            heads[Key(*field.split("/", 1))] = Head(int(version), state == "deleted")
        return Index(stamp, heads)

    async def versions(self, key: Key, limit: int) -> list[Document]:
        members = await self._connection.read(_VERSIONS, [self._versions_key(key)], limit)
        parts = (member.partition(" ") for member in members)
        return [Document(key, int(version), body or None) for version, _, body in parts]

    async def add(self, documents: Sequence[Document], stamp: str) -> bool:
        keys = [self._stamp, self._heads]
        values: list[str | int] = [stamp, secrets.token_hex(8), KEPT_VERSIONS]
        for key, version, body in documents:
            keys.append(self._versions_key(key))
            values += [_field(key), version, body or ""]
        return bool(await self._connection.write(_ADD, keys, *values))

    async def forget(self, key: Key, version: int) -> None:
        keys = [self._heads, self._versions_key(key)]
        await self._connection.write(_FORGET, keys, _field(key), version)

    def _versions_key(self, key: Key) -> str:
        return self._connection.key("documents", f"versions:{_field(key)}")


def _field(key: Key) -> str:
    return "/".join(key)
