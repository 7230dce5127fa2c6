package l2

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Remote is a Store that relays commands to another server. It takes every command that it Serves,
// even one that the proxy has a handler for, and it consults L1 itself.
type Remote interface {
	Store
	// Describe returns what the server says of a command that the table lacks, or nil if it has
	// none such. It may wait for the server.
	Describe(args [][]byte) *command.Spec
}

// RemoteRules stands in for Rules.Written in a store that cannot ask in the middle of a write.
type RemoteRules struct {
	// Group returns a key's group, or 0.
	Group func(key []byte) uint64
	// Limit bounds the life of a value that the application writes; 0 for none.
	Limit time.Duration
	// Foresee gives the terms of a write that is about to be sent: the share that jitter leaves of a life
	// that it starts, and whether it must live at most max_lag.
	Foresee func(key []byte) (share float64, provisional bool)
	// Wrote is told once it has run.
	Wrote func(key []byte)
}

// RemoteHost is the Host that a Remote is given.
type RemoteHost interface {
	Host
	// HangUp ends the client's connection, as the loss of the server's would. Any goroutine may call it.
	HangUp()
	// Configure runs CONFIG GET, SET or RESETSTAT on the proxy's own settings and counters.
	Configure(call *Call, out *resp.Writer) error
}
