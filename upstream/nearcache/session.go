package nearcache

import (
	"encoding/binary"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A Session keeps L1 from changing the order of one client's commands: it never answers past an
// unfinished write, and no write overtakes a read that was left to another client's connection.
type Session struct {
	cache *Cache
	pipe  *pipeline.Pipeline

	now          int64 // read once for each batch
	hits, misses int64
	scratch      []byte
	// LastWasHit says that the last read that could have been a hit was one.
	LastWasHit bool
	touched    byte

	// The unfinished writes and shared reads: in all, and by their keys' hashes.
	writes, sharedReads int
	byKey               *[256]keyUse
	// blindWrites counts those of the writes that may change keys that they do not name.
	blindWrites int
}

type keyUse struct{ writes, sharedReads int32 }

// Session returns the state of the client that has a pipeline.
func (c *Cache) Session(pipe *pipeline.Pipeline) Session { return Session{cache: c, pipe: pipe} }

// Now returns the batch's time.
func (s *Session) Now() int64 {
	if s.now == 0 {
		s.now = s.cache.topology.Now()
	}
	return s.now
}

// Hits returns the batch's so far.
func (s *Session) Hits() int64 { return s.hits }

// EndBatch publishes the batch's counts, and forgets its time.
func (s *Session) EndBatch() {
	if s.hits != 0 {
		s.cache.Hits.Add(s.hits)
	}
	if s.misses != 0 {
		s.cache.Misses.Add(s.misses)
	}
	s.now, s.hits, s.misses = 0, 0, 0
}

// PolicyOf returns the policy of a key in the client's database, or nil.
func (s *Session) PolicyOf(key []byte) *policy.Policy {
	return s.cache.scope.Load().policies.Match(int(s.pipe.Mode.DB), key)
}

func (s *Session) hasL1() bool {
	validUntil, pl := s.cache.topology.ValidUntil(), s.pipe
	// A watching client must not act on a value from before its WATCH.
	return validUntil != 0 && s.cache.IsOn() && !pl.Own.IsTracked() && pl.Watching == nil && pl.Mode.DB < store.Databases && s.Now() < validUntil
}

func allowsCache(call *store.Call) bool {
	return IsCacheable(call) && (len(call.Dependencies) == 0 || !call.Dependencies[0].BypassCache)
}

// MayUse reports whether L1 may answer a call now.
func (s *Session) MayUse(call *store.Call) bool {
	return allowsCache(call) && s.hasL1() && !s.IsBeingWritten(call.Args[1])
}

// lookupOf returns a cacheable call's lookup, which is valid until the next is made. Its request is the key, then any other arguments.
func (s *Session) lookupOf(call *store.Call) l1.Lookup {
	scope := l1.Scope{DB: uint8(s.pipe.Mode.DB), RESP3: s.pipe.Mode.RESP3, Command: uint16(call.Spec.ID)}
	if len(call.Dependencies) > 0 {
		scope.Policy = uint32(call.Dependencies[0].Policy)
	}
	if len(call.Args) == 2 {
		return s.cache.l1.NewLookup(scope, call.Args[1])
	}
	scope.Command |= 1 << 15 // so that joined arguments never pass for a key
	return s.cache.l1.NewLookup(scope, s.joinArguments(call))
}

func (s *Session) joinArguments(call *store.Call) []byte {
	s.scratch = s.scratch[:0]
	for _, arg := range call.Args[1:] {
		s.scratch = append(binary.AppendUvarint(s.scratch, uint64(len(arg))), arg...)
	}
	return s.scratch
}

// AnswerHits answers as many calls in a row as L1 has at hand, until out has limit bytes. It looks them up
// together, which pays after a hit. Nothing may be in flight.
func (s *Session) AnswerHits(calls []store.Call, out *resp.Writer, limit int) (done int) {
	if !s.hasL1() {
		return 0
	}
	var room [l1.MaxPrefetch]l1.Lookup
	c, lookups := s.cache, room[:0]
	for i := 0; i < min(len(calls), len(room)) && calls[i].Reply == nil && allowsCache(&calls[i]); i++ {
		lookups = append(lookups, s.lookupOf(&calls[i]))
	}
	s.touched = c.l1.Prefetch(lookups, c.versions)
	for ; done < len(lookups) && out.Size() < limit; done++ {
		call := &calls[done]
		if len(call.Args) > 2 {
			lookups[done].Request = s.joinArguments(call)
		}
		reply := c.l1.Find(&lookups[done], c.versions, s.now, true)
		if reply == nil || len(reply) > client.Large { // the caller reserves memory for a large one
			break
		}
		call.Result.Start = out.Len()
		out.Constant(reply)
		call.Result.End = out.Len()
	}
	s.hits += int64(done)
	s.LastWasHit = done == len(lookups)
	return done
}

// Peek returns a call's reply, or nil, and counts nothing.
func (s *Session) Peek(call *store.Call) client.Reply {
	if !s.MayUse(call) {
		return nil
	}
	c, l := s.cache, s.lookupOf(call)
	if reply := c.l1.Find(&l, c.versions, s.now, false); reply != nil || s.PolicyOf(call.Args[1]) == nil {
		return reply
	}
	return c.l1.Find(&l, c.versions, s.now, true)
}

// Answer returns the reply that a call has without the upstream, its own or L1's, or nil.
func (s *Session) Answer(call *store.Call) client.Reply {
	if call.Reply != nil || !IsCacheable(call) {
		return call.Reply
	}
	return s.Use(s.Peek(call))
}

// Use counts what Peek returned, and passes it on.
func (s *Session) Use(reply client.Reply) client.Reply {
	s.LastWasHit = reply != nil
	if s.LastWasHit {
		s.hits++
	}
	return reply
}

// IsSettled reports whether a reply that Peek has found is older than the last heartbeat. A multi-key write is announced after
// a read may have seen it, so L1 can hold some keys from before it and some from after. Settled replies cannot be torn like that.
func (s *Session) IsSettled(call *store.Call) bool {
	m, l := s.cache.topology, s.lookupOf(call)
	return s.cache.keptAtOf(&l).Load() < m.ValidUntil()-m.MaxLag.Milliseconds()
}

// StartFill counts a miss, and returns nil unless L1 may keep the call's reply and its admission policy wants it.
func (s *Session) StartFill(call *store.Call) *Fill {
	c := s.cache
	if !c.IsOn() || !IsCacheable(call) {
		return nil
	}
	s.misses++
	if !s.MayUse(call) {
		return nil
	}
	// The version is taken first, so a later change of the topology or the policies invalidates it.
	version, l := c.versions.Of(c.hash(call.Args[1])), s.lookupOf(call)
	p := s.PolicyOf(call.Args[1])
	if p == nil || p.Follows() && len(call.Dependencies) == 0 || p.Config.L1 == policy.L1Hot && !c.l1.Warm(&l) || !s.pipe.IsCurrent() {
		return nil
	}
	l.Request = slices.Clone(l.Request)
	return &Fill{cache: c, lookup: l, version: version, sent: s.now, spec: call.Spec, args: call.Args}
}

// ShareOrFill makes a read that L1 could not answer share one that will fill it, or else fill it.
// It reports whether the op is still to be sent.
func (s *Session) ShareOrFill(call *store.Call, o *pipeline.Op) (send bool) {
	if s.MayUse(call) {
		l := s.lookupOf(call)
		if f := s.cache.inFlight(&l, s.now); f != nil && !f.Await(s.pipe) {
			o.Fill, o.Sharing = f, true
			s.hits++
			s.sharedReads++
			s.useOf(call.Args[1]).sharedReads++
			return false
		}
	}
	if f := s.StartFill(call); f != nil {
		o.Fill = f
	}
	return true
}
