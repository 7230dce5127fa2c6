#!lua name=tiercel
-- Tiercel's recipes: a lock, four rate limiters, a flash sale and time-ordered ids.
-- Each names all its keys, takes the time from the server, and checks all it can before it writes,
-- since an error undoes nothing.

local LARGEST = 2 ^ 53 - 1 -- of the integers that Lua counts exactly

local function refuse(message)
  error({ err = 'ERR ' .. message })
end

local function positive(text, name)
  local n = tonumber(text)
  if not n or n < 1 or n > LARGEST or n % 1 ~= 0 then
    refuse(name .. ' must be a positive integer')
  end
  return n
end

local function nonempty(text, name)
  if text == '' then refuse(name .. ' must not be empty') end
  return text
end

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function milliseconds()
  return math.floor(microseconds() / 1000)
end

local function recipe(spec)
  local name = 'tiercel_' .. spec.name
  local usage = 'FCALL ' .. name .. ' ' .. spec.keys .. ' ' .. spec.syntax
  local key_count, least, most, run = spec.keys, spec.least, spec.most or spec.least, spec.run
  redis.register_function {
    function_name = name,
    description = usage,
    flags = spec.flags or {},
    callback = function(keys, args)
      if #keys ~= key_count or #args < least or #args > most then refuse('usage: ' .. usage) end
      return run(keys, args)
    end,
  }
end

-- The lock is a hash of its owner, how many times the owner holds it, and its fencing token.

local COUNTER_LIFE = 24 * 3600 * 1000 -- after its last token; the clock is trusted not to step back so far

recipe {
  name = 'lock', keys = 2, least = 2, syntax = 'lock counter owner ttl-ms',
  run = function(keys, args)
    local lock, counter = keys[1], keys[2]
    local owner, ttl = nonempty(args[1], 'owner'), positive(args[2], 'ttl-ms')
    if lock == counter then refuse('lock and counter must be different keys') end
    local held = redis.call('HMGET', lock, 'owner', 'token')
    if held[1] == owner then
      redis.call('HINCRBY', lock, 'holds', 1)
      redis.call('PEXPIRE', lock, ttl, 'GT')
      return { tonumber(held[2]), 0 }
    elseif held[1] then
      return { 0, math.max(redis.call('PTTL', lock), 1) }
    end
    -- The counter keeps tokens rising if the clock steps back, and the clock if the counter is lost.
    local token = math.max(positive(redis.call('GET', counter) or 1, 'the counter') + 1, microseconds())
    redis.call('SET', counter, token, 'PXAT', math.floor(token / 1000) + COUNTER_LIFE)
    redis.call('HSET', lock, 'owner', owner, 'holds', 1, 'token', token)
    redis.call('PEXPIRE', lock, ttl)
    return { token, 0 }
  end,
}

recipe {
  name = 'lock_renew', keys = 1, least = 2, syntax = 'lock owner ttl-ms', flags = { 'allow-oom' },
  run = function(keys, args)
    local ttl = positive(args[2], 'ttl-ms')
    if redis.call('HGET', keys[1], 'owner') ~= args[1] then return 0 end
    redis.call('PEXPIRE', keys[1], ttl, 'GT')
    return 1
  end,
}

recipe {
  name = 'unlock', keys = 1, least = 1, syntax = 'lock owner', flags = { 'allow-oom' },
  run = function(keys, args)
    if redis.call('HGET', keys[1], 'owner') ~= args[1] then return -1 end
    local holds = redis.call('HINCRBY', keys[1], 'holds', -1)
    if holds == 0 then redis.call('DEL', keys[1]) end
    return holds
  end,
}

-- Limiters answer { admitted, remaining, wait-ms }. A refused request uses nothing up.

local function cost_within(text, limit)
  local cost = positive(text or 1, 'cost')
  if cost > limit then refuse('cost is above the limit, so no wait would be enough') end
  return cost
end

recipe {
  name = 'fixed_window', keys = 1, least = 2, most = 3, syntax = 'key limit window-ms [cost]',
  run = function(keys, args)
    local key, limit, window = keys[1], positive(args[1], 'limit'), positive(args[2], 'window-ms')
    local cost = cost_within(args[3], limit)
    local used = redis.call('INCRBY', key, 0)
    redis.call('PEXPIRE', key, window, 'NX')
    if used + cost > limit then
      return { 0, math.max(limit - used, 0), redis.call('PTTL', key) + 1 }
    end
    return { 1, limit - redis.call('INCRBY', key, cost), 0 }
  end,
}

-- The sliding window is a list of the times of admission, oldest first.
local function admitted_at(key, index)
  return tonumber(redis.call('LINDEX', key, index))
end

local function forget_until(key, time)
  local count = redis.call('LLEN', key)
  if count == 0 or admitted_at(key, 0) > time then return count end
  local low, high = 1, count
  while low < high do
    local middle = math.floor((low + high) / 2)
    if admitted_at(key, middle) > time then high = middle else low = middle + 1 end
  end
  redis.call('LTRIM', key, low, -1)
  return count - low
end

recipe {
  name = 'sliding_window', keys = 1, least = 2, most = 3, syntax = 'key limit window-ms [cost]',
  run = function(keys, args)
    local key, limit, window = keys[1], positive(args[1], 'limit'), positive(args[2], 'window-ms')
    local cost = cost_within(args[3], limit)
    if cost > 10000 then refuse('cost must be at most 10000') end
    local now = math.max(microseconds(), admitted_at(key, -1) or 0)
    local start = now - window * 1000
    local used = forget_until(key, start)
    if used + cost > limit then
      local blocker = admitted_at(key, used + cost - limit - 1)
      return { 0, math.max(limit - used, 0), math.ceil((blocker - start) / 1000) }
    end
    for _ = 1, cost do redis.call('RPUSH', key, now) end
    redis.call('PEXPIRE', key, window + 1)
    return { 1, limit - used - cost, 0 }
  end,
}

-- Both buckets keep a level that requests raise and time lowers. It counts in parts of 1/period of a
-- request, so that it stays an integer at any rate. Returns the answer and how long the earlier level takes to drain.
local function pour(key, args)
  local capacity, rate, period = positive(args[1], 'capacity'), positive(args[2], 'rate'), positive(args[3], 'period-ms')
  local brim, poured = capacity * period, cost_within(args[4], capacity) * period
  if brim > LARGEST / 2 then refuse('capacity times period-ms is too large') end
  local now, level = milliseconds(), 0
  local state = redis.call('HMGET', key, 'level', 'at', 'period')
  if state[1] then
    now = math.max(now, state[2])
    level = math.floor(state[1] * (period / (state[3] or period)) + 0.5) -- the period may have changed
    level = math.max(level - (now - state[2]) * rate, 0)
  end
  if level + poured > brim then
    return { 0, math.max(math.floor((brim - level) / period), 0), math.ceil((level + poured - brim) / rate) }
  end
  redis.call('HSET', key, 'level', level + poured, 'at', now, 'period', period)
  redis.call('PEXPIREAT', key, now + math.ceil((level + poured) / rate))
  return { 1, math.floor((brim - level - poured) / period), 0 }, math.ceil(level / rate)
end

recipe {
  name = 'token_bucket', keys = 1, least = 3, most = 4, syntax = 'key capacity rate period-ms [cost]',
  run = function(keys, args)
    return (pour(keys[1], args))
  end,
}

recipe {
  name = 'leaky_bucket', keys = 1, least = 3, most = 4, syntax = 'key capacity rate period-ms [cost]',
  run = function(keys, args)
    local answer, queued = pour(keys[1], args)
    answer[3] = queued or answer[3]
    return answer
  end,
}

recipe {
  name = 'flash_sale', keys = 3, least = 1, most = 201, syntax = 'stock buyers orders user [field value ...]',
  run = function(keys, args)
    local stock, buyers, orders, user = keys[1], keys[2], keys[3], nonempty(args[1], 'user')
    if #args % 2 == 0 then refuse('each field needs a value') end
    if stock == buyers or stock == orders or buyers == orders then
      refuse('stock, buyers and orders must be different keys')
    end
    if redis.call('SISMEMBER', buyers, user) == 1 then return { 'duplicate' } end
    if redis.call('EXISTS', stock) == 0 then return { 'closed' } end
    if redis.call('INCRBY', stock, 0) <= 0 then return { 'sold_out' } end
    -- XADD alone can still fail, so it goes first.
    local id = redis.call('XADD', orders, '*', 'user', unpack(args))
    redis.call('SADD', buyers, user)
    redis.call('DECR', stock)
    return { 'ordered', id }
  end,
}

-- An id is 13 digits of milliseconds, 2 of the node and 4 of a sequence, which fits a signed 64-bit
-- integer. It is a string because Lua's numbers would round it. The node has no default, since two keys,
-- or two sidecars' engines, that took it would give the same ids.
recipe {
  name = 'id', keys = 1, least = 1, syntax = 'key node',
  run = function(keys, args)
    local node = args[1]
    if not string.find(node, '^%d%d?$') then refuse('node must be from 0 to 99') end
    local now, sequence = milliseconds(), 0
    local last = redis.call('HMGET', keys[1], 'at', 'sequence')
    if last[1] and tonumber(last[1]) >= now then
      sequence = (last[2] + 1) % 10000
      now = last[1] + (sequence == 0 and 1 or 0)
    end
    redis.call('HSET', keys[1], 'at', now, 'sequence', sequence)
    return string.format('%.0f%02d%04d', now, node, sequence)
  end,
}
