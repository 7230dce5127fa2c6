package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
)

// nearState keeps L1 from changing the order of one client's commands: it never answers past an
// unfinished write, and no write overtakes a read that was left to another client's connection.
type nearState struct {
	now          int64 // read once for each batch
	hits, misses int64
	scratch      []byte
	// lastWasHit says that the last read that could have been a hit was one.
	lastWasHit bool
	touched    byte

	// The unfinished writes and shared reads: in all, and by their keys' hashes.
	writes, sharedReads int
	byKey               *[256]keyUse
	// blindWrites counts those of the writes that may change keys that they do not name.
	blindWrites int
}

type keyUse struct{ writes, sharedReads int32 }

func (s *session) clock() int64 {
	if s.now == 0 {
		s.now = s.store.now()
	}
	return s.now
}

func (s *session) publishCounts() {
	if s.hits != 0 {
		s.store.near.hits.Add(s.hits)
	}
	if s.misses != 0 {
		s.store.near.misses.Add(s.misses)
	}
	s.hits, s.misses = 0, 0
}

func (s *session) useOf(key []byte) *keyUse {
	if s.byKey == nil {
		s.byKey = new([256]keyUse)
	}
	return &s.byKey[uint8(s.store.near.hash(key))]
}

func (s *session) isBeingWritten(key []byte) bool {
	return s.writes > 0 && (s.blindWrites > 0 || s.useOf(key).writes > 0)
}

func (s *session) hasL1() bool {
	nc := &s.store.near
	validUntil := nc.validUntil.Load()
	// A watching client must not act on a value from before its WATCH.
	return validUntil != 0 && nc.cache != nil && s.tracking == nil && s.watching == nil && s.mode.DB < store.Databases && s.clock() < validUntil
}

func allowsCache(call *store.Call) bool {
	return len(call.Dependencies) == 0 || !call.Dependencies[0].BypassCache
}

// mayUseL1 takes a call that is cacheable.
func (s *session) mayUseL1(call *store.Call) bool {
	return s.hasL1() && allowsCache(call) && !s.isBeingWritten(call.Args[1])
}

// answerHits answers as many calls in a row as L1 has at hand, looking them up together. Nothing may be in flight.
func (s *session) answerHits(calls []store.Call, out *resp.Writer, limit int) (done int) {
	if !s.hasL1() {
		return 0
	}
	nc := &s.store.near
	var room [l1.MaxPrefetch]l1.Lookup
	lookups := room[:0]
	for i := range min(len(calls), len(room)) {
		call := &calls[i]
		if call.Reply != nil || !isCacheable(call) || !allowsCache(call) {
			break
		}
		lookups = append(lookups, nc.keyOf(call, s.mode, &s.scratch))
	}
	s.touched = nc.cache.Prefetch(lookups, nc.versions)
	for ; done < len(lookups) && out.Size() < limit; done++ {
		call := &calls[done]
		if len(call.Args) > 2 {
			lookups[done].Request = joinArguments(call, &s.scratch)
		}
		reply := nc.find(&lookups[done], s.now, true)
		if reply == nil {
			break
		}
		call.Result.Start = out.Len()
		out.Constant(reply)
		call.Result.End = out.Len()
	}
	s.hits += int64(done)
	s.lastWasHit = done == len(lookups)
	return done
}

func (s *session) policyOf(key []byte) *policy.Policy {
	return s.store.near.scope.Load().policies.Match(int(s.mode.DB), key)
}

// peekL1 returns the reply to a cacheable call, or nil.
func (s *session) peekL1(call *store.Call) Reply {
	if !s.mayUseL1(call) {
		return nil
	}
	nc := &s.store.near
	k := nc.keyOf(call, s.mode, &s.scratch)
	if reply := nc.find(&k, s.now, false); reply != nil || s.policyOf(call.Args[1]) == nil {
		return reply
	}
	return nc.find(&k, s.now, true)
}

func (s *session) fromL1(call *store.Call) Reply {
	reply := s.peekL1(call)
	if s.lastWasHit = reply != nil; s.lastWasHit {
		s.hits++
	}
	return reply
}

// readForL1 makes an op, which L1 could not answer, fill it or share a read that will.
// It reports whether the op is still to be sent.
func (s *session) readForL1(call *store.Call, o *op, p *policy.Policy) (send bool) {
	nc, key := &s.store.near, call.Args[1]
	if nc.cache == nil || len(p.Sources) > 0 || !isCacheable(call) {
		return true
	}
	if !s.mayUseL1(call) {
		s.misses++
		return true
	}
	k := nc.keyOf(call, s.mode, &s.scratch)
	if f := nc.inFlight(&k, s.now); f != nil && !f.Await(&s.pipeline) {
		o.fill, o.sharing = f, true
		s.hits++
		s.sharedReads++
		s.useOf(key).sharedReads++
		return false
	}
	s.misses++
	if !nc.admits(p, &k) {
		return true
	}
	// The stamp is taken first, so a later change of the topology or the scope invalidates it.
	if stamp := nc.versions.Of(nc.hash(key)); s.topology == s.store.topology.Load() && s.policyOf(key) == p {
		k.Request = slices.Clone(k.Request)
		o.fill = &fill{near: nc, Lookup: k, key: key, fields: fieldLifeArguments(call), stamp: stamp, sent: s.now}
	}
	return true
}

// writeScope is which keys a call may change.
type writeScope uint8

const (
	namedKeys   writeScope = iota
	unnamedKeys            // the upstream will say which
	allKeys
)

// onlyReads is false for PFCOUNT, which stores its result in the value.
func onlyReads(spec *command.Spec) bool {
	return spec.Is(command.ReadOnly) && !spec.Is(command.MayReplicate)
}

// eachWrite visits the keys that a call says that it changes.
func eachWrite(call *store.Call, visit func(key []byte)) (r writeScope) {
	for i := range call.Queued {
		r = max(r, eachWrite(&call.Queued[i], visit))
	}
	spec := call.Spec
	switch {
	case call.Reply != nil || !spec.Is(command.Write|command.MayReplicate) || spec.Group == command.GroupPubSub:
		return r
	case spec.Group == command.GroupScripting || spec.ID == command.ForeignID:
		return unnamedKeys
	case len(spec.Keys) == 0:
		return allKeys
	}
	var buffer [4]command.Key
	for _, key := range spec.AppendKeys(buffer[:0], call.Args) {
		if key.Access&command.RO == 0 {
			visit(call.Args[key.Index])
		}
	}
	return namedKeys
}

func (s *session) wouldOvertakeSharedRead(call *store.Call) (would bool) {
	if s.sharedReads == 0 || onlyReads(call.Spec) {
		return false
	}
	return eachWrite(call, func(key []byte) { would = would || s.useOf(key).sharedReads > 0 }) != namedKeys || would
}

// countWrites reports whether it noted the call as an unfinished write.
func (s *session) countWrites(call *store.Call) bool {
	if onlyReads(call.Spec) || len(s.store.near.scope.Load().prefixes) == 0 {
		return false
	}
	if s.writes++; eachWrite(call, func(key []byte) { s.useOf(key).writes++ }) != namedKeys {
		s.blindWrites++
	}
	return true
}

// invalidateWritten gives read-your-writes: it invalidates a call's keys in L1 before its reply is released,
// since the upstream's own invalidation comes later than the reply.
func (s *session) invalidateWritten(call *store.Call, ops []op) {
	nc, first := &s.store.near, &ops[0]
	for i := 0; s.sharedReads > 0 && i < len(ops); i++ {
		if ops[i].sharing {
			s.sharedReads--
			s.useOf(ops[i].args[1]).sharedReads--
		}
	}
	if !first.counted {
		if first.writes && !call.Spec.Is(command.ReadOnly) && len(nc.scope.Load().prefixes) > 0 {
			nc.versions.BumpAll() // the first policy came while it was in flight
		}
		return
	}
	policies := nc.scope.Load().policies
	r := eachWrite(call, func(key []byte) {
		if s.useOf(key).writes--; s.mayBeInL1(policies, call, key) {
			nc.versions.Bump(nc.hash(key))
		}
	})
	if s.writes--; r != namedKeys {
		s.blindWrites--
	}
	if batch := first.batch; r == allKeys {
		nc.versions.BumpAll()
	} else if r == unnamedKeys && nc.cache != nil && batch != nil && !batch.Drained && len(policies.Policies()) > 0 {
		s.flush()
		nc.drain(batch.Conn.Node)
		batch.Drained = true
	}
}

func (s *session) mayBeInL1(policies *policy.Set, call *store.Call, key []byte) bool {
	otherDatabase := call.Spec == command.Move || call.Spec == command.Copy || call.Spec == command.Exec
	if !otherDatabase {
		return policies.Match(int(s.mode.DB), key) != nil
	}
	return slices.ContainsFunc(policies.Policies(), func(p *policy.Policy) bool { return p.Covers(key) })
}
