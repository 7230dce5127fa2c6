package scriptguard

// The row cache runs this Lua too, so a script and a plain command treat a cached row alike.

// expirySlack is how many milliseconds apart a value and its record may expire, as moving a slot shifts each.
const expirySlack = "1000"

// Ownership tells a cached row from a foreign value. A record describes a value that expires with it, and that has
// the digest which a loaded copy's record has after its checksum. A head that is cut before the digest skips that test.
// Only a policy that loads a collection needs the right to read one; without it, the collection is no copy.
const Ownership = `local function digest(key)
  local kind, sum = redis.call('TYPE', key).ok, 0
  local parts = kind == 'hash' and redis.call('HGETALL', key) or kind == 'string' and {'', redis.call('GET', key)}
    or kind == 'set' and redis.pcall('SMEMBERS', key)
    or kind == 'zset' and {kind, table.concat(redis.pcall('ZRANGE', key, 0, -1, 'WITHSCORES'), ' ')}
    or kind == 'list' and {kind, table.concat(redis.pcall('LRANGE', key, 0, -1), ' ')} or {}
  for i = 1, #parts, kind == 'set' and 1 or 2 do
    local text = kind == 'set' and parts[i] or #parts[i] .. ':' .. parts[i] .. parts[i + 1]
    sum = (sum + tonumber(redis.sha1hex(text):sub(1, 12), 16)) % 2^48
  end
  return string.format('%.0f', sum)
end
local function read(record) return redis.call('GETRANGE', record, 0, 99), redis.call('PTTL', record) end
local function describes(key, head, life)
  local left = redis.call('PTTL', key)
  if head == '' or left == -2 or (left < 0) ~= (life < 0) or math.abs(left - life) > ` + expirySlack + ` then return false end
  return #head < 65 or head:sub(49, 49) == 'k' and (#head == 65 or head:match('^%d*', 66) == digest(key))
end
local function free(key, record) return redis.call('EXISTS', key) == 0 or describes(key, read(record)) end
local function discard(key, record)
  if describes(key, read(record)) then redis.call('UNLINK', key) end
  return redis.call('DEL', record)
end
`

// DropIfStale removes a cache-aside value unless its record is the one given, provisional or not, and expires
// with it, which a value that a direct client has set since does not. It returns the copy's PTTL.
const DropIfStale = `local record, left, recorded = redis.call('GET', KEYS[2]), redis.call('PTTL', KEYS[1]), redis.call('PTTL', KEYS[2])
local counts = record == ARGV[1] or record == 'P' or record == 'P' .. ARGV[1] or ARGV[1] == 'P' and record and record:sub(1, 1) == 'P'
if not counts or left < 0 or recorded < 0 or math.abs(left - recorded) > ` + expirySlack + ` then
  redis.call('UNLINK', KEYS[1], KEYS[2])
  return -2
end
return math.min(left, recorded)`

// RecordValue follows a write to a cache-aside key. It gets the key, the record and the mark of a recent
// change; then the record to write, the limit on its life, the share that jitter leaves, max_lag, and whether the write amends or renews.
// The old record still has the life that the key had, which shows whether the write renewed that.
// Without one the key was missing, and an amendment is undone.
const RecordValue = `local left = redis.call('PTTL', KEYS[1])
if left == -2 then return redis.call('DEL', KEYS[2]) end
local record, limit, before = ARGV[1], tonumber(ARGV[2]), redis.call('PTTL', KEYS[2])
if before == -2 and ARGV[5] == '1' then return redis.call('UNLINK', KEYS[1]) end
local life, renewed = left, math.abs(left - before) > 5
if limit > 0 and (left < 0 or left > limit) then life, renewed = limit, true end
if renewed and life > 0 then life = math.ceil(life * ARGV[3]) end
if ARGV[6] == '1' and before >= 0 then life = math.min(life, before) end
local function cap(most)
  if life < 0 or life > most then life = most end
  if record:sub(1, 1) ~= 'P' then record = 'P' .. record end
end
if record:sub(1, 1) == 'P' or redis.call('EXISTS', KEYS[3]) == 1 then cap(tonumber(ARGV[4])) end
if redis.call('GETRANGE', KEYS[2], 0, 0) == 'P' then cap(before) end
if life < 0 then return redis.call('SET', KEYS[2], record) end
local text = string.format('%.0f', math.max(life, 1))
if life ~= left then redis.call('PEXPIRE', KEYS[1], text) end
return redis.call('SET', KEYS[2], record, 'PX', text)`
