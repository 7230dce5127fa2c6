package nearcache

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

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

// WritesAllKeys reports whether a call is a flush or a swap, or a transaction with one.
func WritesAllKeys(call *store.Call) bool { return eachWrite(call, func([]byte) {}) == allKeys }

func (s *Session) useOf(key []byte) *keyUse {
	if s.byKey == nil {
		s.byKey = new([256]keyUse)
	}
	return &s.byKey[uint8(s.cache.hash(key))]
}

// IsBeingWritten reports whether an unfinished call of the client's may change a key.
func (s *Session) IsBeingWritten(key []byte) bool {
	return s.writes > 0 && (s.blindWrites > 0 || s.useOf(key).writes > 0)
}

// WouldOvertake reports whether a call may write a key that the client is reading over another's connection.
func (s *Session) WouldOvertake(call *store.Call) (would bool) {
	if s.sharedReads == 0 || onlyReads(call.Spec) {
		return false
	}
	return eachWrite(call, func(key []byte) { would = would || s.useOf(key).sharedReads > 0 }) != namedKeys || would
}

// Started notes a call that has been given its ops.
func (s *Session) Started(call *store.Call, first *pipeline.Op) {
	if onlyReads(call.Spec) || s.cache.scope.Load().isEmpty {
		return
	}
	first.Counted = true
	s.writes++
	if eachWrite(call, func(key []byte) { s.useOf(key).writes++ }) != namedKeys {
		s.blindWrites++
	}
}

// Finished gives read-your-writes: it invalidates a call's keys in L1 before its reply is released,
// since the upstream's own invalidation comes later than the reply.
func (s *Session) Finished(call *store.Call, ops []pipeline.Op) {
	c, first := s.cache, &ops[0]
	for i := 0; s.sharedReads > 0 && i < len(ops); i++ {
		if ops[i].Sharing {
			s.sharedReads--
			s.useOf(ops[i].Args[1]).sharedReads--
		}
	}
	if !first.Counted {
		if first.Writes && !call.Spec.Is(command.ReadOnly) && !c.scope.Load().isEmpty {
			c.InvalidateAll() // the first policy came while it was in flight
		}
		return
	}
	s.writes--
	written := eachWrite(call, func(key []byte) {
		s.useOf(key).writes--
		if s.mayHold(call.Spec, key) {
			c.Invalidate(key)
		}
	})
	if written != namedKeys {
		s.blindWrites--
	}
	if batch := first.Batch; written == allKeys {
		c.InvalidateAll()
	} else if written == unnamedKeys && c.IsOn() && batch != nil && !batch.Drained && len(c.Policies()) > 0 {
		s.pipe.Flush()
		c.topology.DrainNode(batch.Conn.Node)
		batch.Drained = true
	}
}

// mayHold reports whether L1 may hold a key that a command wrote, perhaps in another database.
func (s *Session) mayHold(spec *command.Spec, key []byte) bool {
	if spec == command.Move || spec == command.Copy || spec == command.Exec {
		return slices.ContainsFunc(s.cache.Policies(), func(p *policy.Policy) bool { return p.Covers(key) })
	}
	return s.PolicyOf(key) != nil
}
