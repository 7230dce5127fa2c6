package store

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// Remote is the other server behind a store that relays commands. Such a store takes every command
// that it Serves, even one that the proxy has a handler for.
type Remote interface {
	// Describe returns the Spec of one request whose command the table lacks, or why it is refused.
	// Both are nil if the server has no such command. It may wait for the server.
	Describe(args [][]byte) (*command.Spec, error)
	// NameClient tells the other sidecars what a client is called; "" is for no name. It does not wait.
	NameClient(id int64, addr, name string, opened time.Time)
	// ClientsElsewhere asks the server for the named clients of the other sidecars.
	ClientsElsewhere() []RemoteClient
}

// RemoteClient is a named client of another sidecar.
type RemoteClient struct {
	// ID is above that of any client of this sidecar.
	ID         int64
	Addr, Name string
	Opened     time.Time
	DB         int
	Subscribed bool
	// Sidecar is the address from which its sidecar reaches the server.
	Sidecar string
}
