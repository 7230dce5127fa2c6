// Package propagate turns changes to the keyspace into one ordered stream of effects: commands that make
// the same changes when they run again, each with its database and time. The log consumes it, as a
// replica's feed could. It knows no disk and no encoding, and costs nothing while it has no consumer.
//
//   - A command that changed something is its own effect. One that depends on more than the data and
//     the time has a cmd.Command.Rewrite.
//   - Expiry and eviction are deletions.
//   - Copies of rows are not propagated, so a command that met one could not run again. Its effect is
//     the state of each key that it changed, and so is that of any change made outside a command.
//
// All that happens under one hold of the keyspace's lock is one batch, so a transaction or script is never split.
package propagate

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// A Consumer takes the effects in order. It is called under the keyspace's lock, and may not change the keyspace.
type Consumer interface {
	// Admit may refuse a command, transaction or script before it writes anything. The size is that of
	// its arguments, and its effects can be larger.
	Admit(bytes int, onlyDeletes bool) error
	// Append takes an effect, whose time is in Unix milliseconds. The arguments are valid only during the call.
	Append(db int, now int64, args [][]byte)
	// EndBatch comes each time the lock is given up, with or without effects.
	EndBatch()
}

// A Stream is the effects of one keyspace. All its methods need the keyspace's lock.
type Stream struct {
	ks        *keyspace.Keyspace
	consumers []Consumer
	served    *cmd.Table
	commands  cmd.Table

	// refusal is why the outermost command under way may not write.
	refusal   error
	readCheck ReadCheck
	running   [][]byte // the arguments of the write under way, or nil
	hasWrite  bool

	// touches are the keys that may have changed and have no effect yet, with their names end to end.
	touches []touch
	names   []byte
	dirty   bool // one of them has changed
	// longKeys has the key of each long touch that has changed, by its place in touches.
	longKeys map[int][]byte

	args [][]byte // scratch, since arguments that go through an interface cannot lie on the stack
}

// New returns a stream without consumers.
func New(ks *keyspace.Keyspace, served *cmd.Table) *Stream {
	return &Stream{ks: ks, served: served, commands: *served}
}

// Commands is the table that calls must run through. It has the served handlers, which are wrapped only while there is a consumer.
func (s *Stream) Commands() *cmd.Table { return &s.commands }

// Attach has a consumer take all effects from now on. It must come between batches.
func (s *Stream) Attach(c Consumer) {
	s.consumers = append(s.consumers, c)
	s.ks.ObserveChanges()
	s.ks.Hooks.Log = s
	s.wrapCommands()
}

// Detach undoes Attach. It must come between batches.
func (s *Stream) Detach(c Consumer) {
	s.consumers = slices.DeleteFunc(s.consumers, func(other Consumer) bool { return other == c })
	if len(s.consumers) == 0 {
		s.ks.Hooks.Log, s.readCheck, s.commands = nil, nil, *s.served
	}
}

// HasWrite reports whether a client has run a write in this batch. Otherwise its effects are only
// expiry, eviction and the like, which nobody has been told are kept.
func (s *Stream) HasWrite() bool { return s.hasWrite }

// EndBatch must run as the lock is given up.
func (s *Stream) EndBatch() {
	if len(s.consumers) > 0 {
		s.endBatch()
	}
}

func (s *Stream) endBatch() {
	s.running = nil // it may have ended in a panic
	if len(s.touches) > 0 {
		s.emitStates()
	}
	for _, c := range s.consumers {
		c.EndBatch()
	}
	s.hasWrite = false
}

func (s *Stream) emit(db int, now int64, args [][]byte) {
	for _, c := range s.consumers {
		c.Append(db, now, args)
	}
}

// scratch starts a command for emitScratch.
func (s *Stream) scratch(args ...[]byte) [][]byte { return append(s.args[:0], args...) }

func (s *Stream) emitScratch(db int, now int64, args [][]byte) {
	const keptArgs = 1024
	s.emit(db, now, args)
	clear(args)
	if cap(args) <= keptArgs {
		s.args = args
	}
}
