package upstream

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A guard makes one key what its policy says, in the same transaction as a command that uses it,
// and accounts for what the command did to it.
type guard struct {
	place
	store *Store
	need  l2.Need
	group groupToken
	// grouped says that the key has a group, whether or not its token could be had.
	grouped bool
	// writes says that the command may write the key: a script may, whatever it is for.
	writes bool
	keep   *fill // the read that L1 wants
	at     int   // where its first reply is in EXEC's
}

// guardsFor takes the needs of one command.
func (s *session) guardsFor(spec *command.Spec, needs []l2.Need) []guard {
	var guards []guard
	for i := range needs {
		guards = append(guards, s.guardFor(spec, &needs[i]))
	}
	return guards
}

func (s *session) guardFor(spec *command.Spec, need *l2.Need) guard {
	g := guard{place: s.store.copies.placeOfNeed(need), store: s.store, need: *need}
	if isAside(need) {
		group := need.Rules.Remote.Group(need.Key)
		g.group, g.grouped = s.groups[group], group != 0
		g.writes = need.Use == l2.Write || spec.Group == command.GroupScripting && !spec.Is(command.ReadOnly)
	}
	return g
}

// layValue gives the key a loaded value that it does not have already, for the transaction alone.
const layValue = putValue + `local same = redis.call('TYPE', KEYS[1]).ok == ARGV[1]
if same and ARGV[1] == 'string' then same = redis.call('GET', KEYS[1]) == ARGV[2] end
if same and ARGV[1] == 'hash' then
  same = 2 * redis.call('HLEN', KEYS[1]) == #ARGV - 1
  for i = 2, #ARGV, 2 do same = same and redis.call('HGET', KEYS[1], ARGV[i]) == ARGV[i + 1] end
end
if not same then put(1, 1) end`

// vetValue removes a cache-aside value unless its record is the one given, or provisional. It returns the copy's PTTL.
const vetValue = `local record = redis.call('GET', KEYS[2])
if record ~= 'P' and record ~= ARGV[1] then
  redis.call('UNLINK', KEYS[1], KEYS[2])
  return -2
end
local left, recorded = redis.call('PTTL', KEYS[1]), redis.call('PTTL', KEYS[2])
if recorded >= 0 and (left == -1 or recorded < left) then return recorded end
return left`

// recordValue follows a write to a cache-aside key. It gets the key, the record and the mark of a recent
// change; then the record to write, the limit on its life, the share that jitter leaves, and max_lag.
// The old record still has the life that the key had, which shows whether the write renewed that.
const recordValue = `local left = redis.call('PTTL', KEYS[1])
if left == -2 then return redis.call('DEL', KEYS[2]) end
local record, limit, before = ARGV[1], tonumber(ARGV[2]), redis.call('PTTL', KEYS[2])
local life, renewed = left, math.abs(left - before) > 5
if limit > 0 and (left < 0 or left > limit) then life, renewed = limit, true end
if renewed and life > 0 then life = math.ceil(life * ARGV[3]) end
local function cap(most)
  if life < 0 or life > most then life = most end
  record = 'P'
end
if record == 'P' or redis.call('EXISTS', KEYS[3]) == 1 then cap(tonumber(ARGV[4])) end
if redis.call('GET', KEYS[2]) == 'P' then cap(before) end
if life < 0 then return redis.call('SET', KEYS[2], record) end
local text = string.format('%.0f', math.max(life, 1))
if life ~= left then redis.call('PEXPIRE', KEYS[1], text) end
return redis.call('SET', KEYS[2], record, 'PX', text)`

// recordOn returns the record of a cache-aside copy that counts on a link's server, or provisionalRecord if only those do.
func (g *guard) recordOn(l *link) string {
	<-l.greeted
	tag := g.store.copies.trust.Load().tagOn(l, g.policy)
	if tag == "" || g.need.Distrust || g.grouped && g.group.text == "" {
		return provisionalRecord
	}
	return tag + g.group.text
}

func (g *guard) vetting(l *link) words {
	return words{"EVAL", vetValue, "2", g.key, g.record, g.recordOn(l)}
}

// before appends the commands that precede the client's, and returns their number.
func (g *guard) before(l *link, w *resp.Writer) int {
	switch {
	case g.need.Use == l2.Delete:
		return 0
	case !isAside(&g.need):
		appendValue(words{"EVAL", layValue, "1", g.key}, &g.need.Load.Value).appendTo(w)
		return 1
	}
	g.vetting(l).appendTo(w)
	words{"GETEX", g.record}.appendTo(w) // counts as a write, so a primary that has been demoted refuses it
	return 2
}

// after appends those that follow it.
func (g *guard) after(l *link, w *resp.Writer) int {
	switch {
	case g.need.Use == l2.Delete && isAside(&g.need):
		words{"DEL", g.record}.appendTo(w)
	case g.need.Use == l2.Delete:
		words{"DEL", g.record, g.lease}.appendTo(w)
	case g.writes:
		// The record comes first: a new generation is known only after the change that caused it.
		record, rules := g.recordOn(l), g.need.Rules.Remote
		share, provisional := rules.Foresee(g.need.Key)
		if provisional || g.grouped && g.group.text != "" && g.group.text[0] == recentChange {
			record = provisionalRecord
		}
		words{"EVAL", recordValue, "3", g.key, g.record, g.lease, record, strconv.FormatInt(rules.Limit.Milliseconds(), 10),
			strconv.FormatFloat(share, 'f', 6, 64), strconv.FormatInt(g.store.opts.MaxLag.Milliseconds()-1, 10)}.appendTo(w)
	default:
		return 0
	}
	return 1
}

// review takes EXEC's results and the command's own reply, and returns what the client may have.
func (g *guard) review(l *link, results []Reply, reply Reply) Reply {
	if g.need.Use == l2.Delete {
		return reply
	}
	vetted := results[g.at]
	if g.writes {
		g.need.Rules.Remote.Wrote(g.need.Key)
	}
	switch nc := &g.store.near; {
	case vetted.isError():
		return errorReply(resp.Errorf("ERR the command ran, but the upstream did not let its key be checked: %s", withoutPlainCode(vetted.Err())))
	case !isAside(&g.need):
	case vetted.Int() == -2 && g.need.Use == l2.Read:
		g.need.Rules.Misses.Add(1)
	case g.keep != nil && !reply.isError():
		if stamp := nc.lifeOf(g.keep.stamp, l, g.keep.sent, vetted.Int()); nc.ledger.Current(stamp, g.keep.sent) {
			nc.cache.Keep(g.keep.hash, g.keep.scope, g.keep.request, reply, stamp)
		}
	}
	return reply
}
