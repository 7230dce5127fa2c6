// Package cmd says how a command registers with the engine, and holds the parsing and the replies that
// several families share. Each family is a package below it, and imports neither the engine nor another family.
package cmd

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// A Handler runs one command whose arity is right. It either writes one reply to tx.Out, or returns
// an error, which replaces whatever it wrote. It checks all that can fail before it changes anything.
type Handler func(tx *keyspace.Tx, args [][]byte) error

// A Command is what the engine needs to serve a command. Its name, arity, flags and keys are in its command.Spec.
type Command struct {
	Run Handler
	// Estimate is for a command that can need much more memory than its arguments take.
	Estimate Estimator
	// Rewrite is for a write that depends on more than the data and the time. Once the call has run, it appends
	// to dst a command that always has the same effect, to be logged in its place. It returns nil if the call will do.
	Rewrite func(tx *keyspace.Tx, dst [][]byte) [][]byte
	// OOM is AllowOOM or RunsOthers where those apply. NewTable derives the other classes.
	OOM OOMClass
	// Preview is for a command whose reply holds stored data. Given an output that has overflowed, it writes
	// that reply and changes nothing. Run must likewise change nothing before ReserveReply has succeeded, so
	// it can often serve as both. NewTable sets it for reads.
	Preview Handler
}

// An OOMClass is how a command is treated when memory is short.
type OOMClass uint8

// The classes.
const (
	NoOOMCheck OOMClass = iota
	// DenyOOM is Redis's deny-oom, for a command that needs no more memory than its arguments.
	DenyOOM
	// Estimated commands have an Estimator.
	Estimated
	// AllowOOM commands can add to the data though Redis never refuses them. They may use the reserve.
	AllowOOM
	// RunsOthers is for EXEC and scripts, whose commands are checked one by one.
	RunsOthers
)

// A Family is the commands of one data type or feature.
type Family map[*command.Spec]Command

// A Table finds a command by its ID. Run is nil for one that the engine does not serve.
type Table [command.MaxID]Command

// NewTable gathers families, which must have no command in common.
func NewTable(families ...Family) *Table {
	table := new(Table)
	for _, family := range families {
		for spec, c := range family {
			table[spec.ID] = c
		}
	}
	for _, spec := range command.All() {
		c, isScript := &table[spec.ID], spec.Group == command.GroupScripting
		switch {
		case c.Estimate != nil:
			c.OOM = Estimated
		case isScript && spec.Is(command.MayReplicate) && !spec.Is(command.Write):
			c.OOM = RunsOthers
		case spec.Is(command.DenyOOM):
			c.OOM = DenyOOM
		}
		if spec.Is(command.ReadOnly) && !isScript && spec != command.PFCount { // which keeps its result in the value
			c.Preview = c.Run
		}
	}
	return table
}

// UnlessStoring makes a Preview of a command that only reads unless it is given a second key to store in.
func UnlessStoring(run Handler) Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		var scratch [2]command.Key
		if len(tx.Call.Spec.AppendKeys(scratch[:0], args)) != 1 {
			return nil
		}
		return run(tx, args)
	}
}
