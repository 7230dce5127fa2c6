// Package store is the contract between the proxy and whatever holds the data behind it: the embedded
// engine or an upstream Redis. Neither side knows the other's types, nor anything of MySQL.
package store

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// Store holds the keyspace.
type Store interface {
	cache.RowCache
	// Open starts a client's conversation with the store.
	Open(*Client) Conn
	// Serves reports whether Conn.Do can run the command.
	Serves(*command.Spec) bool
	// Versions tells whether a stamped reply is still the right answer.
	Versions() *cache.Versions
	// Settings is the store's part of CONFIG. They are read and changed only within Conn.Exclusively.
	Settings() []setting.Setting
}

// Conn is one client's WATCH, blocking, pub/sub and tracking state in a store.
// Only that client's goroutine uses it.
type Conn interface {
	// Do runs calls in order, appends their replies to out and returns how many it finished.
	// The caller passes the others again later, as stop directs.
	Do(calls []Call, out *resp.Writer) (done int, stop Stop)
	// Probe sets Missing on each need of the calls that cannot be met now.
	Probe(calls []Call)
	// Stats describes the store. Host.Run may call it in the middle of Do.
	Stats() Stats
	// ResetStats zeroes the counters among them. Host.Run may call it.
	ResetStats()
	// Exclusively runs work, which may not call the store, between commands. Host.Run may call it.
	Exclusively(work func())
	// Reset returns to the state of a new connection. Host.Run may not call it.
	Reset()
	Close()
}

// Stop says why Conn.Do returned.
type Stop uint8

const (
	// Proceed means that any remaining calls can run as soon as the output is sent.
	Proceed Stop = iota
	// Missing means that the next call has a need that must be loaded first.
	Missing
	// Waiting means that the next call is under way; the store wakes the client when it can finish.
	Waiting
	// Broken means that the outcome of the calls is unknown. The output says why, and the connection must end.
	Broken
	// Relaying is a Remote's stop while replies are on their way. It wakes the client as they come, which
	// is soon, so the proxy need not read more than it can hand over.
	Relaying
)

// Call is one command on its way through the tiers. Its arguments point into the connection's
// buffer, so whoever keeps one past the call's end copies it.
type Call struct {
	Spec *command.Spec // nil only if Reply is set
	Args [][]byte
	// Reply, when set, is the encoded answer: the call only keeps its place in the order.
	Reply []byte
	// Queued holds the commands of an EXEC.
	Queued []Call
	// Abort makes an EXEC run nothing, forget its watched keys and answer with this error.
	// Set on a blocked call, it ends the wait with this error, unless the call has its answer by then.
	Abort error
	// Dependencies lists the keys that must be loaded before the call runs, for an EXEC those of all its commands.
	Dependencies []cache.KeyDependency
	// Indirect, if set, judges each key that the call finds only as it runs, as SORT does.
	Indirect cache.KeyResolver
	// Barrier keeps later requests from being looked at, and their keys from being loaded, until
	// this call has finished.
	Barrier bool
	// WantStamp asks the store to stamp the reply, if L1 may keep it.
	WantStamp bool
	// Cached is a reply that L1 holds under Stamp. If that is still current when the call's turn
	// comes, the store makes it the Reply.
	Cached []byte
	Stamp  cache.Stamp

	// The store sets the rest.

	Start, End int // where the reply lies in the output
	Took       time.Duration
	// Refused marks a script's command that did not run, and PassedOn a script whose error is that of
	// one of its commands, so that each is counted as Redis does.
	Refused, PassedOn bool
}

// Expirer is a Store that removes expired keys in this process, which CLIENT PAUSE must be able to stop.
type Expirer interface {
	// PauseExpiry never blocks. Expired keys read as missing all the same.
	PauseExpiry(paused bool)
}
