"""Lua for the catalogue, whose keys have one hash tag."""

_CATALOGUE = r"""
local records, serials, marks, layers, aliases = unpack(KEYS)
local function serial_of(item) return tonumber(redis.call('ZSCORE', serials, item)) or 0 end
local function digits(number) return string.format('%.0f', number) end

local function record_of(item)
  local record, more = redis.call('HGET', records, item), redis.call('HGET', aliases, item)
  return record and more and (record .. '\t' .. more) or record
end

local function write_beside(key, item, text)
  if text == '' then redis.call('HDEL', key, item) else redis.call('HSET', key, item, text) end
end
"""

# Records are JSON, which holds no raw line break, so a batch travels as one string of lines.
READ_ITEMS = (
    _CATALOGUE
    + r"""
local lines = {redis.call('HGET', marks, ARGV[1]) or '0'}
for i = 2, #ARGV do
  lines[#lines + 1] = digits(serial_of(ARGV[i]))
  lines[#lines + 1] = record_of(ARGV[i]) or ''
  lines[#lines + 1] = redis.call('HGET', layers, ARGV[i]) or ''
end
return table.concat(lines, '\n')
"""
)

# Arguments: a new epoch, a mark and its expected value (or two blanks), then each `StoredItem`.
# Serials follow the clock, so a replica that missed some writes does not reuse theirs.
SWAP_ITEMS = (
    _CATALOGUE
    + r"""
if ARGV[2] ~= '' and (redis.call('HGET', marks, ARGV[2]) or '') ~= ARGV[3] then return false end
redis.call('HSETNX', marks, 'epoch', ARGV[1])
local clock = redis.call('TIME')
local last = tonumber(redis.call('ZRANGE', serials, -1, -1, 'WITHSCORES')[2]) or 0
local serial, wins = math.max(last, clock[1] * 1e6 + clock[2]), {}
for i = 4, #ARGV, 4 do
  local won = serial_of(ARGV[i]) == tonumber(ARGV[i + 1])
  if won then
    serial = serial + 1
    local record, more = string.match(ARGV[i + 2], '^([^\t]*)\t?(.*)$')
    redis.call('HSET', records, ARGV[i], record)
    redis.call('ZADD', serials, digits(serial), ARGV[i])
    write_beside(aliases, ARGV[i], more)
    write_beside(layers, ARGV[i], ARGV[i + 3])
  end
  wins[#wins + 1] = won and '1' or '0'
end
return table.concat(wins)
"""
)

ITEM_CHANGES = (
    _CATALOGUE
    + r"""
local epoch, serial, item = redis.call('HGET', marks, 'epoch') or '', tonumber(ARGV[2]), ARGV[3]
local lost = serial > 0 and (epoch ~= ARGV[1] or serial_of(item) < serial)
if lost then serial, item = 0, '' end
local lines = {}
for _, changed in ipairs(
  redis.call('ZRANGEBYSCORE', serials, '(' .. digits(serial), '+inf', 'LIMIT', 0, ARGV[4])
) do
  lines[#lines + 1] = record_of(changed) or nil
  serial, item = serial_of(changed), changed
end
return {table.concat(lines, '\n'), epoch, digits(serial), item, lost and 1 or 0}
"""
)

SCAN_LAYERS = (
    _CATALOGUE
    + """
local cursor, found = unpack(redis.call('HSCAN', layers, ARGV[1], 'COUNT', ARGV[2]))
local items = {}
for i = 1, #found, 2 do
  if string.find(found[i + 1], ARGV[3], 1, true) then items[#items + 1] = found[i] end
end
return {cursor, items}
"""
)

READ_MARK = _CATALOGUE + "return redis.call('HGET', marks, ARGV[1])"

READ_MARKS = _CATALOGUE + "return redis.call('HGETALL', marks)"

SWAP_MARK = (
    _CATALOGUE
    + """
if (redis.call('HGET', marks, ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', marks, ARGV[1], ARGV[3])
return 1
"""
)

ADVANCE = (
    _CATALOGUE
    + """
local stored = tonumber(redis.call('HGET', marks, ARGV[1])) or 0
local date = string.format('%.17g', math.max(stored + tonumber(ARGV[3]), tonumber(ARGV[2])))
redis.call('HSET', marks, ARGV[1], date)
return date
"""
)
