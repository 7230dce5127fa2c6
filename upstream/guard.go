package upstream

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A guard makes one key what its policy says, in the same transaction as a command that uses it,
// and accounts for what the command did to it.
type guard struct {
	place
	store *Store
	need  cache.KeyDependency
	group groupToken
	// grouped says that the key has a group, whether or not its token could be had.
	grouped bool
	// writes says that the command may write the key: a script may, whatever it is for.
	writes bool
	keep   *fill // the read that L1 wants
	at     int   // where its first reply is in EXEC's
}

// guardsFor takes the needs of one command.
func (s *session) guardsFor(spec *command.Spec, needs []cache.KeyDependency) []guard {
	var guards []guard
	for i := range needs {
		guards = append(guards, s.guardFor(spec, &needs[i]))
	}
	return guards
}

func (s *session) guardFor(spec *command.Spec, need *cache.KeyDependency) guard {
	g := guard{place: s.store.copies.placeOfNeed(need), store: s.store, need: *need}
	if isAside(need) {
		group := need.Hooks.Remote.Group(need.Key)
		g.group, g.grouped = s.groups[group], group != 0
	}
	g.writes = need.Use == cache.Write || spec.Group == command.GroupScripting && !spec.Is(command.ReadOnly)
	return g
}

// layValue gives the key a loaded value that it does not have already, until restoreValue. It gets the key, the record,
// where to set a foreign value aside, and a mark that the value is laid, since a command may name a key twice;
// then the value's life, and the value.
const layValue = ownership + putValue + `if redis.call('EXISTS', KEYS[4]) == 1 then return end
local isFree = free(KEYS[1], KEYS[2])
local same = isFree and redis.call('TYPE', KEYS[1]).ok == ARGV[2]
if same and ARGV[2] == 'string' then same = redis.call('GET', KEYS[1]) == ARGV[3] end
if same and ARGV[2] == 'hash' then
  same = 2 * redis.call('HLEN', KEYS[1]) == #ARGV - 2
  for i = 3, #ARGV, 2 do same = same and redis.call('HGET', KEYS[1], ARGV[i]) == ARGV[i + 1] end
end
if same then return end
if not isFree then redis.call('RENAME', KEYS[1], KEYS[3]) end
put(2, ARGV[1])
redis.call('SET', KEYS[4], '')`

// restoreValue gets layValue's keys, and undoes it.
const restoreValue = `if redis.call('DEL', KEYS[4]) == 1 then redis.call('DEL', KEYS[1]) end
if redis.call('EXISTS', KEYS[3]) == 1 then redis.call('RENAME', KEYS[3], KEYS[1]) end`

// deleteCopy gets the key, the record and a stand-in. If it removes a copy, it makes the stand-in for the client's DEL to count.
const deleteCopy = ownership + `local head, life = read(KEYS[2])
redis.call('DEL', KEYS[2])
if describes(KEYS[1], head, life) then redis.call('UNLINK', KEYS[1]) elseif head:sub(49, 49) ~= 'r' then return end
redis.call('SET', KEYS[3], '', 'PX', 1000)`

// vetValue removes a cache-aside value unless its record is the one given, provisional or not, and expires
// with it, which a value that a direct client has set since does not. It returns the copy's PTTL.
const vetValue = `local record, left, recorded = redis.call('GET', KEYS[2]), redis.call('PTTL', KEYS[1]), redis.call('PTTL', KEYS[2])
local counts = record == ARGV[1] or record == 'P' or record == 'P' .. ARGV[1] or ARGV[1] == 'P' and record and record:sub(1, 1) == 'P'
if not counts or left < 0 or recorded < 0 or math.abs(left - recorded) > ` + expirySlack + ` then
  redis.call('UNLINK', KEYS[1], KEYS[2])
  return -2
end
return math.min(left, recorded)`

// recordValue follows a write to a cache-aside key. It gets the key, the record and the mark of a recent
// change; then the record to write, the limit on its life, the share that jitter leaves, max_lag, and whether the write amends or renews.
// The old record still has the life that the key had, which shows whether the write renewed that.
// Without one the key was missing, and an amendment is undone.
const recordValue = `local left = redis.call('PTTL', KEYS[1])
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

// recordOn returns the record of a cache-aside copy that counts on a link's server, or provisionalRecord if only those do.
func (g *guard) recordOn(l *link) string {
	<-l.greeted
	tag := g.store.copies.trust.Load().tagOn(l, g.policy)
	if tag == "" || g.need.BypassCache || g.grouped && g.group.text == "" {
		return provisionalRecord
	}
	return tag + g.group.text
}

func (g *guard) limit() string {
	return strconv.FormatInt(g.need.Hooks.Remote.Limit.Milliseconds(), 10)
}

func (g *guard) vetting(l *link) words {
	return words{"EVAL", vetValue, "2", g.key, g.record, g.recordOn(l)}
}

func (g *guard) laying(script string) words {
	cs := &g.store.copies
	return evalOn(script, g.key, g.record, cs.hidden(g.place), cs.sibling(g.place, laidKey))
}

// before appends the commands that precede the client's, and returns their number.
func (g *guard) before(l *link, w *resp.Writer) int {
	switch {
	case g.need.Use == cache.Delete && isAside(&g.need):
		g.vetting(l).appendTo(w) // so that a value that no longer counts is not counted
		return 1
	case g.need.Use == cache.Delete && !g.need.Hooks.Hides():
		return 0
	case g.need.Use == cache.Delete:
		evalOn(deleteCopy, g.key, g.record, g.store.copies.hidden(g.place)).appendTo(w)
		return 1
	case !isAside(&g.need):
		value := &g.need.Load.Value
		appendValue(append(g.laying(layValue), strconv.FormatInt(value.TTL.Milliseconds(), 10)), value).appendTo(w)
		return 1
	}
	g.vetting(l).appendTo(w)
	words{"GETEX", g.record}.appendTo(w) // counts as a write, so a primary that has been demoted refuses it
	if g.keep == nil || g.keep.fields == nil {
		return 2
	}
	append(words{"EVAL"}, g.keep.fields...).appendTo(w)
	return 3
}

// after appends those that follow it.
func (g *guard) after(l *link, w *resp.Writer) int {
	switch {
	case g.need.Use == cache.Delete && isAside(&g.need):
		words{"DEL", g.record}.appendTo(w)
	case g.need.Use == cache.Delete:
		words{"DEL", g.record, g.lease}.appendTo(w)
	case !isAside(&g.need):
		g.laying(restoreValue).appendTo(w)
	case g.writes:
		// The record comes first: a new generation is known only after the change that caused it.
		record, rules := g.recordOn(l), g.need.Hooks.Remote
		share, provisional := rules.Foresee(g.need.Key)
		if record != provisionalRecord && (provisional || g.grouped && g.group.text[0] == recentChange) {
			record = provisionalRecord + record
		}
		words{"EVAL", recordValue, "3", g.key, g.record, g.lease, record, g.limit(),
			strconv.FormatFloat(share, 'f', 6, 64), strconv.FormatInt(g.store.opts.MaxLag.Milliseconds()-1, 10),
			flag(g.need.Amends), flag(g.need.Renews)}.appendTo(w)
	default:
		return 0
	}
	return 1
}

// divert returns a command's arguments with a stand-in for some guards' keys, which may hold foreign values.
func divert(args [][]byte, guards []guard, wanted func(cache.KeyDependency) bool) [][]byte {
	if !slices.ContainsFunc(guards, func(g guard) bool { return wanted(g.need) }) {
		return args
	}
	args, i := slices.Clone(args), 0
	for n := range guards { // they come in the order of the keys
		g := &guards[n]
		if i += 1 + slices.IndexFunc(args[i+1:], func(arg []byte) bool { return string(arg) == g.key }); wanted(g.need) {
			args[i] = []byte(g.store.copies.hidden(g.place))
		}
	}
	return args
}

func deletesCopyOnly(need cache.KeyDependency) bool {
	return need.Use == cache.Delete && need.Hooks.Hides()
}

// review takes EXEC's results and the command's own reply, and returns what the client may have.
func (g *guard) review(l *link, results []Reply, reply Reply) Reply {
	if g.need.Use == cache.Delete {
		return reply
	}
	vetted := results[g.at]
	if g.need.Amends && vetted.begins(":-2") {
		return errorReply(g.need.Hooks.Unfilled)
	}
	if g.writes && isAside(&g.need) {
		g.need.Hooks.Remote.Wrote(g.need.Key)
	}
	switch nc := &g.store.near; {
	case vetted.isError():
		return errorReply(resp.Errorf("ERR the command ran, but the upstream did not let its key be checked: %s", withoutPlainCode(vetted.Err())))
	case !isAside(&g.need):
	case vetted.Int() == -2 && g.need.Use == cache.Read:
		g.need.Hooks.Misses.Add(1)
	case g.keep != nil && !reply.isError():
		pttl := vetted.Int()
		if g.keep.fields != nil {
			pttl = withFieldLife(pttl, results[g.at+2])
		}
		if stamp := nc.lifeOf(g.keep.stamp, l, g.keep.sent, pttl); nc.ledger.Current(stamp, g.keep.sent) {
			nc.keep(&g.keep.question, reply, stamp)
		}
	}
	return reply
}
