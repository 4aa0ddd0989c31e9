"""Lua for one user. All of a script's keys share the hash tag of the user's shard.

An event is a member of a sorted set, scored by its timestamp: a serial of 14 digits, which orders
equal times; the second of its arrival in 10; two duplicate marks of 16 characters; then JSON.
"""

_USER = """
local events, marks, counted, into, guests, erased, active, sizes = unpack(KEYS)
local user = ARGV[1]

local function resize()
  local size = redis.call('ZCARD', events)
  local before = tonumber(redis.call('HGET', sizes, 'user:' .. user)) or 0
  if size ~= before then redis.call('HINCRBY', sizes, 'total', size - before) end
  if size > 0 then
    redis.call('HSET', sizes, 'user:' .. user, size)
  else
    redis.call('HDEL', sizes, 'user:' .. user)
    redis.call('ZREM', active, user)
  end
  return size
end

local function drop_events()
  redis.call('UNLINK', events, marks, counted)
  resize()
end
"""

APPEND = (
    _USER
    + """
local sender, now, life = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local cap, recount = tonumber(ARGV[5]), tonumber(ARGV[6])
local customer = redis.call('GET', into)
if customer then
  redis.call('EXPIRE', into, life)
  return {'', customer}
end
local erased_until = tonumber(redis.call('GET', erased))
if erased_until and sender == 'undated' then erased_until = math.huge end

-- The first write is one that a full Redis refuses, so that it stores all or nothing.
local serial = redis.call('HINCRBY', sizes, 'serial', #ARGV) - #ARGV
redis.call('EXPIRE', sizes, life)
redis.call('ZREMRANGEBYSCORE', counted, '-inf', now - recount)
local outcomes, stored = {}, false
for i = 7, #ARGV, 3 do
  local time, item, body, outcome = ARGV[i], ARGV[i + 1], ARGV[i + 2], 's'
  local first, second = body:sub(1, 16), body:sub(17, 32)
  if erased_until and tonumber(time) <= erased_until then
    outcome = 'e'
  elseif redis.call('SISMEMBER', marks, first) + redis.call('SISMEMBER', marks, second) > 0 then
    outcome = 'd'
  else
    stored = true
    redis.call('SADD', marks, first, second)
    redis.call('ZADD', events, time, string.format('%014.0f%010.0f', serial + i, now) .. body)
    if sender == 'browser' and redis.call('ZADD', counted, 'NX', now, item) == 0 then
      outcome = 'u'
    end
  end
  outcomes[#outcomes + 1] = outcome
end

if stored then
  while true do
    local oldest = redis.call('ZRANGE', events, 0, 0)[1]
    if redis.call('ZCARD', events) <= cap and tonumber(oldest:sub(15, 24)) > now - life - 1 then
      break
    end
    redis.call('ZREM', events, oldest)
    redis.call('SREM', marks, oldest:sub(25, 40), oldest:sub(41, 56))
  end
  redis.call('ZREMRANGEBYRANK', counted, 0, -cap - 1)
  redis.call('EXPIRE', counted, math.min(recount, life))
  redis.call('ZADD', active, ARGV[3], user)
  resize()
  for _, key in ipairs({events, marks, guests, active}) do redis.call('EXPIRE', key, life) end
end
return {table.concat(outcomes), ''}
"""
)

# One JSON array, which Python parses far faster than a reply of many parts.
READ = (
    _USER
    + """
local limit, expired, rows = tonumber(ARGV[2]), tonumber(ARGV[3]), {}
if limit > 0 then
  for _, member in ipairs(redis.call('ZRANGE', events, -limit, -1)) do
    if tonumber(member:sub(15, 24)) > expired then rows[#rows + 1] = member:sub(57) end
  end
end
return {'[' .. table.concat(rows, ',') .. ']', redis.call('GET', into) or ''}
"""
)

LINK = (
    _USER
    + """
redis.call('SET', into, ARGV[2], 'NX', 'EX', ARGV[3])
return redis.call('GET', into)
"""
)

UNLINK = _USER + "return redis.call('DEL', into)"

GUESTS = _USER + "return redis.call('ZRANGE', guests, 0, -1)"

ADOPT = (
    _USER
    + """
local now, life, cap = ARGV[2], ARGV[3], tonumber(ARGV[4])
for i = 5, #ARGV do redis.call('ZADD', guests, now, ARGV[i]) end
local forgotten = redis.call('ZRANGE', guests, 0, -cap - 1)
redis.call('ZREMRANGEBYRANK', guests, 0, -cap - 1)
redis.call('EXPIRE', guests, life)
return forgotten
"""
)

# Unless the user has written since the given time.
DROP_EVENTS = (
    _USER
    + """
local last_write = tonumber(redis.call('ZSCORE', active, user))
if not (ARGV[2] and last_write and last_write > tonumber(ARGV[2])) then drop_events() end
return 0
"""
)

ERASE = (
    _USER
    + """
local newest = tonumber(redis.call('ZRANGE', events, -1, -1, 'WITHSCORES')[2]) or 0
local time = math.max(tonumber(ARGV[2]), newest, tonumber(redis.call('GET', erased)) or 0)
drop_events()
redis.call('DEL', into, guests)
redis.call('SET', erased, string.format('%.17g', time), 'EX', ARGV[3])
return 0
"""
)

# These two take only a shard's keys.
SHARD_USERS = "return redis.call('ZSCAN', KEYS[1], ARGV[1], 'COUNT', 500)"

IDLEST = """
local active, sizes = unpack(KEYS)
local users, reply = redis.call('ZRANGE', active, 0, ARGV[1] - 1, 'WITHSCORES'), {}
for i = 1, #users, 2 do
  local size = tonumber(redis.call('HGET', sizes, 'user:' .. users[i])) or 0
  reply[#reply + 1] = {users[i + 1], users[i], size}
end
return cjson.encode({tonumber(redis.call('HGET', sizes, 'total')) or 0, reply})
"""
