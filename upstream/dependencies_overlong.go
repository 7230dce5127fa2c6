package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func isOverlong(dep cache.KeyDependency) bool { return dep.ExceedsColumnWidth }

// resolveOverlong reports whether all of a call's keys that exceed their column's width exist. They are
// then the application's, and no longer dependencies. Nothing may be in flight.
func (s *session) resolveOverlong(call *store.Call) bool {
	pl := s.store.internalPipeline()
	for _, dep := range call.Dependencies {
		if dep.ExceedsColumnWidth {
			pl.addRequest(dep.DB, int(s.slotOfKey(dep.Key)), "EXISTS", string(dep.Key))
		}
	}
	pl.run()
	if slices.ContainsFunc(pl.ops, func(o op) bool { return o.reply.Int() != 1 }) {
		return false
	}
	call.Dependencies = slices.DeleteFunc(call.Dependencies, isOverlong)
	for i := range call.Queued {
		call.Queued[i].Dependencies = slices.DeleteFunc(call.Queued[i].Dependencies, isOverlong)
	}
	return true
}
