-- The guard goes before a script or a library, in a function whose results shadow the globals that lead to
-- redis.call. It is sent as one line, so that line numbers stay: comments must have lines of their own.
-- A library loads with no global but redis, so nothing else may be used until enter is called.
local facade, globals = {}, {}

-- The state of one call. The sidecar appends four arguments: the rules, unless the guard holds them,
-- and the call's context as JSON, and two strings that let most commands pass without those being decoded.
local real, keys, rules, context, heads, width, watched, protocol, judge

local function attempt(...)
  local argv, count = {...}, select('#', ...)
  local name, sub, find = argv[1], string.sub, string.find
  local suspect = type(name) == 'string' and find(watched, ' ' .. name:lower() .. ' ', 1, true)
  for i = 2, count do
    local kind = type(argv[i])
    if kind ~= 'string' and kind ~= 'number' then return real.pcall(...) end
    local head = sub(argv[i], 1, width)
    suspect = suspect or #head == width and find(heads, head, 2, true)
  end
  if not suspect or type(name) ~= 'string' then return real.pcall(...) end
  return judge()(argv)
end

function facade.pcall(...) return attempt(...) end

function facade.call(...)
  local reply = attempt(...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not rawget(real, 'REDIS_VERSION') then error(reply.err, 0) end
  -- The server would give this function's line. The caller's is lost only to a tail call.
  local line = tonumber(select(2, pcall(error, '', 3)):match(':(%d+): $'))
  error(line and setmetatable(reply, {
    __index = {line = line},
    __newindex = function(t, field, value) if field ~= 'line' then rawset(t, field, value) end end,
  }) or reply)
end

function facade.setresp(...)
  real.setresp(...)
  protocol = tonumber((...))
end

function globals.loadstring(text, name)
  local chunk, problem = loadstring(text, name)
  if not chunk then return nil, problem end
  return loadstring('local SHADOWED = ... return function(...) ' .. text .. '\nend', name or text)(SHADOWS)
end

function globals.load(reader, name)
  local pieces = {}
  for piece in reader do
    if piece == '' then break end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(table.concat(pieces), name or '=(load)')
end

function globals.getfenv()
  getfenv()
  return globals
end

globals.redis, globals.server, globals._G = facade, facade, globals

local judging
function judge()
  judging = judging or (function() JUDGE end)()
  return judging
end

local function enter(declared, args)
  if not real then
    real = redis
    setmetatable(facade, {__index = real, __metatable = false})
    setmetatable(globals, {__index = _G, __newindex = _G, __metatable = false})
  end
  local n = #args
  rules, context, heads, watched = args[n - 3], args[n - 2], args[n - 1], args[n]
  args[n], args[n - 1], args[n - 2], args[n - 3] = nil, nil, nil, nil
  keys, width, protocol, judging = {}, tonumber(heads:sub(1, 1)), 2, nil
  for i = 1, #declared do keys[i] = declared[i] end
end
