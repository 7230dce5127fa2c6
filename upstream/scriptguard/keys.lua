-- Which policy covers a key, as policy.Set finds it, and the names that copyState.place gives its own keys.

local function exceeds(digits, limit) return #digits > #limit or #digits == #limit and digits > limit end

local UNCOVERED, IF_WIDER, PERHAPS, COVERED = 0, 1, 2, 3

local function spelled(text, outline)
  if outline.shape and not text:find(outline.shape) then return UNCOVERED end
  local beyond = outline.min_bytes and #text < outline.min_bytes
  if outline.max then
    if text ~= '0' and not text:find('^%-?[1-9]%d*$') then return UNCOVERED end
    beyond = exceeds(text, text:find('^%-') and outline.min or outline.max)
  elseif outline.labels then
    beyond = true
    for _, label in ipairs(outline.labels) do beyond = beyond and label ~= text end
  elseif outline.max_chars and #text > outline.max_chars then
    beyond = select(2, text:gsub('[^\128-\191]', '')) > outline.max_chars
  end
  return beyond and IF_WIDER or outline.certain and text:find(outline.certain) and COVERED or PERHAPS
end

local function spelled_any_way(text, outline)
  local result = spelled(text, outline)
  for _, other in ipairs(result < PERHAPS and outline.others or {}) do
    if text:lower():find(other) then return PERHAPS end
  end
  return result
end

-- fit tries each way to split a key. It also returns whether a value had to hold its separator.
local function fit(key, policy)
  if key:sub(1, #policy.prefix) ~= policy.prefix then return UNCOVERED end
  local tries = 0
  local function from(i, at)
    local part, best, late = policy.parts[i], UNCOVERED, false
    if not part then return (at > #key or policy.wildcard) and COVERED or UNCOVERED end
    local first = part.after == '' and #key + 1 or key:find(part.after, at, true)
    local stop = first
    while stop and best < PERHAPS do
      tries = tries + 1
      if tries > 1024 then return PERHAPS, true end
      local own = spelled_any_way(key:sub(at, stop - 1), part)
      if own > best then
        local rest, later = from(i + 1, stop + #part.after)
        if rest > best then best, late = math.min(own, rest), later or stop > first end
      end
      stop = part.after ~= '' and key:find(part.after, stop + 1, true)
    end
    return best, late
  end
  return from(1, #policy.prefix + 1)
end

local function search(policies, db, key)
  local outgrown
  for _, policy in ipairs(policies) do
    local result, late = UNCOVERED, false
    if policy.db == db then result, late = fit(key, policy) end
    for _, i in ipairs(result > IF_WIDER and policy[late and 'narrower' or 'hidden'] or {}) do
      if fit(key, policies[i]) > IF_WIDER then result = UNCOVERED end
    end
    if result > IF_WIDER and policy.id then return policy, result end
    if result > IF_WIDER then break end
    if result == IF_WIDER and policy.outgrown then outgrown = policy end
  end
  return outgrown, IF_WIDER
end

local function crc16(text)
  local crc = 0
  for i = 1, #text do
    local x = bit.bxor(bit.rshift(crc, 8), text:byte(i))
    x = bit.bxor(x, bit.rshift(x, 4))
    crc = bit.bxor(crc * 256, x * 4096, x * 32, x) % 65536
  end
  return crc
end

-- A slot's tag is the first four digits of base 36 that hash to it. Undoing the CRC's last sixteen
-- steps shows which two bytes must follow any first two, so few need to be tried.
local function slot_tag(key)
  local digits, tag, undone = '0123456789abcdefghijklmnopqrstuvwxyz', key:match('{([^}]*)}'), {}
  for crc = crc16(tag ~= '' and tag or key) % 16384, 65535, 16384 do
    local state = crc
    for _ = 1, 16 do state = (state % 2 == 1 and bit.bxor(state, 0x11021) or state) / 2 end
    undone[#undone + 1] = state
  end
  for first in digits:sub(2):gmatch('.') do
    for second in digits:gmatch('.') do
      local crc, best = crc16(first .. second), 65536
      for _, state in ipairs(undone) do
        local pair = bit.bxor(crc, state)
        if pair < best and string.char(bit.rshift(pair, 8), pair % 256):find('^[0-9a-z][0-9a-z]$') then best = pair end
      end
      if best < 65536 then return '{' .. first .. second .. string.char(bit.rshift(best, 8), best % 256) .. '}' end
    end
  end
end
