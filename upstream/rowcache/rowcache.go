// Package rowcache keeps cached rows in an upstream that a fleet of sidecars shares. A Cache implements
// cache.RowCache: leases, fills and invalidations. A Session resolves a client's key dependencies, and
// makes the Checks that enforce the policies around its commands. It knows nothing of MySQL or its binlog.
package rowcache

import (
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A cached row (a copy) is an ordinary value under its own key. What marks it is a record, in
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

// Options lets a Cache keep rows.
type Options struct {
	// Fleet names the sidecars that share copies, in a few letters and digits.
	Fleet string
	// Evaluator is an empty store. It runs the reads of rows that are already loaded, which spares a round trip.
	Evaluator store.Store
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

// A Cache is one sidecar's view of the fleet's cached rows. It is safe for concurrent use.
type Cache struct {
	opts     Options
	router   *pipeline.Router
	topology *topology.Monitor
	l1       *nearcache.Cache
	trackers cache.Trackers
	fetches  memory.Quota // the working memory of clients' fetches

	prefix string
	seed   maphash.Seed
	valid  atomic.Pointer[ValidGenerations]
	// Lease tokens are this sidecar's number, and then a count.
	self      uint32
	lastLease atomic.Uint32

	mu      sync.Mutex
	waiting map[string]*cache.Load // for other sidecars' leases, by their keys
	notices map[string]syncx.Waker

	evaluatorMu sync.Mutex
	evaluator   store.Conn
}

// New returns a Cache, which is off unless opts names a fleet.
func New(opts Options, router *pipeline.Router, near *nearcache.Cache, trackers cache.Trackers) *Cache {
	c := &Cache{opts: opts, router: router, topology: router.Topology, l1: near, trackers: trackers, seed: maphash.MakeSeed(), self: rand.Uint32() | 1}
	c.fetches.Budget = router.Memory
	c.valid.Store(new(ValidGenerations))
	if opts.Fleet != "" {
		c.prefix, c.evaluator = "tiercel:"+opts.Fleet+":", opts.Evaluator.Open(new(store.Client))
		near.OwnPrefixes = []string{c.prefix}
		c.waiting, c.notices = map[string]*cache.Load{}, map[string]syncx.Waker{}
	}
	return c
}

// IsOn reports whether rows are kept.
func (c *Cache) IsOn() bool { return c.prefix != "" }

// IsOwnKey reports whether a key is one of the fleet's own.
func (c *Cache) IsOwnKey(name string) bool {
	return c.IsOn() && (strings.HasPrefix(name, c.prefix) || strings.HasPrefix(name, fleetStatePrefix))
}

const fleetStatePrefix = "tiercel:fleet:"

// OwnPrefixes returns how the keys that IsOwnKey accepts begin.
func (c *Cache) OwnPrefixes() []string {
	if !c.IsOn() {
		return nil
	}
	return []string{c.prefix, fleetStatePrefix}
}

// Prefixes returns what the names of records, leases and stand-ins begin with.
func (c *Cache) Prefixes() (record, lease, hidden string) {
	return c.prefix + string(recordKey), c.prefix + string(leaseKey), c.prefix + string(hiddenKey)
}

// SetValidGenerations takes effect for every read that starts after it. The ValidGenerations must not change afterwards.
func (c *Cache) SetValidGenerations(next *ValidGenerations) {
	old := c.valid.Swap(next)
	changed := !maps.Equal(old.Shards, next.Shards)
	for id, generation := range old.Policies {
		changed = changed || next.Policies[id].Token != generation.Token
	}
	if changed {
		c.forgetAll()
	}
}

// forgetAll empties L1 and the clients' caches.
func (c *Cache) forgetAll() {
	c.l1.InvalidateAll()
	c.trackers.FlushTracking()
}

// TagOn returns the tag of a policy's valid rows on a connection's server, or "" if none is valid there.
func (c *Cache) TagOn(cn *client.Conn, policy cache.PolicyID) string {
	<-cn.HandshakeDone
	return c.valid.Load().tagOn(cn, policy)
}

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

// PolicyText is a policy as the sidecars' own keys name it.
func PolicyText(id cache.PolicyID) string { return hexToken(uint64(id))[tokenDigits-policyDigits:] }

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

func (c *Cache) locate(db int, key string, policy cache.PolicyID) keyLocation {
	loc := keyLocation{db: db, slot: topology.Slot(unsafex.Bytes(key)), policy: policy}
	name := make([]byte, 0, 2*(len(c.prefix)+1+policyDigits+topology.TagLength+len(key)))
	name = append(append(append(name, c.prefix...), recordKey), PolicyText(policy)...)
	name = append(topology.AppendSlotTag(name, loc.slot), key...)
	n := len(name)
	name = append(name, name...)
	name[n+len(c.prefix)] = leaseKey
	loc.record, loc.lease = unsafex.String(name[:n]), unsafex.String(name[n:])
	loc.key = loc.record[n-len(key):]
	return loc
}

func (c *Cache) sibling(loc keyLocation, kind rune) string {
	return c.prefix + string(kind) + loc.record[len(c.prefix)+1:]
}

func (c *Cache) locateKey(key cache.Key) keyLocation {
	return c.locate(key.DB, key.Name, key.Policy)
}

func (c *Cache) locateDependency(dep *cache.KeyDependency) keyLocation {
	return c.locate(dep.DB, unsafex.String(dep.Key), dep.Policy)
}

// parseOwnKey reads the name of a record or a lease.
func (c *Cache) parseOwnKey(name []byte) (policy cache.PolicyID, key []byte, ok bool) {
	rest := name[min(len(c.prefix), len(name)):]
	if len(rest) < 1+policyDigits+topology.TagLength || rest[0] != recordKey && rest[0] != leaseKey {
		return 0, nil, false
	}
	return cache.PolicyID(parseToken(rest[1:][:policyDigits])), rest[1+policyDigits+topology.TagLength:], true
}

// OnInvalidate takes the upstream's invalidation of any key. That of a record stands for its row's key.
func (c *Cache) OnInvalidate(name []byte) {
	own := c.IsOn() && strings.HasPrefix(unsafex.String(name), c.prefix)
	if _, key, ok := c.parseOwnKey(name); own && ok && name[len(c.prefix)] == recordKey {
		name, own = key, false
	}
	c.l1.Invalidate(name)
	if !own {
		return
	}
	c.mu.Lock()
	listener := c.notices[string(name)]
	c.mu.Unlock()
	if listener != nil {
		listener.Wake()
	}
	c.stopWaiting(unsafex.String(name), nil)
}

// evalOn begins an EVAL, up to its arguments.
func evalOn(script string, keys ...string) client.Words {
	return append(client.Words{"EVAL", script, strconv.Itoa(len(keys))}, keys...)
}
