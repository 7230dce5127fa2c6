package store

import (
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A BusyState is a spell in which a server refuses most commands, as while a script overruns or data loads.
type BusyState struct {
	Refusal resp.Error
	// Allowed may run meanwhile, beside the commands that are flagged AllowBusy.
	Allowed []*command.Spec
}

// Allows reports whether a command may run meanwhile.
func (h *BusyState) Allows(spec *command.Spec) bool {
	return spec.Is(command.AllowBusy) || slices.Contains(h.Allowed, spec)
}

// ScriptRunner is a Store that runs scripts in this process, so that they hold up the commands which
// the proxy answers too.
type ScriptRunner interface {
	// BusyState returns a slot that is nil except while a script overruns its time.
	BusyState() *atomic.Pointer[BusyState]
}

// BusyStateOf returns a store's slot, or a new one if it has none.
func BusyStateOf(store Store) *atomic.Pointer[BusyState] {
	if runner, ok := store.(ScriptRunner); ok {
		return runner.BusyState()
	}
	return new(atomic.Pointer[BusyState])
}
