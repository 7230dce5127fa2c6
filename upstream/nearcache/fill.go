package nearcache

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A Fill is a read in flight whose reply will go into L1. Until its key changes, other clients
// may wait for it rather than read the key again (single flight).
type Fill struct {
	cache.Load
	cache   *Cache
	lookup  l1.Lookup
	version cache.Version
	sent    int64
	// The read is valid until it has been encoded.
	spec *command.Spec
	args [][]byte
	at   int // where its PTTL is in the batch; the reply follows, behind that to any FieldLife

	reply client.Reply
	life  cache.Version
}

func (c *Cache) fillSlot(l *l1.Lookup) *atomic.Pointer[Fill] {
	return &c.fills[l.Hash%uint64(len(c.fills))]
}

func (c *Cache) keptAtOf(l *l1.Lookup) *atomic.Int64 { return &c.keptAt[l.Hash%uint64(len(c.keptAt))] }

// inFlight returns a fill that a read which has arrived by now may share, or nil.
func (c *Cache) inFlight(l *l1.Lookup, now int64) *Fill {
	f := c.fillSlot(l).Load()
	if f != nil && f.lookup.Scope == l.Scope && bytes.Equal(f.lookup.Request, l.Request) && c.versions.Current(f.version, now) {
		return f
	}
	return nil
}

// DependOn makes the reply end with a change of other keys too.
func (f *Fill) DependOn(other cache.Version) { f.version = f.version.And(other) }

// Keep puts a reply in L1 if its version still holds, and returns L1's copy, or nil.
func (f *Fill) Keep(reply client.Reply, version cache.Version) client.Reply {
	if reply.IsError() || !f.cache.versions.Current(version, f.sent) {
		return nil
	}
	return f.cache.l1.Fill(&f.lookup, reply, version)
}

// KeepRead is Keep for the application's own value. It takes the key's PTTL and, for a hash, the reply to FieldLife.
func (f *Fill) KeepRead(cn *client.Conn, reply client.Reply, pttl int64, fieldLife client.Reply) client.Reply {
	if f.ReadsHash() {
		pttl = withFieldLife(pttl, fieldLife)
	}
	f.life = f.cache.WithExpiry(f.version, cn, f.sent, pttl)
	for at, now := f.cache.keptAtOf(&f.lookup), f.cache.topology.Now(); ; {
		if last := at.Load(); last >= now || at.CompareAndSwap(last, now) {
			return f.Keep(reply, f.life)
		}
	}
}

// AddTo implements pipeline.Fill. The TTL is requested before the value, so that a key that expires between the two leaves no reply in L1.
func (f *Fill) AddTo(batch *client.Batch) {
	f.at, batch.Fills = batch.Want, append(batch.Fills, f)
	batch.Add(client.Words{"PTTL", unsafex.String(f.args[1])})
	if f.ReadsHash() {
		batch.Add(f.FieldLife("EVAL_RO"))
	}
	f.cache.fillSlot(&f.lookup).Store(f)
}

// Complete implements client.Fill.
func (f *Fill) Complete(batch *client.Batch) {
	last := f.at + 1
	if f.ReadsHash() {
		last++
	}
	if batch.MayCopy && last < min(batch.BeforeFailover, batch.Received()) && batch.Reply(f.at)[0] == ':' && !batch.Reply(last).IsError() {
		f.reply = f.KeepRead(batch.Conn, batch.Reply(last), batch.Reply(f.at).Int(), batch.Reply(f.at+1))
		if f.reply == nil {
			f.reply = slices.Clone(batch.Reply(last))
		}
	}
	f.Abandon()
}

// Abandon implements pipeline.Fill.
func (f *Fill) Abandon() {
	f.cache.fillSlot(&f.lookup).CompareAndSwap(f, nil)
	f.Finish(cache.Value{}, nil)
}

// Shared implements pipeline.Fill.
func (f *Fill) Shared() client.Reply {
	if f.life.Until(f.cache.topology.Now()) == f.life {
		return nil // its life is over
	}
	return f.reply
}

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

// ReadsHash reports whether the read needs FieldLife.
func (f *Fill) ReadsHash() bool { return f.spec.Group == command.GroupHash }

// FieldLife returns the request that runs fieldLife, with EVAL or EVAL_RO.
func (f *Fill) FieldLife(eval string) client.Words {
	most := "100000"
	if f.spec == command.HLen {
		most = "128" // the read itself takes constant time
	}
	return append(client.Words{eval, fieldLife, "1", string(f.args[1]), most}, resp.Strings(f.args[2:])...)
}

// withFieldLife shortens a key's PTTL by the reply to fieldLife. A server without EVAL_RO is too old for fields to expire.
func withFieldLife(pttl int64, reply client.Reply) int64 {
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
