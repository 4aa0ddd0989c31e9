"""Ledgers, marks and roll-ups in Redis. They change together, so they share one hash tag.

ledgers      a hash; a value is the version, a space and the text
reviews      the ledgers' names, scored by `review_at`
entries      the number of all the ledgers' entries
buyers       a hash from an order's digest to its buyer's id
marks        a sorted set, scored by the time until which each is kept
tables       a hash from a table's name to its weight
parts:TABLE  a hash; a field is a part's weight, a colon and a random id
keys         the set of signing keys
"""

import json
import secrets
from collections.abc import AsyncIterator, Sequence

from service.store.attribution.protocol import Change, Versioned
from service.store.connections.redis import BACKSTOP_SECONDS, RedisConnection, for_each

_SHARED_KEYS = ("ledgers", "reviews", "entries", "buyers", "marks", "tables")
_SHARED = "local ledgers, reviews, entries, buyers, marks, tables = unpack(KEYS, 1, 6)\n"
_LEDGER_PAGE = 200

_READ = (
    _SHARED
    + """
local texts, set = {}, {}
for i, name in ipairs(cjson.decode(ARGV[1])) do
  texts[i] = redis.call('HGET', ledgers, name) or '0 '
end
for _, mark in ipairs(cjson.decode(ARGV[2])) do
  if redis.call('ZSCORE', marks, mark) then set[#set + 1] = mark end
end
return {texts, set}
"""
)

# The parts' keys follow the shared ones. Numbers come as text, which Lua would round.
_COMMIT = (
    _SHARED
    + f"""
local written, new_marks, parts, gone, bought = unpack(cjson.decode(ARGV[1]))
for _, ledger in ipairs(written) do
  local stored = redis.call('HGET', ledgers, ledger[1]) or '0 '
  if stored:match('^%d+') ~= ledger[2] then return 0 end
end
for _, mark in ipairs(new_marks) do
  if redis.call('ZSCORE', marks, mark[1]) then return 0 end
end

-- A full Redis refuses a script at its first write or not at all, and never refuses to delete.
-- What adds nothing, as an erasure, must work there too.
if #parts + #new_marks == 0 and tonumber(ARGV[2]) <= 0 then redis.call('HDEL', ledgers, '') end
redis.call('INCRBY', entries, ARGV[2])
for _, ledger in ipairs(written) do
  local name, _, version, text, review_at = unpack(ledger)
  if text == '' then
    redis.call('HDEL', ledgers, name)
    redis.call('ZREM', reviews, name)
  else
    redis.call('HSET', ledgers, name, version .. ' ' .. text)
    redis.call('ZADD', reviews, review_at, name)
  end
end
for _, mark in ipairs(new_marks) do redis.call('ZADD', marks, mark[2], mark[1]) end
for i, part in ipairs(parts) do
  local name, id, text, weight = unpack(part)
  redis.call('HSET', KEYS[6 + i], id, text)
  redis.call('HINCRBY', tables, name, weight)
end
for _, order in ipairs(gone) do
  if redis.call('HGET', buyers, order[1]) == order[2] then redis.call('HDEL', buyers, order[1]) end
end
for _, order in ipairs(bought) do redis.call('HSET', buyers, order[1], order[2]) end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, {BACKSTOP_SECONDS}) end
return 1
"""
)

_NEXT_REVIEWS = (
    _SHARED
    + """
local first = redis.call('ZRANGE', reviews, 0, ARGV[1] - 1, 'WITHSCORES')
return {first, redis.call('GET', entries) or 0}
"""
)

_REPLACE_PARTS = f"""
local tables, parts = unpack(KEYS)
local name, ids, packed_id, packed = ARGV[1], cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
if #ids == 0 and redis.call('EXISTS', parts) == 1 then return 0 end
for _, id in ipairs(ids) do
  if redis.call('HEXISTS', parts, id) == 0 then return 0 end
end
local weight = tonumber(redis.call('HGET', tables, name)) or 0
for _, id in ipairs(ids) do
  redis.call('HDEL', parts, id)
  weight = weight - id:match('^%d+')
end
if packed ~= '' then redis.call('HSET', parts, packed_id, packed) end
if redis.call('EXPIRE', parts, {BACKSTOP_SECONDS}) == 1 then
  redis.call('HSET', tables, name, weight)
else
  redis.call('HDEL', tables, name)
end
redis.call('EXPIRE', tables, {BACKSTOP_SECONDS})
return 1
"""

_DROP_MARKS = """
local expired = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 1000)
return redis.call('ZREM', KEYS[1], '', unpack(expired))
"""

_ADD_KEYS = f"""
if ARGV[1] == '1' and redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
redis.call('SADD', KEYS[1], unpack(ARGV, 2))
return redis.call('EXPIRE', KEYS[1], {BACKSTOP_SECONDS})
"""


class RedisAttribution:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._shared = self._keys(*_SHARED_KEYS)

    def _keys(self, *names: str) -> list[str]:
        return [self._connection.key("attribution", name) for name in names]

    async def read(
        self, names: Sequence[str], marks: Sequence[str]
    ) -> tuple[list[Versioned], set[str]]:
        values, found = await self._connection.read(_READ, self._shared, _json(names), _json(marks))
        split = (value.partition(" ") for value in values)
        return [Versioned(int(version), text) for version, _, text in split], set(found)

    async def commit(self, change: Change) -> bool:
        arguments = [
            [list(map(str, ledger)) for ledger in change.ledgers],
            [(mark, str(until)) for mark, until in change.marks.items()],
            [(name, _part_id(p.weight), p.text, str(p.weight)) for name, p in change.parts.items()],
            change.buyers_gone,
            change.buyers,
        ]
        keys = self._shared + self._keys(*(f"parts:{name}" for name in change.parts))
        return bool(await self._connection.write(_COMMIT, keys, _json(arguments), change.growth))

    async def buyers(self, orders: Sequence[str]) -> list[str | None]:
        script = "return redis.call('HMGET', KEYS[1], unpack(ARGV))"
        return [
            u or None for u in await self._connection.read(script, self._keys("buyers"), *orders)
        ]

    async def all_ledgers(self) -> AsyncIterator[list[str]]:
        pages = self._connection.members(*self._keys("reviews"))
        names = sorted({name async for page in pages for name, _ in page})
        for start in range(0, len(names), _LEDGER_PAGE):
            ledgers, _ = await self.read(names[start : start + _LEDGER_PAGE], [])
            yield [text for _, text in ledgers if text]

    async def next_reviews(self, limit: int) -> tuple[list[tuple[str, float]], int]:
        flat, total = await self._connection.read(_NEXT_REVIEWS, self._shared, limit)
        return list(zip(flat[::2], map(float, flat[1::2]), strict=True)), int(total)

    def all_marks(self) -> AsyncIterator[list[tuple[str, float]]]:
        return self._connection.members(*self._keys("marks"))

    async def drop_marks(self, until: float) -> None:
        while await self._connection.write(_DROP_MARKS, self._keys("marks"), until):
            pass

    async def tables(self) -> dict[str, int]:
        return {name: int(weight) for name, weight in (await self._hash("tables")).items()}

    async def parts(self, tables: Sequence[str]) -> list[dict[str, str]]:
        return await for_each(self._hash, [f"parts:{table}" for table in tables])

    async def _hash(self, name: str) -> dict[str, str]:
        flat = await self._connection.read(
            "return redis.call('HGETALL', KEYS[1])", self._keys(name)
        )
        return dict(zip(flat[::2], flat[1::2], strict=True))

    async def replace_parts(self, table: str, ids: Sequence[str], packed: str | None) -> bool:
        keys = self._keys("tables", f"parts:{table}")
        arguments = table, _json(ids), _part_id(0), packed or ""
        return bool(await self._connection.write(_REPLACE_PARTS, keys, *arguments))

    async def signing_keys(self) -> list[str]:
        script = "return redis.call('SMEMBERS', KEYS[1])"
        return list(await self._connection.read(script, self._keys("keys")))

    async def add_signing_keys(self, keys: Sequence[str], *, if_none: bool = False) -> None:
        await self._connection.write(_ADD_KEYS, self._keys("keys"), int(if_none), *keys)


def _part_id(weight: int) -> str:
    return f"{weight}:{secrets.token_hex(8)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
