"""Lua for one user. All of a script's keys share the hash tag of the user's shard.

A user has these keys:
  events        a sorted set, scored by timestamp. A member is a serial of 14 digits, which orders
                equal times; the second of arrival in 10; two marks of 16 characters; then JSON
  marks         the events' marks: hashes of their event ids and order ids, which show duplicates
  into          the customer that this id was merged into
  guests        the ids that were merged into this one, scored by the time of the merge
  erased        `Erasure.until`
  erased-times  `Erasure.later`
  counted       written only by older releases, and deleted with the user's events

And a shard has these:
  active        its users, scored by the last arrival of an event
  sizes         the number of events of each user and in `total`, and the last `serial`
  linked        its merged guests, scored by when the link was made or last found to be in use
"""

from service.store.connections.redis import BACKSTOP_SECONDS
from service.store.users.protocol import ERASURE_SECONDS, EVICTION_ORDER, MAX_GUESTS

USER_KEYS = ("events", "marks", "into", "guests", "erased", "erased-times", "counted")
SHARD_KEYS = ("active", "sizes", "linked")

_USER = """
local events, marks, into, guests, erased, erased_times, counted, active, sizes, linked =
  unpack(KEYS)
local user = ARGV[1]

local function arrival_of(member) return tonumber(member:sub(15, 24)) end
local function json_of(member) return member:sub(57) end

local function remove(member)
  redis.call('ZREM', events, member)
  redis.call('SREM', marks, member:sub(25, 40), member:sub(41, 56))
end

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
end

-- As `Erasure.covers`. The C library rounds a half to even, as Python does.
local function covers(erased_until, time)
  return tonumber(time) <= erased_until
    or redis.call('SISMEMBER', erased_times, string.format('%.0f', time * 1e6)) == 1
end
"""

APPEND = (
    _USER
    + f"local eviction_order = {{{', '.join(map(repr, EVICTION_ORDER))}}}"
    + """
local sender, expired, life, cap = ARGV[2], tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local customer = redis.call('GET', into)
if customer then return {'', customer} end
local erased_until = tonumber(redis.call('GET', erased))
if erased_until and sender == 'undated' then erased_until = math.huge end

-- The first write is one that a full Redis refuses, so that it stores all or nothing.
local serial = redis.call('HINCRBY', sizes, 'serial', #ARGV) - #ARGV
redis.call('EXPIRE', sizes, life)
local outcomes, last_arrival = {}, nil
for i = 6, #ARGV, 3 do
  local time, received, body, outcome = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2], 's'
  local first, second = body:sub(1, 16), body:sub(17, 32)
  if erased_until and covers(erased_until, time) then
    outcome = 'e'
  elseif redis.call('SISMEMBER', marks, first) + redis.call('SISMEMBER', marks, second) > 0 then
    outcome = 'd'
  else
    last_arrival = math.max(last_arrival or 0, received)
    redis.call('SADD', marks, first, second)
    redis.call('ZADD', events, time, string.format('%014.0f%010.0f', serial + i, received) .. body)
  end
  outcomes[#outcomes + 1] = outcome
end
if not last_arrival then return {table.concat(outcomes), ''} end

while true do
  local oldest = redis.call('ZRANGE', events, 0, 0)[1]
  if not oldest or arrival_of(oldest) > expired - 1 then break end
  remove(oldest)
end

local excess = redis.call('ZCARD', events) - cap
for _, event_type in ipairs(eviction_order) do
  local passed = 0
  while excess > 0 do
    local page = redis.call('ZRANGE', events, passed, passed + 99)
    if #page == 0 then break end
    for _, member in ipairs(page) do
      if excess > 0 and cjson.decode(json_of(member))[2] == event_type then
        remove(member)
        excess = excess - 1
      else
        passed = passed + 1
      end
    end
  end
end

last_arrival = math.max(last_arrival, tonumber(redis.call('ZSCORE', active, user)) or 0)
redis.call('ZADD', active, string.format('%.17g', last_arrival), user)
resize()
for _, key in ipairs({events, marks, guests, active}) do redis.call('EXPIRE', key, life) end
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
    if arrival_of(member) > expired then rows[#rows + 1] = json_of(member) end
  end
end
return {'[' .. table.concat(rows, ',') .. ']', redis.call('GET', into) or ''}
"""
)

ARRIVALS = (
    _USER
    + """
local rows = {}
for i, member in ipairs(redis.call('ZRANGE', events, 0, -1)) do
  rows[i] = string.format('[%.0f,', arrival_of(member)) .. json_of(member) .. ']'
end
return '[' .. table.concat(rows, ',') .. ']'
"""
)

# Unless the user has written since the given time.
DROP_EVENTS = (
    _USER
    + """
local last_write = tonumber(redis.call('ZSCORE', active, user))
if ARGV[2] and last_write and last_write > tonumber(ARGV[2]) then return 0 end
redis.call('UNLINK', events, marks, counted)
resize()
return 0
"""
)

# Returns the customer that the guest was linked to before.
LINK = (
    _USER
    + """
local before = redis.call('GET', into)
redis.call('SET', into, ARGV[2], 'EX', ARGV[4])
redis.call('ZADD', linked, ARGV[3], user)
redis.call('EXPIRE', linked, ARGV[4])
return before or ''
"""
)

# Unless the guest is linked to another customer than the given one.
UNLINK = (
    _USER
    + """
local customer = redis.call('GET', into)
if customer and ARGV[2] and customer ~= ARGV[2] then return '' end
redis.call('DEL', into)
redis.call('ZREM', linked, user)
return customer or ''
"""
)

KEEP_LINK = (
    _USER
    + """
if redis.call('EXPIRE', into, ARGV[3]) == 0 then return 0 end
redis.call('ZADD', linked, ARGV[2], user)
return redis.call('EXPIRE', linked, ARGV[3])
"""
)

GUESTS = _USER + "return redis.call('ZRANGE', guests, 0, -1)"

# Returns the guests that are now past the cap.
ADD_GUEST = (
    _USER
    + f"""
redis.call('ZADD', guests, ARGV[3], ARGV[2])
redis.call('EXPIRE', guests, ARGV[4])
return redis.call('ZRANGE', guests, 0, -{MAX_GUESTS} - 1)
"""
)

REMOVE_GUEST = _USER + "return redis.call('ZREM', guests, ARGV[2])"

DROP_GUESTS = _USER + "return redis.call('DEL', guests)"

# A full Redis lets a script go on once it has deleted, so erasing works there too.
RECORD_ERASURE = (
    _USER
    + f"""
redis.call('DEL', counted)
local time = math.max(tonumber(ARGV[2]), tonumber(redis.call('GET', erased)) or 0)
redis.call('SET', erased, string.format('%.17g', time), 'EX', {ERASURE_SECONDS})
for i = 3, #ARGV do redis.call('SADD', erased_times, ARGV[i]) end
return redis.call('EXPIRE', erased_times, {ERASURE_SECONDS})
"""
)

ERASURE = (
    _USER + "return {redis.call('GET', erased) or '-inf', redis.call('SMEMBERS', erased_times)}"
)

DROP_ERASED = (
    _USER
    + """
local erased_until = tonumber(redis.call('GET', erased)) or -math.huge
local scored = redis.call('ZRANGE', events, 0, -1, 'WITHSCORES')
for i = 1, #scored, 2 do
  if covers(erased_until, scored[i + 1]) then remove(scored[i]) end
end
resize()
return 0
"""
)

# Takes a shard's keys. Gives its number of events, its idlest users and its oldest links.
SWEEP_CANDIDATES = """
local active, sizes, linked = unpack(KEYS)
local users, idlest = redis.call('ZRANGE', active, 0, ARGV[1] - 1, 'WITHSCORES'), {}
for i = 1, #users, 2 do
  local size = tonumber(redis.call('HGET', sizes, 'user:' .. users[i])) or 0
  idlest[#idlest + 1] = {users[i + 1], users[i], size}
end
local old_links = redis.call('ZRANGEBYSCORE', linked, '-inf', ARGV[2], 'LIMIT', 0, ARGV[1])
return cjson.encode({tonumber(redis.call('HGET', sizes, 'total')) or 0, idlest, old_links})
"""

# Takes any keys of one shard, and passes over those that it has postponed already.
POSTPONE_EXPIRY = f"""
for _, key in ipairs(KEYS) do
  local left = redis.call('TTL', key)
  if left > 0 and left < {BACKSTOP_SECONDS} / 2 then
    redis.call('EXPIRE', key, left + {BACKSTOP_SECONDS})
  end
end
return 0
"""
