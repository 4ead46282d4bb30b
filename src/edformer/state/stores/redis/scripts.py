"""The Lua scripts that write records. A record is a hash, whose version is in `_v`."""

from hashlib import sha1

# `touch` leaves the hash as it was, yet counts as a write: a replica refuses it, and WAIT then covers all
# that came before. It begins with HDEL because a full server refuses only a script's first write, and never
# an HDEL.
_TOUCH = b"""
local function touch()
  redis.call('HDEL', KEYS[1], '_')
  redis.call('HSET', KEYS[1], '_', '')
  redis.call('HDEL', KEYS[1], '_')
end
"""

REFUSED, WRITTEN, FOUND = b"012"
"""WRITE returns one of these bytes for each record. FOUND means that it had the new version already."""

# KEYS: the records, and on a single server then the indexes of ids and of changes.
# ARGV: how many records there are, and '1' if they are to be written only if all can be. Then for each: the
# expected version, the number of arguments for HSET, the number of further ones, and those arguments. HSET's
# begin with '_v' and the new version. The further ones, if any, are the lifetime in ms, the record's entry in
# the index of ids, a name and a time for the index of changes, and the fields to remove. Each may be ''.
# An erasure always has the further ones, which tells it from a check that there is no record.
WRITE = (
    _TOUCH
    + b"""
local count = tonumber(ARGV[1])
local ids, changes = KEYS[count + 1], KEYS[count + 2]
local starts, results, versions, refused, wrote = {3}, {}, {}, false, false
for i = 1, count do
  local key, at = KEYS[i], starts[i]
  local current, version = versions[key] or redis.call('HGET', key, '_v') or '', ARGV[at + 4]
  if current == version and (version ~= '' or ARGV[at + 2] == '0') then results[i] = '2'
  elseif current == ARGV[at] or current == version then results[i], versions[key] = '1', version
  else results[i], refused = '0', true end
  starts[i + 1] = at + 3 + ARGV[at + 1] + ARGV[at + 2]
end
if refused and ARGV[2] == '1' then return string.rep('0', count) end

local function growth()
  local bytes = 0
  for i = 1, count do
    local more = starts[i] + 3 + ARGV[starts[i] + 1]
    if results[i] == '1' then
      for at = starts[i] + 3, more - 1, 2 do
        bytes = bytes + #ARGV[at + 1] - redis.call('HSTRLEN', KEYS[i], ARGV[at])
      end
      for at = more + 4, starts[i + 1] - 1 do bytes = bytes - redis.call('HSTRLEN', KEYS[i], ARGV[at]) end
    end
  end
  return bytes
end

-- A full server refuses only a script's first write, so nothing is left half done.
local function call(...)
  if not wrote then
    wrote = true
    local reply = redis.pcall(...)
    if type(reply) ~= 'table' then return reply end
    if string.find(reply.err, 'OOM') and growth() <= 0 then touch() end
  end
  return redis.call(...)
end
local function apply(command, key, from, to)
  for at = from, to, 2000 do -- unpack fails near 8,000 values
    call(command, key, unpack(ARGV, at, math.min(at + 1999, to)))
  end
end

for i = 1, count do
  local key, at, stop = KEYS[i], starts[i], starts[i + 1]
  local more = at + 3 + ARGV[at + 1]
  if results[i] == '1' and ARGV[at + 4] == '' then
    touch()
    call('DEL', key) -- even a hash that has lost its version
    if ids and more < stop then
      call('ZREM', ids, ARGV[more + 1])
      call('ZREM', changes, ARGV[more + 1])
      if ARGV[more + 2] ~= '' then call('ZADD', changes, 'GT', ARGV[more + 3], ARGV[more + 2]) end
    end
  elseif results[i] == '1' and more == stop then
    apply('HSET', key, at + 3, more - 1)
  elseif results[i] == '1' then
    -- The indexes come first, so that a failure hides no record and no change.
    if ids and ARGV[more + 1] ~= '' then call('ZADD', ids, 0, ARGV[more + 1]) end
    if ids and ARGV[more + 2] ~= '' then call('ZADD', changes, 'GT', ARGV[more + 3], ARGV[more + 2]) end
    apply('HSET', key, at + 3, more - 1)
    apply('HDEL', key, more + 4, stop - 1)
    if ARGV[more] ~= '' then call('PEXPIRE', key, ARGV[more]) end
  end
end
if not wrote then touch() end
return table.concat(results)
"""
)

# For a Cluster's index of changes, in KEYS[1]. ARGV: time, name, ... It works on a full server too, since an
# erasure must.
NOTE = b"""
redis.call('ZREM', KEYS[1], '')
for at = 1, #ARGV, 2 do redis.call('ZADD', KEYS[1], 'GT', ARGV[at], ARGV[at + 1]) end
return 1
"""

# For `ping`: runs the commands that a write uses, on a key that holds nothing before or after.
PROBE = (
    _TOUCH
    + b"""
redis.call('HGET', KEYS[1], '_v')
redis.call('DEL', KEYS[1])
redis.call('PEXPIRE', KEYS[1], 1)
redis.call('ZREM', KEYS[1], '')
redis.call('ZADD', KEYS[1], 'XX', 0, '')
touch()
return 1
"""
)

WRITE_SHA, PROBE_SHA = (sha1(script, usedforsecurity=False).hexdigest() for script in (WRITE, PROBE))
