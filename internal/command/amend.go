package command

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// amending lists the commands that take a missing key for zero or for empty text, and build on that.
var amending = []*Spec{Incr, IncrBy, IncrByFloat, Decr, DecrBy, HIncrBy, HIncrByFloat, ZIncrBy, Append, SetRange, SetBit}

// foreignAmending lists those that only an upstream knows.
var foreignAmending = []string{"increx"}

// AmendingNames lists the commands that amend whatever their arguments, which ZADD and BITFIELD do not.
func AmendingNames() []string {
	names := slices.Clone(foreignAmending)
	for _, spec := range amending {
		names = append(names, spec.Name)
	}
	return names
}

// Amends reports whether a call increments, appends to or patches its key's value, and would start from nothing without one.
func (s *Spec) Amends(args [][]byte) bool {
	switch {
	case s == ZAdd:
		// The options end at the first score, and a member may be named like one.
		for _, arg := range args[2:] {
			if !slices.ContainsFunc([]string{"nx", "xx", "gt", "lt", "ch"}, func(option string) bool { return resp.Is(arg, option) }) {
				return resp.Is(arg, "incr")
			}
		}
		return false
	case s == BitField:
		return slices.ContainsFunc(args[2:], func(arg []byte) bool { return resp.Is(arg, "set") || resp.Is(arg, "incrby") })
	case s.ID == ForeignID:
		return slices.Contains(foreignAmending, s.Name)
	}
	return slices.Contains(amending, s)
}
