package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

func isOutgrown(need l2.Need) bool { return need.Outgrown }

// meetOutgrown reports whether all of a call's outgrown keys exist. They are then the application's,
// and the call no longer needs them. Nothing may be under way.
func (s *session) meetOutgrown(call *l2.Call) bool {
	c := s.store.errands()
	for _, need := range call.Needs {
		if need.Outgrown {
			c.addRequest(need.DB, int(s.slotOfKey(need.Key)), "EXISTS", string(need.Key))
		}
	}
	c.run()
	if slices.ContainsFunc(c.ops, func(o op) bool { return o.reply.Int() != 1 }) {
		return false
	}
	call.Needs = slices.DeleteFunc(call.Needs, isOutgrown)
	for i := range call.Queued {
		call.Queued[i].Needs = slices.DeleteFunc(call.Queued[i].Needs, isOutgrown)
	}
	return true
}
