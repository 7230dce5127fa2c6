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
)

// nearCache keeps L1 in step with the upstream. A reply is served while its key has not been
// invalidated since before it was read, its TTL has not run out, and every primary has answered
// a heartbeat within max_lag.
type nearCache struct {
	store  *Store
	cache  *l1.Cache // nil if L1 is off
	ledger *cache.Ledger
	seed   maphash.Seed
	scope  atomic.Pointer[scope]
	// horizon is the earliest vouchedUntil of the primaries.
	horizon atomic.Int64
	refusal trouble // of CLIENT TRACKING
	mu      sync.Mutex

	hits, misses *atomic.Int64
	// fills holds reads that are under way, by their request's hash, for others to share.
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
	nc.store, nc.ledger, nc.seed = s, cache.NewLedger(stripes), maphash.MakeSeed()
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
		nc.horizon.Store(0)
	}
	nc.scope.Store(next)
	nc.ledger.BumpAll()
	for _, sh := range s.table.Load().shards {
		if heart := sh.primary.heart.Load(); heart != nil && !same {
			sh.primary.vouchedUntil.Store(0)
			heart.retire()
		}
	}
}

// vouch records that a node's invalidations for a scope are complete up to max_lag before a time,
// or with 0 that they have stopped.
func (nc *nearCache) vouch(n *node, sc *scope, until int64) {
	nc.mu.Lock()
	defer nc.mu.Unlock()
	if until != 0 && !sc.sameAs(nc.scope.Load()) {
		return
	}
	if before := n.vouchedUntil.Swap(until); (before == 0) != (until == 0) {
		nc.ledger.BumpAll()
	}
	nc.advanceLocked()
}

// reconsider is called when the primaries have changed.
func (nc *nearCache) reconsider() {
	nc.mu.Lock()
	defer nc.mu.Unlock()
	nc.advanceLocked()
	nc.ledger.BumpAll()
}

func (nc *nearCache) advanceLocked() {
	horizon := int64(math.MaxInt64)
	for _, sh := range nc.store.table.Load().shards {
		horizon = min(horizon, sh.primary.vouchedUntil.Load())
	}
	nc.horizon.Store(horizon % math.MaxInt64)
}

func (nc *nearCache) hash(key []byte) uint64 { return maphash.Bytes(nc.seed, key) }

// invalidated takes a push from a heartbeat's link.
func (nc *nearCache) invalidated(push Reply) {
	items := push.Items()
	if len(items) != 2 || string(items[0].Bytes()) != "invalidate" {
		return
	}
	if items[1].IsNull() {
		nc.ledger.BumpAll()
	}
	for _, item := range items[1].Items() {
		key := item.Bytes()
		if nc.store.opts.Copies != nil && strings.HasPrefix(unsafex.String(key), nc.store.copies.prefix) {
			nc.store.ownKeyChanged(key)
		} else {
			nc.ledger.Bump(nc.hash(key))
		}
	}
}

// drain returns once L1 has heard of every write that a node has acknowledged, or been emptied.
func (nc *nearCache) drain(n *node) {
	if heart := n.heart.Load(); heart != nil && heart.isGreeted() {
		if _, err := heart.ask(words{"PING"}); err == nil {
			return
		}
	}
	nc.ledger.BumpAll()
}

// A question is a read as L1 knows it.
type question struct {
	hash    uint64
	scope   l1.Scope
	request []byte // the key, then any other arguments
}

// ask names a call's read. The question is valid until scratch is used again.
func (nc *nearCache) ask(call *store.Call, d dialect, scratch *[]byte) (q question) {
	q.scope, q.request = scopeOf(call, d), call.Args[1]
	if len(call.Args) > 2 {
		q.request = joinArguments(call, scratch)
	}
	q.hash = nc.cache.Hash(q.scope, q.request)
	return q
}

func scopeOf(call *store.Call, d dialect) l1.Scope {
	scope := l1.Scope{DB: uint8(d.db), RESP3: d.resp3, Command: uint16(call.Spec.ID)}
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

// find returns the reply that L1 may give at a time before the horizon, or nil.
func (nc *nearCache) find(q *question, now int64, thorough bool) Reply {
	if reply, stamp := nc.cache.Find(q.hash, q.scope, q.request, thorough); nc.ledger.Current(stamp, now) {
		return reply
	}
	return nil
}

// keep puts the reply to a read of the application's own value in L1.
func (nc *nearCache) keep(q *question, reply Reply, stamp cache.Stamp) Reply {
	for at, now := nc.keptAtOf(q), nc.store.now(); ; {
		if last := at.Load(); last >= now || at.CompareAndSwap(last, now) {
			return nc.cache.Keep(q.hash, q.scope, q.request, reply, stamp)
		}
	}
}

func (nc *nearCache) keptAtOf(q *question) *atomic.Int64 {
	return &nc.keptAt[q.hash%uint64(len(nc.keptAt))]
}

// admits reports whether the reply to a question that L1 has just missed should be kept.
func (nc *nearCache) admits(p *policy.Policy, q *question) bool {
	return p != nil && (p.Config.L1 != policy.L1Hot || nc.cache.Warm(q.hash))
}

// lifeOf ends a stamp with a key's life, given its PTTL and when that was asked for.
func (nc *nearCache) lifeOf(stamp cache.Stamp, l *link, sent, pttl int64) cache.Stamp {
	switch {
	case l.peer.identity != *l.node.identity.Load() || !l.peer.primary || l.node.vouchedUntil.Load() == 0:
		return cache.Stamp{} // it was read from a server whose invalidations do not come here
	case pttl >= 0:
		return stamp.Until(sent + min(pttl, math.MaxInt32))
	case pttl == -2 && l.peer.mode == "cluster":
		// While a slot moves, a key can appear on a node that no table lists yet.
		return stamp.Until(sent + nc.store.opts.MaxLag.Milliseconds())
	}
	return stamp
}

// A fill is a read on its way into L1. Until its key changes, its reply is as good as an entry there,
// so other clients wait for it rather than read the key again.
type fill struct {
	cache.Load
	near *nearCache
	question
	key   []byte // valid until it is on board
	stamp cache.Stamp
	sent  int64
	// fields is fieldLifeArguments, and valid as long as key.
	fields words
	at     int // where its PTTL is in the parcel; the reply follows, behind that to any fields

	reply Reply
	life  cache.Stamp
}

// underWay returns a fill that a read which has arrived by now may share, or nil.
func (nc *nearCache) underWay(q *question, now int64) *fill {
	f := nc.slotOf(q).Load()
	if f != nil && f.hash == q.hash && f.scope == q.scope && string(f.request) == string(q.request) && nc.ledger.Current(f.stamp, now) {
		return f
	}
	return nil
}

func (nc *nearCache) slotOf(q *question) *atomic.Pointer[fill] {
	return &nc.fills[q.hash%uint64(len(nc.fills))]
}

// board asks for the TTL first: a key that expires between the two then leaves no reply behind.
func (f *fill) board(p *parcel) {
	f.at, p.fills = p.want, append(p.fills, f)
	p.add(words{"PTTL", unsafex.String(f.key)})
	if f.fields != nil {
		p.add(append(words{"EVAL_RO"}, f.fields...))
	}
	f.near.slotOf(&f.question).Store(f)
}

func (f *fill) land(p *parcel) {
	last := f.at + 1 + min(len(f.fields), 1)
	if last < min(p.timely, len(p.ends)) && p.reply(f.at)[0] == ':' && !p.reply(last).isError() {
		nc, reply, pttl := f.near, p.reply(last), p.reply(f.at).Int()
		if f.fields != nil {
			pttl = withFieldLife(pttl, p.reply(f.at+1))
		}
		if f.life = nc.lifeOf(f.stamp, p.link, f.sent, pttl); nc.ledger.Current(f.life, f.sent) {
			f.reply = nc.keep(&f.question, reply, f.life)
		} else {
			f.reply = slices.Clone(reply)
		}
	}
	f.abandon()
}

func (f *fill) abandon() {
	f.near.slotOf(&f.question).CompareAndSwap(f, nil)
	f.Finish(cache.Value{}, nil)
}

// shared returns the reply for those who waited, or nil if they must read for themselves.
func (f *fill) shared() Reply {
	if f.life.Until(f.near.store.now()) == f.life {
		return nil // its life is over
	}
	return f.reply
}
