-- This part of the guard does for a script's command what readthrough's Inspect and rowcache.Checks do for a client's.
-- It runs only once a command may concern a policy or is watched, and returns the function that runs such commands.
local rules, context = cjson.decode(rules), cjson.decode(context)
local db, call = context.db, real.call

-- The sidecar has judged the declared keys exactly. It has loaded or vetted those that a policy covers.
local declared, shards, deleted = {}, {}, {}
for i, key in ipairs(keys) do
  local n, shard = context.declared[i] or 0, context.shards[tostring(i)]
  declared[key] = n
  if shard then shards[key] = setmetatable({id = shard}, {__index = rules.policies[n]}) end
end

local function refuse(message) error(message, 0) end

local function refuse_for(policy, reason) refuse(table.concat(rules.messages[policy[reason]], policy.name)) end

local function policy_of(key, database)
  if database == context.db and declared[key] then return shards[key] or rules.policies[declared[key]], true end
  local policy, result = search(rules.policies, database, key)
  if policy and policy.not_ready then refuse_for(policy, 'not_ready') end
  return policy, false, result
end

local function own_keys(policy, key)
  local rest = policy.id .. slot_tag(key) .. key
  return rules.record .. rest, rules.lease .. rest, rules.hidden .. rest
end

local function has_option(argv, first, wanted, skipped)
  while argv[first] do
    local option = argv[first]:lower()
    if option:find(wanted) then return first end
    first = first + (skipped and option:find(skipped) and 2 or 1)
  end
end

-- keys_of lists a command's keys, each with whether it is written. Before version 7 the server tells that only of the whole command.
local function keys_of(argv, name)
  local detailed = rawget(real, 'REDIS_VERSION')
  local found = real.pcall('COMMAND', detailed and 'GETKEYSANDFLAGS' or 'GETKEYS', unpack(argv))
  if found.err and (found.err:find('Invalid') or found.err:find('no key arguments')) then return {} end
  if found.err then refuse(rules.no_keys .. found.err) end
  local reads = name == 'pfcount'
  for _, flag in ipairs(detailed and {} or call('COMMAND', 'INFO', name)[1][3]) do reads = reads or flag.ok == 'readonly' end
  for i, key in ipairs(found) do
    found[i] = {name = detailed and key[1] or key, written = not reads}
    for _, flag in ipairs(detailed and key[2] or {}) do found[i].written = found[i].written and flag.ok ~= 'RO' end
  end
  return found
end

local function look(command, ...) return command ~= 'UNLINK' and call(command, ...) end

-- counts reports whether an undeclared cache-aside key is missing or may be read, and nil if only its group could tell.
local function counts(policy, key)
  if call('EXISTS', key) == 0 then return true end
  -- GETEX counts as a write, which a demoted primary refuses. So does a script that only reads.
  local name, tag = own_keys(policy, key), context.tags[policy.id]
  local probe = real.pcall('GETEX', name)
  if type(probe) == 'table' and probe.err:find('^READONLY') then refuse(probe.err) end
  if vet_value({call = look}, {key, name}, {tag or 'P'}) ~= -2 then return true end
  if tag and policy.grouped and (call('GET', name) or ''):find('^P?' .. tag) then return nil end
  return false
end

local function amends(argv, name)
  if name == 'bitfield' then return has_option(argv, 3, '^set$') or has_option(argv, 3, '^incrby$') end
  if name ~= 'zadd' then return rules.amending[name] end
  return (has_option(argv, 3, '^incr$') or #argv) < (has_option(argv, 3, '[%d]') or #argv)
end

local function arity(argv, name, parity)
  if #argv % 2 ~= parity then refuse("ERR wrong number of arguments for '" .. name .. "' command") end
end

-- ignore returns the reply to a write that a policy discards, or else the command that takes its place.
local function ignore(argv, name, policy)
  local ok = {ok = 'OK'}
  if name == 'getex' or name == 'getset' or name == 'set' and has_option(argv, 4, '^get$', '^ifd?[en][qe]$') then
    return nil, {'GET', argv[2]}
  elseif name == 'mset' or name == 'msetnx' then
    arity(argv, name, 1)
    local kept = {name}
    for i = 2, #argv, 2 do
      local other, _, result = policy_of(argv[i], db)
      if not (other and other.ignores and (result or COVERED) == COVERED) then kept[#kept + 1], kept[#kept + 2] = argv[i], argv[i + 1] end
    end
    return #kept == 1 and (name == 'mset' and ok or 1) or nil, kept
  elseif name == 'hset' or name == 'hmset' then
    arity(argv, name, 0)
  elseif policy.elements == 'zset' and name == 'zadd' and not amends(argv, name) then
    local first, options = 3, {nx = 1, xx = 1, gt = 1, lt = 1, ch = 1}
    while argv[first] and options[argv[first]:lower()] do first = first + 1 end
    if first > #argv or (#argv - first) % 2 == 0 then refuse('ERR syntax error') end
    return (#argv - first + 1) / 2
  elseif policy.elements == 'list' and name:find('^[lr]pushx?$') then
    return nil, {'LLEN', argv[2]}
  end
  local elements = ({set = {sadd = #argv - 2, srem = #argv - 2}, zset = {zrem = #argv - 2}, list = {lrem = 1, ltrim = ok}})[policy.elements]
  local replies = {
    set = ok, setex = ok, psetex = ok, hmset = ok, hset = #argv / 2 - 1, hdel = #argv - 2,
    setnx = 1, hsetnx = 1, expire = 1, pexpire = 1, expireat = 1, pexpireat = 1, persist = 1,
  }
  return replies[name] or elements and elements[name] or refuse_for(policy, 'unwritable')
end

-- settled returns the policy that covers a key, and whether the key was declared. What it cannot be sure of, it refuses.
local function settled(key, database, reads)
  local policy, known, result = policy_of(key, database)
  if policy and result == PERHAPS then refuse(rules.unjudged) end
  if policy and result == IF_WIDER then
    if reads and call('EXISTS', key) == 0 then refuse(rules.unloaded) end
    return nil
  end
  return policy, known
end

local function vet_sorted(key)
  local policy, known = settled(key, db)
  if not policy then return end
  if policy.unsortable then refuse_for(policy, 'unsortable') end
  local sound = known or counts(policy, key)
  if sound == nil or not sound and type(real.pcall('UNLINK', key, (own_keys(policy, key)))) == 'table' then refuse(rules.unsorted) end
end

-- vet_sort judges each key that the patterns of BY and GET will make.
local function vet_sort(argv)
  local i, elements = 3, nil
  while i < #argv do
    local option = argv[i]:lower()
    local prefix, suffix = argv[i + 1]:match('^([^*]*)%*(.*)$')
    local near = false
    for _, policy in ipairs(prefix and (option == 'by' or option == 'get') and rules.policies or {}) do
      near = near or policy.id and policy.prefix:sub(1, #prefix) == prefix:sub(1, #policy.prefix)
    end
    if near then
      suffix = suffix:match('^([^%z]-)%->[^%z]') or suffix
      local trial, _, result = policy_of(prefix .. '1' .. suffix, db)
      if trial and trial.unsortable and result ~= IF_WIDER then refuse_for(trial, 'unsortable') end
      local kind = call('TYPE', argv[2]).ok
      elements = elements or kind == 'set' and call('SMEMBERS', argv[2]) or kind == 'list' and call('LRANGE', argv[2], 0, -1)
        or kind == 'zset' and call('ZRANGE', argv[2], 0, -1) or {}
      for _, element in ipairs(elements) do vet_sorted(prefix .. element .. suffix) end
    end
    i = i + (option == 'limit' and 3 or (option == 'by' or option == 'get' or option == 'store') and 2 or 1)
  end
end

local function vet_migrate(argv)
  for _, key in ipairs(keys_of(argv, 'migrate')) do
    local kept = settled(key.name, db)
    for _, prefix in ipairs(rules.own) do kept = kept or key.name:sub(1, #prefix) == prefix end
    if kept then refuse(rules.unmovable) end
  end
end

-- delete is DEL and UNLINK. Under a loaded key it leaves what is no copy.
local function delete(argv)
  local covered, count = {}, 0
  for i = 2, #argv do covered[i] = {settled(argv[i], db)} end
  for i = 2, #argv do
    local key, policy, known = argv[i], covered[i][1], covered[i][2]
    local record, lease
    if policy then record, lease = own_keys(policy, key) end
    if policy and policy.loads and not known and not policy.ignores then
      local beside, before = call('GETRANGE', record, 48, 48) == 'r', call('EXISTS', key)
      discard(key, record)
      count = count + (beside and 1 or before - call('EXISTS', key))
    else
      local stale = policy and not policy.loads and not known and counts(policy, key) == false
      count = count + call(argv[1], key) * (stale and 0 or 1)
    end
    if policy then call('DEL', record, policy.loads and lease or record) end
    if known then deleted[key] = true end
  end
  return count
end

-- prepare returns a command's reply, or else what is to be run, the undeclared cache-aside keys that it writes,
-- and the life that is left to a cache-aside key which it renews.
local function prepare(argv)
  local name = argv[1]:lower()
  if rules.disabled[name] or argv[2] and rules.disabled[name .. '|' .. argv[2]:lower()] then refuse(rules.unknown) end
  if name == 'migrate' then vet_migrate(argv) end
  local concerned = false
  for i = 2, #argv do
    concerned = concerned or declared[argv[i]] and declared[argv[i]] > 0 or search(rules.policies, db, argv[i])
  end
  if concerned and (name == 'del' or name == 'unlink') then return delete(argv) end

  local found, written, writes = concerned and keys_of(argv, name) or {}, {}, false
  local at = name == 'move' and 2 or name == 'copy' and has_option(argv, 4, '^db$')
  while at and name == 'copy' and has_option(argv, at + 2, '^db$') do at = has_option(argv, at + 2, '^db$') end
  local target = at and tonumber(argv[at + 1] or '')
  if target and target ~= db then
    local policy = settled(argv[name == 'move' and 2 or 3], target)
    if policy and policy.loads then refuse_for(policy, 'unreachable') end
    found[2], writes = nil, true
  end

  for _, key in ipairs(found) do
    key.policy, key.known = settled(key.name, db, not key.written)
    local policy = key.policy
    writes = writes or key.written
    if policy and policy.loads and key.written then
      if not policy.ignores then refuse_for(policy, 'unwritable') end
      local reply, instead = ignore(argv, name, policy)
      if not reply then return prepare(instead) end
      -- Only the server knows whether the script may write. GETEX counts as a write, and changes nothing.
      local probe = real.pcall('GETEX', (own_keys(policy, key.name)))
      if type(probe) == 'table' and probe.err:find('read-only scripts', 1, true) then refuse(probe.err) end
      return reply
    end
  end
  for _, key in ipairs(found) do
    local policy = key.policy
    if policy and policy.loads and (not key.known or deleted[key.name] or deleted[true]) then refuse(rules.unloaded) end
    if policy and not policy.loads and not key.known then
      local record, lease, absent = own_keys(policy, key.name)
      local sound = counts(policy, key.name)
      if sound == nil or policy.grouped and key.written then refuse(rules.unjudged) end
      if not sound and writes then call('UNLINK', key.name, record) end
      -- The script may be one that cannot write, so a read is led to a key that does not exist.
      for i = 2, sound == false and not writes and #argv or 0 do
        if argv[i] == key.name then argv[i] = absent end
      end
      if key.written then written[#written + 1] = {key.name, record, lease, policy = policy} end
    end
    if policy and key.written and amends(argv, name) and call('EXISTS', key.name) == 0 then refuse_for(policy, 'unfilled') end
  end
  if name == 'sort' or name == 'sort_ro' then vet_sort(argv) end
  return nil, argv, written, rules.renewing[name] and found[1] and found[1].policy and call('PTTL', argv[2])
end

local function run(argv)
  -- Numbers are judged as text but sent as numbers, which each server spells in its own way.
  local numbers = {}
  for i = 2, #argv do
    local number = type(argv[i]) == 'number' and argv[i]
    if number then argv[i] = string.format('%.17g', number) end
    numbers[argv[i]] = numbers[argv[i]] ~= false and number
  end
  local reply, command, written, life = prepare(argv)
  if reply then return reply end
  for i = 2, #command do command[i] = numbers[command[i]] or command[i] end
  real.setresp(protocol)
  reply = real.pcall(unpack(command))
  real.setresp(2)
  if life and life >= 0 then
    local left = call('PTTL', command[2])
    if left == -1 or left > life then call('PEXPIRE', command[2], string.format('%.0f', life)) end
  end
  -- Only the sidecar could tell whether the row has just changed, so the value is provisional.
  for _, names in ipairs(written) do
    record_value(names, {'P' .. (context.tags[names.policy.id] or ''), names.policy.limit, 1, rules.provisional})
  end
  local name = type(reply) == 'table' and reply.ok and command[1]:lower()
  if name == 'select' then db = tonumber(command[2]) end
  if name == 'flushall' or name == 'swapdb' or name == 'flushdb' and db == context.db then deleted[true] = true end
  return reply
end

return function(argv)
  real.setresp(2)
  local ran, reply = pcall(run, argv)
  real.setresp(protocol)
  if ran or type(reply) == 'table' then return reply end
  return {err = reply}
end
