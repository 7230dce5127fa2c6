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
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A copy of a row is an ordinary value under its own key. What makes it a copy is a record, in
// another key of the same slot: one for each policy, so that the old and new policies of a rollout
// do not take each other's word. The sidecars' own keys are:
//
//	PREFIX c POLICY {slot} KEY   the record, or the negative entry
//	PREFIX l POLICY {slot} KEY   the lease; under cache-aside, a mark of a recent change
//	PREFIX h POLICY {slot} KEY   only within a transaction: a foreign value that is set aside, or a stand-in for the key
//	PREFIX t POLICY {slot} KEY   only within a transaction: a mark that the key holds a row for it alone
//	PREFIX g GROUP               the token that all of a group's copies must name
//	PREFIX n NAME                a notice
//
// Any of them may be evicted or flushed, and what is missing counts as dropped.
const (
	recordKey  = 'c'
	leaseKey   = 'l'
	hiddenKey  = 'h'
	overlayKey = 't'
	groupKey   = 'g'
	noticeKey  = 'n'

	policyDigits = 8
	tokenDigits  = 16
)

// CopyOptions lets a Store keep copies of rows.
type CopyOptions struct {
	// Fleet names the sidecars that share copies, in a few letters and digits.
	Fleet string
	// Scratch is an empty store that runs reads on rows that are already loaded.
	Scratch store.Store
	// LeaseLife is how long a lease outlasts a sidecar that has stopped.
	LeaseLife time.Duration
}

// ValidGenerations says which cached rows are valid. Each is tagged with its policy's generation and
// its shard's token, so replacing either invalidates all that have the tag.
type ValidGenerations struct {
	Policies map[cache.PolicyID]Generation
	// Shards has a token for each primary that has missed no invalidation, by replication ID.
	Shards map[string]uint64
}

// Generation is what the store must know of a policy.
type Generation struct {
	Token uint64
	// Type is that of its loaded values, and cache.Nil under cache-aside.
	Type cache.Type
	// Overlapping says that another policy that is in use has the same keys.
	Overlapping bool
}

type copyState struct {
	prefix string
	valid  atomic.Pointer[ValidGenerations]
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
	cs.valid.Store(new(ValidGenerations))
	if opts != nil {
		cs.prefix, cs.self = "tiercel:"+opts.Fleet+":", rand.Uint32()|1
		cs.waiting, cs.notices = map[string]*cache.Load{}, map[string]syncx.Waker{}
		cs.scratch = opts.Scratch.Open(new(store.Client))
	}
}

// SetValidGenerations takes effect for every read that starts after it. The ValidGenerations must not change afterwards.
func (s *Store) SetValidGenerations(next *ValidGenerations) {
	old := s.copies.valid.Swap(next)
	changed := !maps.Equal(old.Shards, next.Shards)
	for id, generation := range old.Policies {
		changed = changed || next.Policies[id].Token != generation.Token
	}
	if changed {
		s.near.versions.BumpAll()
		s.FlushTracking()
	}
}

// tagOn returns the tag of a policy's valid copies on a connection's server, or "" if none is valid there.
func (valid *ValidGenerations) tagOn(cn *client.Conn, policy cache.PolicyID) string {
	generation, shard := valid.Policies[policy].Token, valid.Shards[cn.Peer.ReplID]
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

// A keyLocation is a key's database and slot, and the names of its record and lease under one policy.
type keyLocation struct {
	db, slot           int
	policy             cache.PolicyID
	key, record, lease string
}

func (cs *copyState) locate(db int, key string, policy cache.PolicyID) keyLocation {
	loc := keyLocation{db: db, slot: topology.Slot(unsafex.Bytes(key)), policy: policy}
	name := make([]byte, 0, 2*(len(cs.prefix)+1+policyDigits+topology.TagLength+len(key)))
	name = append(append(append(name, cs.prefix...), recordKey), hexToken(uint64(policy))[tokenDigits-policyDigits:]...)
	name = append(topology.AppendSlotTag(name, loc.slot), key...)
	n := len(name)
	name = append(name, name...)
	name[n+len(cs.prefix)] = leaseKey
	loc.record, loc.lease = unsafex.String(name[:n]), unsafex.String(name[n:])
	loc.key = loc.record[n-len(key):]
	return loc
}

// hiddenKey names the key to which a transaction moves a foreign value.
func (cs *copyState) hiddenKey(loc keyLocation) string { return cs.sibling(loc, hiddenKey) }

func (cs *copyState) sibling(loc keyLocation, kind rune) string {
	return cs.prefix + string(kind) + loc.record[len(cs.prefix)+1:]
}

func (cs *copyState) locateKey(key cache.Key) keyLocation {
	return cs.locate(key.DB, key.Name, key.Policy)
}

func (cs *copyState) locateDependency(dep *cache.KeyDependency) keyLocation {
	return cs.locate(dep.DB, unsafex.String(dep.Key), dep.Policy)
}

// parseOwnKey reads the name of a record or a lease.
func (cs *copyState) parseOwnKey(name []byte) (policy cache.PolicyID, key []byte, ok bool) {
	rest := name[min(len(cs.prefix), len(name)):]
	if len(rest) < 1+policyDigits+topology.TagLength || rest[0] != recordKey && rest[0] != leaseKey {
		return 0, nil, false
	}
	return cache.PolicyID(parseToken(rest[1:][:policyDigits])), rest[1+policyDigits+topology.TagLength:], true
}

func (cs *copyState) groupKey(group uint64) string {
	return cs.prefix + string(groupKey) + hexToken(group)
}

// ownKeyChanged handles the invalidation of one of the sidecars' own keys.
func (s *Store) ownKeyChanged(name []byte) {
	cs, nc := &s.copies, &s.near
	if _, key, ok := cs.parseOwnKey(name); ok && name[len(cs.prefix)] == recordKey {
		nc.versions.Bump(nc.hash(key))
		return
	}
	nc.versions.Bump(nc.hash(name))
	cs.mu.Lock()
	listener := cs.notices[string(name)]
	cs.mu.Unlock()
	if listener != nil {
		listener.Wake()
	}
	cs.stopWaiting(unsafex.String(name), nil)
}

// A groupToken is a group's generation, which its copies must name. Removing or replacing it invalidates the group.
type groupToken struct {
	text string        // empty if it could not be had
	mark cache.Version // from before it was read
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
	pl, tokens, order := s.internalPipeline(), make(map[uint64]groupToken, len(lives)), make([]uint64, 0, len(lives))
	for group, life := range lives {
		key := s.copies.groupKey(group)
		tokens[group], order = groupToken{mark: s.near.versions.Of(s.near.hash(unsafex.Bytes(key)))}, append(order, group)
		request := words{"GETEX", key}
		if life > 0 { // twice, so that it is renewed, and L1 disturbed, only now and then
			request = words{"EVAL", keepGroup, "1", key, hexToken(rand.Uint64()), millis(2 * life)}
		}
		pl.addInternal(0, topology.Slot(unsafex.Bytes(key)), &internalRequest{requests: []words{request}})
	}
	pl.run()
	valid := s.copies.valid.Load()
	for i, group := range order {
		// The token is bound to its shard's, or a failover there could bring back one that was dropped.
		if reply, cn := pl.ops[i].reply, pl.connOf(i); !reply.IsError() && len(reply.Bytes()) == tokenDigits && valid.Shards[cn.Peer.ReplID] != 0 {
			text := reply.Bytes()
			tokens[group] = groupToken{string(text[:1]) + hexToken(parseToken(text[1:]) ^ valid.Shards[cn.Peer.ReplID])[1:], tokens[group].mark}
		}
	}
	return tokens
}

// evalOn begins an EVAL, up to its arguments.
func evalOn(script string, keys ...string) words {
	return append(words{"EVAL", script, strconv.Itoa(len(keys))}, keys...)
}

func millis(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

// evaluate answers a read locally, from the rows loaded for its dependencies.
func (cs *copyState) evaluate(call *store.Call, resp3 bool) Reply {
	w := resp.Writer{RESP3: resp3}
	if value := &call.Dependencies[0].Load.Value; call.Spec == command.Get && value.Type != cache.Hash {
		w.BulkOrNull(value.Text, value.Type == cache.String)
		return w.Buf
	}
	run := []store.Call{{Request: store.Request{Spec: call.Spec, Args: call.Args}}}
	for _, dep := range call.Dependencies {
		dep.DB = 0
		run[0].Dependencies = append(run[0].Dependencies, dep)
	}
	cs.scratchMu.Lock()
	defer cs.scratchMu.Unlock()
	if done, _ := cs.scratch.Do(run, &w); done == 0 {
		return errorReply(fmt.Errorf("%s cannot be run on a loaded row", call.Spec))
	}
	return w.Buf
}
