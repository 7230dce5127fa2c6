package upstream

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// A policyCheck enforces a policy on one key. It adds commands to the client's transaction: before the
// client's command, to give the key the right value, and after it, to record what was written.
type policyCheck struct {
	keyLocation
	store *Store
	dep   cache.KeyDependency
	group groupToken
	// grouped says that the key has a group, whether or not its token could be had.
	grouped bool
	// writes says that the command may write the key: a script may, whatever it is for.
	writes bool
	l1Fill *fill // the read that L1 wants
	at     int   // where its first reply is in EXEC's
}

// checksFor returns a check for each dependency of one command.
func (s *session) checksFor(spec *command.Spec, deps []cache.KeyDependency) []policyCheck {
	var checks []policyCheck
	for i := range deps {
		checks = append(checks, s.checkFor(spec, &deps[i]))
	}
	return checks
}

func (s *session) checkFor(spec *command.Spec, dep *cache.KeyDependency) policyCheck {
	check := policyCheck{keyLocation: s.store.copies.locateDependency(dep), store: s.store, dep: *dep}
	if isCacheAside(dep) {
		group := dep.Hooks.Remote.Group(dep.Key)
		check.group, check.grouped = s.groups[group], group != 0
	}
	check.writes = dep.Use == cache.Write || spec.Group == command.GroupScripting && !spec.Is(command.ReadOnly)
	return check
}

// overlayValue puts a loaded value under the key, if it is not there already, until restoreValue. KEYS are the key, the record,
// where to set a foreign value aside, and a mark of the overlay, since a command may name a key twice.
// ARGV is the TTL, then the value.
const overlayValue = scriptguard.Ownership + putValue + `if redis.call('EXISTS', KEYS[4]) == 1 then return end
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

// restoreValue gets overlayValue's keys, and undoes it.
const restoreValue = `if redis.call('DEL', KEYS[4]) == 1 then redis.call('DEL', KEYS[1]) end
if redis.call('EXISTS', KEYS[3]) == 1 then redis.call('RENAME', KEYS[3], KEYS[1]) end`

// deleteCopy gets the key, the record and a stand-in. If it removes a copy, it makes the stand-in for the client's DEL to count.
const deleteCopy = scriptguard.Ownership + `local head, life = read(KEYS[2])
redis.call('DEL', KEYS[2])
if describes(KEYS[1], head, life) then redis.call('UNLINK', KEYS[1]) elseif head:sub(49, 49) ~= 'r' then return end
redis.call('SET', KEYS[3], '', 'PX', 1000)`

// recordOn returns the record of a valid cache-aside copy on a connection's server, or provisionalRecord if only those are valid.
func (check *policyCheck) recordOn(cn *client.Conn) string {
	<-cn.HandshakeDone
	tag := check.store.copies.valid.Load().tagOn(cn, check.policy)
	if tag == "" || check.dep.BypassCache || check.grouped && check.group.text == "" {
		return provisionalRecord
	}
	return tag + check.group.text
}

func (check *policyCheck) limit() string {
	return strconv.FormatInt(check.dep.Hooks.Remote.Limit.Milliseconds(), 10)
}

func (check *policyCheck) dropIfStaleRequest(cn *client.Conn) words {
	return words{"EVAL", scriptguard.DropIfStale, "2", check.key, check.record, check.recordOn(cn)}
}

func (check *policyCheck) overlayRequest(script string) words {
	cs := &check.store.copies
	return evalOn(script, check.key, check.record, cs.hiddenKey(check.keyLocation), cs.sibling(check.keyLocation, overlayKey))
}

// appendBefore appends the commands that precede the client's, and returns their number.
func (check *policyCheck) appendBefore(cn *client.Conn, w *resp.Writer) int {
	switch {
	case check.dep.Use == cache.Delete && isCacheAside(&check.dep):
		check.dropIfStaleRequest(cn).AppendTo(w) // so that a value that no longer counts is not counted
		return 1
	case check.dep.Use == cache.Delete && !check.dep.Hooks.Hides():
		return 0
	case check.dep.Use == cache.Delete:
		evalOn(deleteCopy, check.key, check.record, check.store.copies.hiddenKey(check.keyLocation)).AppendTo(w)
		return 1
	case !isCacheAside(&check.dep):
		value := &check.dep.Load.Value
		appendValue(append(check.overlayRequest(overlayValue), strconv.FormatInt(value.TTL.Milliseconds(), 10)), value).AppendTo(w)
		return 1
	}
	check.dropIfStaleRequest(cn).AppendTo(w)
	words{"GETEX", check.record}.AppendTo(w) // counts as a write, so a primary that has been demoted refuses it
	if check.l1Fill == nil || check.l1Fill.fields == nil {
		return 2
	}
	append(words{"EVAL"}, check.l1Fill.fields...).AppendTo(w)
	return 3
}

// appendAfter appends those that follow it.
func (check *policyCheck) appendAfter(cn *client.Conn, w *resp.Writer) int {
	switch {
	case check.dep.Use == cache.Delete && isCacheAside(&check.dep):
		words{"DEL", check.record}.AppendTo(w)
	case check.dep.Use == cache.Delete:
		words{"DEL", check.record, check.lease}.AppendTo(w)
	case !isCacheAside(&check.dep):
		check.overlayRequest(restoreValue).AppendTo(w)
	case check.writes:
		// The record comes first: a new generation is known only after the change that caused it.
		record, rules := check.recordOn(cn), check.dep.Hooks.Remote
		share, provisional := rules.Foresee(check.dep.Key)
		if record != provisionalRecord && (provisional || check.grouped && check.group.text[0] == recentChange) {
			record = provisionalRecord + record
		}
		words{"EVAL", scriptguard.RecordValue, "3", check.key, check.record, check.lease, record, check.limit(),
			strconv.FormatFloat(share, 'f', 6, 64), strconv.FormatInt(check.store.opts.MaxLag.Milliseconds()-1, 10),
			flag(check.dep.Amends), flag(check.dep.Renews)}.AppendTo(w)
	default:
		return 0
	}
	return 1
}

// substituteKeys replaces the wanted keys, which may hold foreign values, with their stand-ins.
func substituteKeys(args [][]byte, checks []policyCheck, wanted func(cache.KeyDependency) bool) [][]byte {
	if !slices.ContainsFunc(checks, func(check policyCheck) bool { return wanted(check.dep) }) {
		return args
	}
	args, i := slices.Clone(args), 0
	for n := range checks { // they come in the order of the keys
		check := &checks[n]
		if i += 1 + slices.IndexFunc(args[i+1:], func(arg []byte) bool { return string(arg) == check.key }); wanted(check.dep) {
			args[i] = []byte(check.store.copies.hiddenKey(check.keyLocation))
		}
	}
	return args
}

func deletesCopyOnly(dep cache.KeyDependency) bool {
	return dep.Use == cache.Delete && dep.Hooks.Hides()
}

// review takes EXEC's results and the command's own reply, and returns what the client may have.
func (check *policyCheck) review(cn *client.Conn, results []Reply, reply Reply) Reply {
	if check.dep.Use == cache.Delete {
		return reply
	}
	checked := results[check.at]
	if check.dep.Amends && checked.HasPrefix(":-2") {
		return errorReply(check.dep.Hooks.Unfilled)
	}
	if check.writes && isCacheAside(&check.dep) {
		check.dep.Hooks.Remote.Wrote(check.dep.Key)
	}
	switch nc := &check.store.near; {
	case checked.IsError():
		return errorReply(resp.Errorf("ERR the command ran, but the upstream did not let its key be checked: %s", withoutPlainCode(checked.Err())))
	case !isCacheAside(&check.dep):
	case checked.Int() == -2 && check.dep.Use == cache.Read:
		check.dep.Hooks.Misses.Add(1)
	case check.l1Fill != nil && !reply.IsError():
		pttl := checked.Int()
		if check.l1Fill.fields != nil {
			pttl = withFieldLife(pttl, results[check.at+2])
		}
		if stamp := nc.withExpiry(check.l1Fill.stamp, cn, check.l1Fill.sent, pttl); nc.versions.Current(stamp, check.l1Fill.sent) {
			nc.keep(&check.l1Fill.Lookup, reply, stamp)
		}
	}
	return reply
}
