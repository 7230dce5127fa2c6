package store

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// Call is a request's place in a batch, with its result beside it so that neither is allocated or copied.
type Call struct {
	Request
	// Dependencies lists the keys that must be loaded before the request runs, for an EXEC those of all
	// its commands. It is read-through's working state: each entry records how far its load has got.
	Dependencies []cache.KeyDependency
	Result       Result
}

// Request is one command as the proxy submits it. Nobody edits it afterwards: to have something else
// run, the proxy submits another in its place. Its arguments point into the connection's buffer, so
// whoever keeps one past the call's end copies it.
type Request struct {
	Spec *command.Spec // nil only if Reply is set
	Args [][]byte
	// Reply, when set, is the encoded answer: the call only keeps its place in the order.
	Reply []byte
	// Queued holds the commands of an EXEC.
	Queued []Call
	// Abort makes an EXEC run nothing, forget its watched keys and answer with this error.
	// In place of a blocked request, it ends the wait with this error, unless that has its answer by then.
	Abort error
	// Indirect, if set, resolves each key that the command finds only as it runs, as SORT does.
	Indirect cache.KeyResolver
	// Cached is a reply that L1 holds under CachedVersion. The store gives it if that is still current
	// when the call's turn comes.
	Cached        []byte
	CachedVersion cache.Version
	// WantVersion asks the store for the reply's version, if L1 may keep it.
	WantVersion bool
	// Barrier keeps later requests from being looked at, and their keys from being loaded, until
	// this one has finished.
	Barrier bool
}

// Result is what became of a request. The store writes it, or the proxy for a command of its own.
type Result struct {
	Start, End int // where the reply lies in the output
	Took       time.Duration
	// Abort is the store's own reason to discard an EXEC, such as a lack of memory.
	Abort error
	// Version, if not zero, lets L1 keep the reply.
	Version cache.Version
	// L1Hit says that the reply is the request's Cached, and L1Miss that a request with WantVersion ran.
	L1Hit, L1Miss bool
	// Refused marks a command that did not run, and PassedOn a script whose error is that of
	// one of its commands, so that each is counted as Redis does.
	Refused, PassedOn bool
	// Interrupted says that a blocked request's reply is its Abort, and not an answer that came first.
	Interrupted bool
	// Waited, which the proxy sets, says that Took includes a wait for MySQL or an upstream.
	Waited bool
}

// IsAnswered reports whether the call has its reply without running.
func (c *Call) IsAnswered() bool { return c.Reply != nil || c.Result.L1Hit }
