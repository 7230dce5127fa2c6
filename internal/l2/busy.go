package l2

import (
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Busy holds the error that commands get while a script overruns its time, and otherwise nil.
type Busy = atomic.Pointer[resp.Error]

// ScriptRunner is a Store that runs scripts in this process, so that they hold up the commands which
// the proxy answers too.
type ScriptRunner interface {
	Busy() *Busy
}

// BusyOf returns a store's Busy, or one that stays nil.
func BusyOf(store Store) *Busy {
	if runner, ok := store.(ScriptRunner); ok {
		return runner.Busy()
	}
	return new(Busy)
}
