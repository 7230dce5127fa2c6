package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func isOutgrown(need cache.KeyDependency) bool { return need.ExceedsColumnWidth }

// meetOutgrown reports whether all of a call's outgrown keys exist. They are then the application's,
// and the call no longer needs them. Nothing may be under way.
func (s *session) meetOutgrown(call *store.Call) bool {
	c := s.store.errands()
	for _, need := range call.Dependencies {
		if need.ExceedsColumnWidth {
			c.addRequest(need.DB, int(s.slotOfKey(need.Key)), "EXISTS", string(need.Key))
		}
	}
	c.run()
	if slices.ContainsFunc(c.ops, func(o op) bool { return o.reply.Int() != 1 }) {
		return false
	}
	call.Dependencies = slices.DeleteFunc(call.Dependencies, isOutgrown)
	for i := range call.Queued {
		call.Queued[i].Dependencies = slices.DeleteFunc(call.Queued[i].Dependencies, isOutgrown)
	}
	return true
}
