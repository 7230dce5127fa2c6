package upstream

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// nearCache keeps L1 in step with the upstream. A reply is served while its key has not been
// invalidated since before it was read, its TTL has not run out, and every primary has answered
// a heartbeat within max_lag.
type nearCache struct {
	store    *Store
	cache    *l1.Cache // nil if L1 is off
	versions *cache.VersionTable
	seed     maphash.Seed
	scope    atomic.Pointer[scope]
	// validUntil is L1's freshness watermark: the earliest validUntil of the primaries.
	validUntil     atomic.Int64
	trackingHealth client.Health // of CLIENT TRACKING
	mu             sync.Mutex

	hits, misses *atomic.Int64
	// fills holds reads that are in flight, by their request's hash, for others to share.
	fills [1 << 12]atomic.Pointer[fill]
	// keptAt has the time at which a reply was last passed to keep, by its request's hash.
	keptAt []atomic.Int64
	// swaps is what the primary last said of its count of SWAPDB.
	swaps atomic.Pointer[string]
}

// A scope is the keys that L1 may hold.
type scope struct {
	policies *policy.Set
	prefixes []string // sorted, and none begins another
}

func (sc *scope) sameAs(other *scope) bool { return slices.Equal(sc.prefixes, other.prefixes) }

func (nc *nearCache) init(s *Store) {
	const stripesPerReply = 4
	stripes := 1 << 12
	if nc.cache = s.opts.L1; nc.cache != nil {
		stripes = max(stripes, stripesPerReply*nc.cache.Capacity())
		nc.keptAt = make([]atomic.Int64, min(stripes, 1<<16))
	}
	nc.store, nc.versions, nc.seed = s, cache.NewVersionTable(stripes), maphash.MakeSeed()
	nc.hits, nc.misses = new(atomic.Int64), new(atomic.Int64)
	nc.scope.Store(new(scope))
}

// CountL1In has L1's hits and misses added to the given counters. It must come before Open.
func (s *Store) CountL1In(hits, misses *atomic.Int64) { s.near.hits, s.near.misses = hits, misses }

// SetPolicies says which keys L1 may hold, and empties it.
func (s *Store) SetPolicies(set *policy.Set) {
	nc, next := &s.near, &scope{policies: set}
	var prefixes []string
	if s.opts.Copies != nil {
		prefixes = append(prefixes, s.copies.prefix)
	}
	for _, p := range set.Policies() {
		if nc.cache != nil {
			prefixes = append(prefixes, string(p.Pattern.Prefix()))
		}
	}
	slices.Sort(prefixes)
	for _, prefix := range prefixes {
		if n := len(next.prefixes); n == 0 || !strings.HasPrefix(prefix, next.prefixes[n-1]) {
			next.prefixes = append(next.prefixes, prefix)
		}
	}
	nc.mu.Lock()
	defer nc.mu.Unlock()
	same := nc.scope.Load().sameAs(next)
	if !same {
		nc.validUntil.Store(0)
	}
	nc.scope.Store(next)
	nc.versions.BumpAll()
	for _, sh := range s.topology.Load().Shards {
		if heartbeat := sh.Primary.Heartbeat.Load(); heartbeat != nil && !same {
			sh.Primary.ValidUntil.Store(0)
			heartbeat.Retire()
		}
	}
}

// setValidUntil advances a node's freshness watermark: its invalidations for a scope are complete up to
// max_lag before until. With 0 it records that they have stopped.
func (nc *nearCache) setValidUntil(n *client.Node, sc *scope, until int64) {
	nc.mu.Lock()
	defer nc.mu.Unlock()
	if until != 0 && !sc.sameAs(nc.scope.Load()) {
		return
	}
	if before := n.ValidUntil.Swap(until); (before == 0) != (until == 0) {
		nc.versions.BumpAll()
	}
	nc.advanceLocked()
}

// onPrimariesChanged recomputes the freshness watermark and empties L1.
func (nc *nearCache) onPrimariesChanged() {
	nc.mu.Lock()
	defer nc.mu.Unlock()
	nc.advanceLocked()
	nc.versions.BumpAll()
}

func (nc *nearCache) advanceLocked() {
	validUntil := int64(math.MaxInt64)
	for _, sh := range nc.store.topology.Load().Shards {
		validUntil = min(validUntil, sh.Primary.ValidUntil.Load())
	}
	nc.validUntil.Store(validUntil % math.MaxInt64)
}

func (nc *nearCache) hash(key []byte) uint64 { return maphash.Bytes(nc.seed, key) }

// invalidated takes a push from a heartbeat's connection.
func (nc *nearCache) invalidated(push Reply) {
	items := push.Items()
	if len(items) != 2 || string(items[0].Bytes()) != "invalidate" {
		return
	}
	if items[1].IsNull() {
		nc.versions.BumpAll()
	}
	for _, item := range items[1].Items() {
		key := item.Bytes()
		if nc.store.opts.Copies != nil && strings.HasPrefix(unsafex.String(key), nc.store.copies.prefix) {
			nc.store.ownKeyChanged(key)
		} else {
			nc.versions.Bump(nc.hash(key))
		}
	}
}

// drain returns once L1 has the invalidations of every write that a node has acknowledged, or has been emptied.
func (nc *nearCache) drain(n *client.Node) {
	if heartbeat := n.Heartbeat.Load(); heartbeat != nil && heartbeat.IsEstablished() {
		if _, err := heartbeat.Do(words{"PING"}); err == nil {
			return
		}
	}
	nc.versions.BumpAll()
}

// keyOf returns a call's key in L1, which is valid until scratch is used again.
func (nc *nearCache) keyOf(call *store.Call, mode client.Mode, scratch *[]byte) l1.Lookup {
	if len(call.Args) > 2 {
		return nc.cache.NewLookup(scopeOf(call, mode), joinArguments(call, scratch))
	}
	return nc.cache.NewLookup(scopeOf(call, mode), call.Args[1])
}

func scopeOf(call *store.Call, mode client.Mode) l1.Scope {
	scope := l1.Scope{DB: uint8(mode.DB), RESP3: mode.RESP3, Command: uint16(call.Spec.ID)}
	if len(call.Dependencies) > 0 {
		scope.Policy = uint32(call.Dependencies[0].Policy)
	}
	if len(call.Args) > 2 {
		scope.Command |= 1 << 15 // so that joined arguments never pass for a key
	}
	return scope
}

func joinArguments(call *store.Call, scratch *[]byte) []byte {
	joined := (*scratch)[:0]
	for _, arg := range call.Args[1:] {
		joined = append(binary.AppendUvarint(joined, uint64(len(arg))), arg...)
	}
	*scratch = joined
	return joined
}

// find returns the cached reply, or nil. The caller has checked that now is before validUntil.
func (nc *nearCache) find(k *l1.Lookup, now int64, thorough bool) Reply {
	return nc.cache.Find(k, nc.versions, now, thorough)
}

// keep puts the reply to a read of the application's own value in L1.
func (nc *nearCache) keep(k *l1.Lookup, reply Reply, stamp cache.Version) Reply {
	for at, now := nc.keptAtOf(k), nc.store.now(); ; {
		if last := at.Load(); last >= now || at.CompareAndSwap(last, now) {
			return nc.cache.Fill(k, reply, stamp)
		}
	}
}

func (nc *nearCache) keptAtOf(k *l1.Lookup) *atomic.Int64 {
	return &nc.keptAt[k.Hash%uint64(len(nc.keptAt))]
}

// admits is L1's admission policy: it reports whether to keep the reply to a read that has just missed.
func (nc *nearCache) admits(p *policy.Policy, k *l1.Lookup) bool {
	return p != nil && (p.Config.L1 != policy.L1Hot || nc.cache.Warm(k))
}

// withExpiry makes a stamp expire with its key, given the key's PTTL and when that was requested.
func (nc *nearCache) withExpiry(stamp cache.Version, cn *client.Conn, sent, pttl int64) cache.Version {
	switch {
	case cn.Peer.Identity != *cn.Node.Identity.Load() || !cn.Peer.Primary || cn.Node.ValidUntil.Load() == 0:
		return cache.Version{} // it was read from a server whose invalidations do not come here
	case pttl >= 0:
		return stamp.Until(sent + min(pttl, math.MaxInt32))
	case pttl == -2 && cn.Peer.ServerMode == "cluster":
		// While a slot moves, a key can appear on a node that no topology lists yet.
		return stamp.Until(sent + nc.store.opts.MaxLag.Milliseconds())
	}
	return stamp
}

// A fill is a read in flight whose reply will go into L1. Until its key changes, other clients
// wait for it rather than read the key again (single flight).
type fill struct {
	cache.Load
	near *nearCache
	l1.Lookup
	key   []byte // valid until addTo
	stamp cache.Version
	sent  int64
	// fields is fieldLifeArguments, and valid as long as key.
	fields words
	at     int // where its PTTL is in the batch; the reply follows, behind that to any fields

	reply Reply
	life  cache.Version
}

// inFlight returns a fill that a read which has arrived by now may share, or nil.
func (nc *nearCache) inFlight(k *l1.Lookup, now int64) *fill {
	f := nc.slotOf(k).Load()
	if f != nil && f.Hash == k.Hash && f.Scope == k.Scope && string(f.Request) == string(k.Request) && nc.versions.Current(f.stamp, now) {
		return f
	}
	return nil
}

func (nc *nearCache) slotOf(k *l1.Lookup) *atomic.Pointer[fill] {
	return &nc.fills[k.Hash%uint64(len(nc.fills))]
}

// addTo requests the TTL before the value, so that a key that expires between the two leaves no reply in L1.
func (f *fill) addTo(batch *client.Batch) {
	f.at, batch.Fills = batch.Want, append(batch.Fills, f)
	batch.Add(words{"PTTL", unsafex.String(f.key)})
	if f.fields != nil {
		batch.Add(append(words{"EVAL_RO"}, f.fields...))
	}
	f.near.slotOf(&f.Lookup).Store(f)
}

// Complete implements client.Fill.
func (f *fill) Complete(batch *client.Batch) {
	last := f.at + 1 + min(len(f.fields), 1)
	if last < min(batch.BeforeFailover, batch.Received()) && batch.Reply(f.at)[0] == ':' && !batch.Reply(last).IsError() {
		nc, reply, pttl := f.near, batch.Reply(last), batch.Reply(f.at).Int()
		if f.fields != nil {
			pttl = withFieldLife(pttl, batch.Reply(f.at+1))
		}
		if f.life = nc.withExpiry(f.stamp, batch.Conn, f.sent, pttl); nc.versions.Current(f.life, f.sent) {
			f.reply = nc.keep(&f.Lookup, reply, f.life)
		} else {
			f.reply = slices.Clone(reply)
		}
	}
	f.end()
}

func (f *fill) end() {
	f.near.slotOf(&f.Lookup).CompareAndSwap(f, nil)
	f.Finish(cache.Value{}, nil)
}

// shared returns the reply for those who waited, or nil if they must read for themselves.
func (f *fill) shared() Reply {
	if f.life.Until(f.near.store.now()) == f.life {
		return nil // its life is over
	}
	return f.reply
}
