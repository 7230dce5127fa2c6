package store

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// ReadThrough applies the cache policies for the proxy. A read goes: Inspect names its dependencies; the
// store finds some Missing; Load starts fetching them; the store runs the call once their Loads are done.
type ReadThrough interface {
	// Inspect decides about a command, received no later than now, before it runs. It writes only d, which
	// is blank, and builds its Dependencies in buffer, which is empty. It runs for every command, sometimes
	// under the store's lock, so it must be cheap and may not call the store.
	Inspect(d *Decision, db int, spec *command.Spec, args [][]byte, buffer []cache.KeyDependency, now time.Time)
	// Load sets Load on each dependency without waiting for any query. They arrived together,
	// and their keys are valid only until it returns.
	Load(deps []*cache.KeyDependency)
}

// A Decision is what the policies make of a command. The proxy builds the request from it.
// It is filled in place, since copying one whose fields have just been set stalls the processor.
type Decision struct {
	Action Action
	// For Load, as in Call.
	Barrier      bool
	Dependencies []cache.KeyDependency
	Indirect     cache.KeyResolver
	// For Reply.
	Reply []byte
	// For Rewrite.
	Spec *command.Spec
	Args [][]byte
	// For Refuse.
	Err error
}

// Action is the kind of a Decision.
type Action uint8

const (
	// Pass runs the command as it is: no policy covers its keys.
	Pass Action = iota
	// Load runs it once its dependencies are met.
	Load
	// Reply answers it without running it.
	Reply
	// Rewrite puts another command in its place, which is inspected in turn.
	Rewrite
	// Refuse answers it with an error, and counts it as rejected.
	Refuse
)

// ErrUnmovable refuses a MIGRATE, after which nothing would invalidate the key or find it again.
const ErrUnmovable = resp.Error("ERR MIGRATE cannot move a key that a MySQL policy covers, or one of Tiercel's own")
