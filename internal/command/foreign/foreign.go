// Package foreign describes the commands that only an upstream knows, such as those of its modules.
package foreign

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// Amending names those that are command.Amending.
var Amending = []string{"increx"}

// New describes a command, but for its keys, from the name, arity, flags and tips that COMMAND INFO gives.
// One that does not say that it only reads is taken to write, and one that says neither to change its connection too.
func New(name string, arity int, flags, tips []string) *command.Spec {
	s := &command.Spec{ID: command.ForeignID, Name: name, Arity: arity, Group: command.GroupGeneric, Flags: command.Write}
	if slices.Contains(flags, "readonly") {
		s.Flags = command.ReadOnly
	} else if !slices.Contains(flags, "write") {
		s.Flags |= command.Barrier
	}
	if slices.Contains(flags, "blocking") {
		s.Flags |= command.Blocking | command.Barrier
	}
	if slices.Contains(Amending, name) {
		s.Flags |= command.Amending
	}
	// Nothing says how to split its arguments by slot, or how to merge replies by a rule of their own.
	s.Tips = bitsNamed[command.Tips](tips) &^ command.MultiShard
	if s.Tips&command.SpecialResponse != 0 {
		s.Tips &^= command.AllNodes | command.AllShards
	}
	return s
}

// Access is the reverse of Access.Names. It ignores other names.
func Access(names []string) command.Access { return bitsNamed[command.Access](names) }

type bitSet interface {
	~uint16
	Names() []string
}

func bitsNamed[T bitSet](names []string) (bits T) {
	for bit := T(1); bit != 0; bit <<= 1 {
		if own := bit.Names(); len(own) > 0 && slices.Contains(names, own[0]) {
			bits |= bit
		}
	}
	return bits
}
