package upstream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A copy of a row is an ordinary value under its own key. What makes it a copy is a record, in
// another key of the same slot: one for each policy, so that the old and new policies of a rollout
// do not take each other's word. The sidecars' own keys are:
//
//	PREFIX c POLICY {slot} KEY   the record, or the null marker
//	PREFIX l POLICY {slot} KEY   the lease; under cache-aside, a mark of a recent change
//	PREFIX h POLICY {slot} KEY   only within a transaction: a foreign value that is set aside, or a stand-in for the key
//	PREFIX t POLICY {slot} KEY   only within a transaction: a mark that the key holds a row for it alone
//	PREFIX g GROUP               the token that all of a group's copies must name
//	PREFIX n NAME                a notice
//
// Any of them may be evicted or flushed, and what is missing counts as dropped.
const (
	recordKey = 'c'
	leaseKey  = 'l'
	hiddenKey = 'h'
	laidKey   = 't'
	groupKey  = 'g'
	noticeKey = 'n'

	policyDigits = 8
	tokenDigits  = 16
)

// CopyOptions lets a Store keep copies of rows.
type CopyOptions struct {
	// Fleet names the sidecars that share copies, in a few letters and digits.
	Fleet string
	// Scratch is an empty store that runs reads on rows that are in hand.
	Scratch store.Store
	// LeaseLife is how long a lease outlasts a sidecar that has stopped.
	LeaseLife time.Duration
}

// ValidGenerations says which copies count. A copy is tagged with its policy's generation and its shard's
// token, so replacing either voids all that bear it.
type ValidGenerations struct {
	Policies map[cache.PolicyID]Generation
	// Shards has a token for each primary that every drop has reached, by its history.
	Shards map[string]uint64
}

// Generation is what the store must know of a policy.
type Generation struct {
	Token uint64
	// Type is that of its loaded values, and Absent under cache-aside.
	Type cache.Type
	// Overlapping says that another policy that is in use has the same keys.
	Overlapping bool
}

type copyState struct {
	prefix string
	trust  atomic.Pointer[ValidGenerations]
	// Lease tokens are this sidecar's number, and then a count.
	self      uint32
	lastLease atomic.Uint32

	mu      sync.Mutex
	waiting map[string]*cache.Load // for other sidecars' leases, by their keys
	notices map[string]syncx.Waker

	scratchMu sync.Mutex
	scratch   store.Conn
}

func (cs *copyState) init(opts *CopyOptions) {
	cs.trust.Store(new(ValidGenerations))
	if opts != nil {
		cs.prefix, cs.self = "tiercel:"+opts.Fleet+":", rand.Uint32()|1
		cs.waiting, cs.notices = map[string]*cache.Load{}, map[string]syncx.Waker{}
		cs.scratch = opts.Scratch.Open(new(store.Client))
	}
}

// SetValidGenerations takes effect for every read that starts after it. The ValidGenerations must not change afterwards.
func (s *Store) SetValidGenerations(next *ValidGenerations) {
	old := s.copies.trust.Swap(next)
	changed := !maps.Equal(old.Shards, next.Shards)
	for id, generation := range old.Policies {
		changed = changed || next.Policies[id].Token != generation.Token
	}
	if changed {
		s.near.ledger.BumpAll()
		s.FlushTracking()
	}
}

// tagOn returns the tag of a policy's copies on the server that a link has reached, or "" if none count there.
func (t *ValidGenerations) tagOn(l *link, policy cache.PolicyID) string {
	generation, shard := t.Policies[policy].Token, t.Shards[l.peer.history]
	if generation == 0 || shard == 0 {
		return ""
	}
	return hexToken(generation ^ shard)
}

func hexToken(token uint64) string {
	digits := [tokenDigits]byte{}
	for i := range digits {
		digits[i] = "0123456789abcdef"[token>>(60-4*i)&15]
	}
	return string(digits[:])
}

func parseToken(digits []byte) uint64 {
	token, _ := strconv.ParseUint(unsafex.String(digits), 16, 64)
	return token
}

// A place is where one policy keeps one key.
type place struct {
	db, slot           int
	policy             cache.PolicyID
	key, record, lease string
}

func (cs *copyState) place(db int, key string, policy cache.PolicyID) place {
	p := place{db: db, slot: Slot(unsafex.Bytes(key)), policy: policy}
	name := make([]byte, 0, 2*(len(cs.prefix)+1+policyDigits+tagLength+len(key)))
	name = append(append(append(name, cs.prefix...), recordKey), hexToken(uint64(policy))[tokenDigits-policyDigits:]...)
	name = append(appendSlotTag(name, p.slot), key...)
	n := len(name)
	name = append(name, name...)
	name[n+len(cs.prefix)] = leaseKey
	p.record, p.lease = unsafex.String(name[:n]), unsafex.String(name[n:])
	p.key = p.record[n-len(key):]
	return p
}

// hidden names the key to which a transaction moves a foreign value.
func (cs *copyState) hidden(p place) string { return cs.sibling(p, hiddenKey) }

func (cs *copyState) sibling(p place, kind rune) string {
	return cs.prefix + string(kind) + p.record[len(cs.prefix)+1:]
}

func (cs *copyState) placeOf(key cache.Key) place { return cs.place(key.DB, key.Name, key.Policy) }

func (cs *copyState) placeOfNeed(need *cache.KeyDependency) place {
	return cs.place(need.DB, unsafex.String(need.Key), need.Policy)
}

// parsePlace reads the name of a record or a lease.
func (cs *copyState) parsePlace(name []byte) (policy cache.PolicyID, key []byte, ok bool) {
	rest := name[min(len(cs.prefix), len(name)):]
	if len(rest) < 1+policyDigits+tagLength || rest[0] != recordKey && rest[0] != leaseKey {
		return 0, nil, false
	}
	return cache.PolicyID(parseToken(rest[1:][:policyDigits])), rest[1+policyDigits+tagLength:], true
}

func (cs *copyState) groupKey(group uint64) string {
	return cs.prefix + string(groupKey) + hexToken(group)
}

// ownKeyChanged takes the invalidation of one of the sidecars' own keys.
func (s *Store) ownKeyChanged(name []byte) {
	cs, nc := &s.copies, &s.near
	if _, key, ok := cs.parsePlace(name); ok && name[len(cs.prefix)] == recordKey {
		nc.ledger.Bump(nc.hash(key))
		return
	}
	nc.ledger.Bump(nc.hash(name))
	cs.mu.Lock()
	listener := cs.notices[string(name)]
	cs.mu.Unlock()
	if listener != nil {
		listener.Wake()
	}
	cs.stopWaiting(unsafex.String(name), nil)
}

// A groupToken is what a group's copies must name. A group is dropped by removing or replacing it.
type groupToken struct {
	text string     // empty if it could not be had
	mark cache.Mark // from before it was read
}

// recentChange begins the token of a cache-aside group whose row has just changed.
const recentChange = '!'

// keepGroup makes a token if there is none, and lets it live at least so long.
const keepGroup = `local token = redis.call('GET', KEYS[1])
if not token then
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  return ARGV[1]
end
if token:sub(1, 1) ~= '!' and redis.call('PTTL', KEYS[1]) < ARGV[2] / 2 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return token`

// groupTokens reads the tokens of some groups. For one with a life above 0 it makes sure of a token that lasts as long.
func (s *Store) groupTokens(lives map[uint64]time.Duration) map[uint64]groupToken {
	if len(lives) == 0 {
		return nil
	}
	c, tokens, order := s.errands(), make(map[uint64]groupToken, len(lives)), make([]uint64, 0, len(lives))
	for group, life := range lives {
		key := s.copies.groupKey(group)
		tokens[group], order = groupToken{mark: s.near.ledger.Mark(s.near.hash(unsafex.Bytes(key)))}, append(order, group)
		request := words{"GETEX", key}
		if life > 0 { // twice, so that it is renewed, and L1 disturbed, only now and then
			request = words{"EVAL", keepGroup, "1", key, hexToken(rand.Uint64()), millis(2 * life)}
		}
		c.addErrand(0, Slot(unsafex.Bytes(key)), &errand{requests: []words{request}})
	}
	c.run()
	trust := s.copies.trust.Load()
	for i, group := range order {
		// The token is bound to its shard's, or a failover there could bring back one that was dropped.
		if reply, l := c.ops[i].reply, c.linkOf(i); !reply.isError() && len(reply.Bytes()) == tokenDigits && trust.Shards[l.peer.history] != 0 {
			text := reply.Bytes()
			tokens[group] = groupToken{string(text[:1]) + hexToken(parseToken(text[1:]) ^ trust.Shards[l.peer.history])[1:], tokens[group].mark}
		}
	}
	return tokens
}

// evalOn begins an EVAL, up to its arguments.
func evalOn(script string, keys ...string) words {
	return append(words{"EVAL", script, strconv.Itoa(len(keys))}, keys...)
}

func millis(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

// evaluate answers a read from the rows that its needs hold.
func (cs *copyState) evaluate(call *store.Call, resp3 bool) Reply {
	w := resp.Writer{RESP3: resp3}
	if value := &call.Dependencies[0].Load.Value; call.Spec == command.Get && value.Type != cache.Hash {
		w.BulkOrNull(value.Text, value.Type == cache.String)
		return w.Buf
	}
	run := []store.Call{{Spec: call.Spec, Args: call.Args}}
	for _, need := range call.Dependencies {
		need.DB = 0
		run[0].Dependencies = append(run[0].Dependencies, need)
	}
	cs.scratchMu.Lock()
	defer cs.scratchMu.Unlock()
	if done, _ := cs.scratch.Do(run, &w); done == 0 {
		return errorReply(fmt.Errorf("%s cannot be run on a loaded row", call.Spec))
	}
	return w.Buf
}
