// Package nearcache keeps L1 in step with an upstream. A reply is served while its key has not been invalidated
// since before it was read, its TTL has not run out, and every primary has answered a heartbeat within max_lag.
// Lookup and fill are package l1's. What is here is the rule of ordering, in Session.
package nearcache

import (
	"cmp"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Cache is the state that all clients share. It is safe for concurrent use.
type Cache struct {
	// Hits and Misses may be replaced before the first Session.
	Hits, Misses *atomic.Int64
	// OwnPrefixes, if set before the first policies, are those of further keys whose invalidations are wanted.
	OwnPrefixes []string

	l1       *l1.Cache // nil if L1 is off
	topology *topology.Monitor
	versions *cache.VersionTable
	seed     maphash.Seed
	scope    atomic.Pointer[scope]
	// fills holds reads that are in flight, by their request's hash, for others to share.
	fills [1 << 12]atomic.Pointer[Fill]
	// keptAt has the time at which an application's own value was last kept, by its request's hash.
	keptAt []atomic.Int64
}

// A scope is the keys that L1 may hold.
type scope struct {
	policies *policy.Set
	isEmpty  bool // no invalidations are wanted
}

// New takes nil for replies if L1 is off. Keys have versions even then.
func New(replies *l1.Cache, m *topology.Monitor) *Cache {
	const stripesPerReply = 4
	c, stripes := &Cache{Hits: new(atomic.Int64), Misses: new(atomic.Int64), l1: replies, topology: m, seed: maphash.MakeSeed()}, 1<<12
	if replies != nil {
		stripes = max(stripes, stripesPerReply*replies.Capacity())
		c.keptAt = make([]atomic.Int64, min(stripes, 1<<16))
	}
	c.versions = cache.NewVersionTable(stripes)
	return c
}

// IsOn reports whether there is an L1.
func (c *Cache) IsOn() bool { return c.l1 != nil }

// SetPolicies says which keys L1 may hold, and empties it.
func (c *Cache) SetPolicies(set *policy.Set) {
	prefixes := slices.Clone(c.OwnPrefixes)
	for _, p := range set.Policies() {
		if c.IsOn() {
			prefixes = append(prefixes, string(p.Pattern.Prefix()))
		}
	}
	c.topology.Subscribe(prefixes, func() {
		c.scope.Store(&scope{set, len(prefixes) == 0})
		c.InvalidateAll()
	})
}

// Policies returns the last that were set.
func (c *Cache) Policies() []*policy.Policy { return c.scope.Load().policies.Policies() }

// Problem says why L1 is not answering, or returns nil.
func (c *Cache) Problem() error {
	if !c.IsOn() || len(c.Policies()) == 0 || c.topology.Now() < c.topology.ValidUntil() {
		return nil
	}
	return cmp.Or(c.topology.Tracking.Cause(), errors.New("a primary has not answered a heartbeat within max_lag"))
}

func (c *Cache) hash(key []byte) uint64 { return maphash.Bytes(c.seed, key) }

// Version vouches for what is read of a key from now on.
func (c *Cache) Version(key string) cache.Version { return c.versions.Of(c.hash(unsafex.Bytes(key))) }

// Invalidate ends a key's versions.
func (c *Cache) Invalidate(key []byte) { c.versions.Bump(c.hash(key)) }

// InvalidateAll ends every version.
func (c *Cache) InvalidateAll() { c.versions.BumpAll() }

// WithExpiry makes a version expire with its key, given the key's PTTL and when that was requested.
func (c *Cache) WithExpiry(version cache.Version, cn *client.Conn, sent, pttl int64) cache.Version {
	switch {
	case cn.Peer.Identity != *cn.Node.Identity.Load() || !cn.Peer.Primary || cn.Node.ValidUntil.Load() == 0:
		return cache.Version{} // it was read from a server whose invalidations do not come here
	case pttl >= 0:
		return version.Until(sent + min(pttl, math.MaxInt32))
	case pttl == -2 && cn.Peer.ServerMode == "cluster":
		// While a slot moves, a key can appear on a node that no topology lists yet.
		return version.Until(sent + c.topology.MaxLag.Milliseconds())
	}
	return version
}

// cacheable marks the reads of their first argument whose replies depend on nothing else.
var cacheable = func() (table [command.MaxID]bool) {
	small := []*command.Spec{
		command.Get, command.StrLen, command.GetRange, command.GetBit, command.BitCount, command.Exists, command.Type,
		command.HGet, command.HMGet, command.HLen, command.HExists, command.HStrLen, command.LLen, command.LIndex,
		command.SCard, command.SIsMember, command.SMIsMember,
		command.ZScore, command.ZMScore, command.ZCard, command.ZRank, command.ZRevRank, command.ZCount,
	}
	for _, spec := range command.All() {
		table[spec.ID] = spec.Is(command.Cacheable) || slices.Contains(small, spec)
	}
	return table
}()

// IsCacheable reports whether L1 could hold a call's reply.
func IsCacheable(call *store.Call) bool {
	return cacheable[call.Spec.ID] && (call.Spec != command.Exists || len(call.Args) == 2)
}
