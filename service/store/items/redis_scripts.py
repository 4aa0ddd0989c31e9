"""Lua for the catalogue, whose three keys have one hash tag."""

_CATALOGUE = """
local records, serials, marks = unpack(KEYS)
local function serial_of(item) return tonumber(redis.call('ZSCORE', serials, item)) or 0 end
local function digits(number) return string.format('%.0f', number) end
"""

# Records are JSON, which holds no raw line break, so a batch travels as one string of lines.
READ_ITEMS = (
    _CATALOGUE
    + r"""
local lines = {}
for i, item in ipairs(ARGV) do
  lines[i] = digits(serial_of(item)) .. ' ' .. (redis.call('HGET', records, item) or '')
end
return table.concat(lines, '\n')
"""
)

# Serials follow the clock, so a replica that missed some writes does not reuse theirs.
SWAP_ITEMS = (
    _CATALOGUE
    + """
redis.call('HSETNX', marks, 'epoch', ARGV[1])
local clock = redis.call('TIME')
local last = tonumber(redis.call('ZRANGE', serials, -1, -1, 'WITHSCORES')[2]) or 0
local serial, wins = math.max(last, clock[1] * 1e6 + clock[2]), {}
for i = 2, #ARGV, 3 do
  local won = serial_of(ARGV[i]) == tonumber(ARGV[i + 1])
  if won then
    serial = serial + 1
    redis.call('HSET', records, ARGV[i], ARGV[i + 2])
    redis.call('ZADD', serials, digits(serial), ARGV[i])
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
  lines[#lines + 1] = redis.call('HGET', records, changed) or nil
  serial, item = serial_of(changed), changed
end
return {table.concat(lines, '\n'), epoch, digits(serial), item, lost and 1 or 0}
"""
)

MARK = (
    _CATALOGUE
    + """
local time = redis.call('HGET', marks, ARGV[1]) or '0'
if tonumber(ARGV[2]) <= tonumber(time) then return time end
redis.call('HSET', marks, ARGV[1], ARGV[2])
return ARGV[2]
"""
)
