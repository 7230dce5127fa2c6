package rowcache

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// Checks enforce the policies on one command's keys. They add commands to the client's transaction: before
// the client's command, to give each key the right value, and after it, to record what was written.
type Checks []check

type check struct {
	keyLocation
	cache *Cache
	dep   cache.KeyDependency
	aside bool
	group groupToken // the sum of its groups' tokens
	// grouped says that the key has a group, whether or not its token could be had.
	grouped bool
	// writes says that the command may write the key: a script may, whatever it is for.
	writes bool
	fill   *nearcache.Fill // the read that L1 wants
	at     int             // where its first reply is in EXEC's
}

// ChecksFor takes the resolved dependencies of one command. The fill, which may be nil, is for a read of one key.
func (s *Session) ChecksFor(spec *command.Spec, deps []cache.KeyDependency, fill *nearcache.Fill) (checks Checks) {
	for i := range deps {
		checks = append(checks, s.checkFor(spec, &deps[i]))
	}
	if fill != nil && len(checks) == 1 && checks[0].aside {
		fill.DependOn(checks[0].group.version)
		checks[0].fill = fill
	}
	return checks
}

// CheckBytes is about how much memory the checks of a call take until it is answered. Its dependencies must be resolved.
func CheckBytes(call *store.Call) (bytes int) {
	const scripts, framing = 2 << 10, 16
	evaluated := call.Spec.Is(command.ReadOnly) && call.Spec.Group != command.GroupScripting
	for i := range call.Dependencies {
		switch dep := &call.Dependencies[i]; {
		case dep.IsCacheAside() || dep.Load == nil:
			bytes += scripts
		case !evaluated:
			bytes += scripts + len(dep.Load.Value.Text)
			for _, field := range dep.Load.Value.Fields {
				bytes += framing + len(field)
			}
		}
	}
	return 2 * bytes // their buffer doubles as it grows
}

func (s *Session) checkFor(spec *command.Spec, dep *cache.KeyDependency) check {
	c := check{keyLocation: s.Cache.locateDependency(dep), cache: s.Cache, dep: *dep, aside: dep.IsCacheAside()}
	if c.aside {
		groups := dep.Hooks.Groups(dep.Key)
		c.group, c.grouped = s.groups.of(groups), !groups.IsEmpty()
	}
	c.writes = dep.Use == cache.Write || spec.Group == command.GroupScripting && !spec.Is(command.ReadOnly)
	return c
}

// overlayValue puts a loaded value under the key, if it is not there already, until restoreValue. KEYS are the key, the record,
// where to set a foreign value aside, and a mark of the overlay, since a command may name a key twice.
// ARGV is the TTL, the checksum, whether the value under the key has just been checked, and then the value.
const overlayValue = scriptguard.Ownership + putValue + `if redis.call('EXISTS', KEYS[4]) == 1 then return end
local exists, head, life = redis.call('EXISTS', KEYS[1]) == 1, read(KEYS[2])
local same = exists and #head > 65 and head:sub(50, 65) == ARGV[2]
local isFree = not exists or describes(KEYS[1], same and ARGV[3] == '1' and head:sub(1, 65) or head, life)
if not exists and ARGV[4] == 'none' or same and isFree then return end
if not isFree then redis.call('RENAME', KEYS[1], KEYS[3]) end
put(4, ARGV[1])
redis.call('SET', KEYS[4], '')`

// restoreValue gets overlayValue's keys, and undoes it.
const restoreValue = `if redis.call('DEL', KEYS[4]) == 1 then redis.call('DEL', KEYS[1]) end
if redis.call('EXISTS', KEYS[3]) == 1 then redis.call('RENAME', KEYS[3], KEYS[1]) end`

// deleteRow gets the key, the record and a stand-in. If it removes a cached row, it makes the stand-in for the client's DEL to count.
const deleteRow = scriptguard.Ownership + `local head, life = read(KEYS[2])
redis.call('DEL', KEYS[2])
if describes(KEYS[1], head, life) then redis.call('UNLINK', KEYS[1]) elseif head:sub(49, 49) ~= 'r' then return end
redis.call('SET', KEYS[3], '', 'PX', 1000)`

// recordOn returns the record of a valid cache-aside value on a connection's server, or provisionalRecord if only those are valid.
func (c *check) recordOn(cn *client.Conn) string {
	tag := c.cache.TagOn(cn, c.policy)
	if tag == "" || c.dep.BypassCache || !c.group.known {
		return provisionalRecord
	} else if c.grouped {
		return tag + c.group.digits()
	}
	return tag
}

func (c *check) dropIfStale(cn *client.Conn) client.Words {
	return append(evalOn(scriptguard.DropIfStale, c.key, c.record), c.recordOn(cn))
}

// standIn names the key to which a transaction moves a foreign value, or that it uses in that value's place.
func (c *check) standIn() string { return c.cache.sibling(c.keyLocation, hiddenKey) }

func (c *check) overlay(script string) client.Words {
	return evalOn(script, c.key, c.record, c.standIn(), c.cache.sibling(c.keyLocation, overlayKey))
}

// appendBefore appends the commands that precede the client's, and returns their number.
func (c *check) appendBefore(cn *client.Conn, w *resp.Writer) int {
	switch deletes := c.dep.Use == cache.Delete; {
	case deletes && c.aside:
		return client.Append(w, c.dropIfStale(cn)) // so that a value that is no longer valid is not counted
	case c.deletesRowOnly():
		return client.Append(w, evalOn(deleteRow, c.key, c.record, c.standIn()))
	case deletes:
		return 0
	case !c.aside:
		value := &c.dep.Load.Value
		checked := c.dep.Load.InKey && len(value.Fields) > smallCollection // its digest would hold the upstream up
		return client.Append(w, appendValue(append(c.overlay(overlayValue), strconv.FormatInt(value.TTL.Milliseconds(), 10), checksum(value), flag(checked)), value))
	}
	// GETEX counts as a write, so a primary that has been demoted refuses it.
	n := client.Append(w, c.dropIfStale(cn), client.Words{"GETEX", c.record})
	if c.fill != nil && c.fill.ReadsHash() {
		n += client.Append(w, c.fill.FieldLife("EVAL"))
	}
	return n
}

// appendAfter appends those that follow it.
func (c *check) appendAfter(cn *client.Conn, w *resp.Writer) int {
	switch deletes := c.dep.Use == cache.Delete; {
	case deletes && c.aside:
		return client.Append(w, client.Words{"DEL", c.record})
	case deletes:
		return client.Append(w, client.Words{"DEL", c.record, c.lease})
	case !c.aside:
		return client.Append(w, c.overlay(restoreValue))
	case !c.writes:
		return 0
	}
	// The record comes first: a new generation is known only after the change that caused it.
	record, hooks := c.recordOn(cn), c.dep.Hooks.Remote
	share, provisional := hooks.Foresee(c.dep.Key)
	if record != provisionalRecord && (provisional || c.group.recent) {
		record = provisionalRecord + record
	}
	return client.Append(w, client.Words{"EVAL", scriptguard.RecordValue, "3", c.key, c.record, c.lease, record, strconv.FormatInt(hooks.Limit.Milliseconds(), 10),
		strconv.FormatFloat(share, 'f', 6, 64), strconv.FormatInt(c.cache.topology.MaxLag.Milliseconds()-1, 10), flag(c.dep.Amends), flag(c.dep.Renews)})
}

// Encode appends a command between its checks, from place n in a transaction on. It returns the command's own place and the next free one.
func (checks Checks) Encode(cn *client.Conn, w *resp.Writer, n int, args [][]byte) (at, next int) {
	for i := range checks {
		checks[i].at = n
		n += checks[i].appendBefore(cn, w)
	}
	client.AppendCommand(w, checks.substitute(args, check.deletesRowOnly))
	next = n + 1
	for i := range checks {
		next += checks[i].appendAfter(cn, w)
	}
	return n, next
}

func (c check) deletesRowOnly() bool { return c.dep.Use == cache.Delete && c.dep.Hooks.Hides() }

// substitute replaces the wanted keys, which may hold foreign values, with their stand-ins.
func (checks Checks) substitute(args [][]byte, wanted func(check) bool) [][]byte {
	if !slices.ContainsFunc(checks, wanted) {
		return args
	}
	args, i := slices.Clone(args), 0
	for n := range checks { // they come in the order of the keys
		c := &checks[n]
		i += 1 + slices.IndexFunc(args[i+1:], func(arg []byte) bool { return string(arg) == c.key })
		if wanted(*c) {
			args[i] = []byte(c.standIn())
		}
	}
	return args
}

// Review takes EXEC's results and the command's own reply, and returns what the client may have.
func (checks Checks) Review(cn *client.Conn, results []client.Reply, reply client.Reply) client.Reply {
	for i := range checks {
		if c := &checks[i]; c.dep.Use != cache.Delete {
			reply = c.review(cn, results[c.at:], reply)
		}
	}
	return reply
}

func (c *check) review(cn *client.Conn, results []client.Reply, reply client.Reply) client.Reply {
	checked := results[0]
	if c.dep.Amends && checked.HasPrefix(":-2") {
		return resp.EncodeError(c.dep.Hooks.Unfilled)
	}
	if c.writes && c.aside {
		c.dep.Hooks.Remote.Wrote(c.dep.Key)
	}
	switch {
	case checked.IsError():
		return resp.EncodeError(resp.Errorf("ERR the command ran, but the upstream did not let its key be checked: %s", resp.WithoutPlainCode(checked.Err())))
	case c.aside && checked.Int() == -2 && c.dep.Use == cache.Read:
		c.dep.Hooks.Misses.Add(1)
	case c.fill != nil:
		c.fill.KeepRead(cn, reply, checked.Int(), results[2])
	}
	return reply
}

// AllIn reports whether every key is in one slot.
func (checks Checks) AllIn(slot int) bool {
	return !slices.ContainsFunc(checks, func(c check) bool { return c.slot != slot })
}

// Wait returns a blocking command behind its checks, since it would not block inside MULTI. It waits on stand-ins that
// nothing fills in place of its loaded keys. If any of those has a row it would fail at once, and Wait returns nil.
func (checks Checks) Wait(args [][]byte) pipeline.Compound {
	if slices.ContainsFunc(checks, func(c check) bool { return !c.aside && c.dep.Load.Value.Type != cache.Nil }) {
		return nil
	}
	return &checkedWait{args, checks}
}

type checkedWait struct {
	args   [][]byte
	checks Checks
}

func (b *checkedWait) Encode(cn *client.Conn, w *resp.Writer) (n int) {
	for i := range b.checks {
		if b.checks[i].aside {
			n += b.checks[i].appendBefore(cn, w)
		}
	}
	client.AppendCommand(w, b.checks.substitute(b.args, func(c check) bool { return !c.aside }))
	return n + 1
}

func (*checkedWait) Decode(_ *client.Conn, replies []client.Reply) client.Reply {
	return replies[len(replies)-1]
}
