// Package store is the contract between the proxy and whatever holds the data behind it: the embedded
// engine or an upstream Redis. Neither side knows the other's types, nor anything of MySQL.
package store

import (
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// Store holds the keyspace.
type Store interface {
	// Open starts a client's conversation with the store.
	Open(*Client) Conn
	// Serves reports whether Conn.Do can run the command.
	Serves(*command.Spec) bool
	// Capabilities says how this store differs from the other kind. The answer never changes.
	Capabilities() Capabilities
}

// Capabilities is what a store does beyond running calls. It leaves out what it does not do.
type Capabilities struct {
	// Versions validates the replies that the proxy keeps in L1. A store without it consults L1 itself.
	Versions *cache.VersionTable
	// Settings is the store's part of CONFIG. They are read and changed only within Conn.Exclusively.
	Settings []setting.Setting
	// BusyState is for a store that runs scripts in this process, where they hold up the proxy's own
	// commands too. It holds nil except while a script overruns its time.
	BusyState *atomic.Pointer[BusyState]
	// PauseExpiry stops the removal of expired keys, for CLIENT PAUSE. They read as missing all the same.
	// It never blocks.
	PauseExpiry func(paused bool)
	// Remote is for a store that relays commands to another server.
	Remote Remote
}

// Conn is one client's WATCH, blocking, pub/sub and tracking state in a store.
// Only that client's goroutine uses it.
type Conn interface {
	// Do runs calls in order, appends their replies to out and returns how many it finished.
	// The caller passes the others again later, as stop directs.
	Do(calls []Call, out *resp.Writer) (done int, stop Stop)
	// Probe follows a Do that stopped with Missing. It sets Missing on each dependency of the calls that
	// cannot be met, and may pass over those that it or Do has looked at.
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
	// Missing means that the next call has a dependency that must be loaded first.
	Missing
	// Waiting means that the next call is under way; the store wakes the client when it can finish.
	Waiting
	// Broken means that the outcome of the calls is unknown. The output says why, and the connection must end.
	Broken
	// Relaying is a Remote's stop while replies are on their way. It wakes the client as they come, which
	// is soon, so the proxy need not read more than it can hand over.
	Relaying
)
