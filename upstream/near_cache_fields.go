package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A hash's field that expires is announced only when the server removes it, so L1 asks when that is due.

// fieldLife gets a hash; then the most fields to list, and those that are read unless all are. It returns the least
// PTTL among them, -1 for none, or 0 if it cannot tell.
const fieldLife = `local probe = redis.pcall('HPTTL', KEYS[1], 'FIELDS', 1, '')
if probe.err then return probe.err:find('nknown') and -1 or 0 end
local fields, first, least = ARGV, 2, -1
if #ARGV == 1 then
  if redis.call('HLEN', KEYS[1]) > tonumber(ARGV[1]) then return 0 end
  fields, first = redis.call('HKEYS', KEYS[1]), 1
end
for i = first, #fields, 500 do
  local last = math.min(i + 499, #fields)
  for _, left in ipairs(redis.call('HPTTL', KEYS[1], 'FIELDS', last - i + 1, unpack(fields, i, last))) do
    if left >= 0 and (least < 0 or left < least) then least = left end
  end
end
return least`

// fieldLifeArguments returns what follows EVAL to run fieldLife for a cacheable call, or nil if that reads no hash.
func fieldLifeArguments(call *store.Call) words {
	if call.Spec.Group != command.GroupHash {
		return nil
	}
	most := "100000"
	if call.Spec == command.HLen {
		most = "128" // the read itself takes constant time
	}
	return append(words{fieldLife, "1", string(call.Args[1]), most}, wordsOf(call.Args[2:])...)
}

// withFieldLife shortens a key's PTTL by the reply to fieldLife. A server without EVAL_RO is too old for fields to expire.
func withFieldLife(pttl int64, reply Reply) int64 {
	switch left := reply.Int(); {
	case reply.HasPrefix("-ERR unknown command"), reply.HasPrefix(":-1"):
		return pttl
	case reply.IsError():
		return 0
	case pttl < 0:
		return left
	default:
		return min(pttl, left)
	}
}
