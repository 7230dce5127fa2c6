// Package command is the one table of the commands that Tiercel knows: their
// arity, keys, flags and documentation. Routing, L1, ACLs and package catalog's
// replies to COMMAND derive from it.
//
// It runs nothing. Other packages bind handlers by ID, and a command that
// nobody binds is unknown to clients.
package command

import "strings"

// RedisVersion is the Redis whose commands and replies Tiercel has.
const RedisVersion = "7.4.0"

// ID numbers the commands and subcommands densely, so that it can index an
// array. It differs between builds and must never be stored or sent.
type ID uint16

// MaxID is above every ID.
const MaxID = 512

// ForeignID is shared by all the commands that only an upstream knows.
const ForeignID ID = MaxID - 1

// Spec describes a command or a subcommand. It is never changed once declared.
type Spec struct {
	ID    ID
	Flags Flags
	// Arity counts the arguments, the name included; -n means n or more.
	Arity int
	// FirstKey is the index of the first key if that is fixed, and otherwise 0.
	FirstKey int
	Keys     []KeySpec
	finder   finder

	// Name is in lower case: "get", or "client|list" for a subcommand.
	Name        string
	Parent      *Spec
	Subcommands []*Spec

	Group Group
	// Categories are declared only where they are not the group's. Those that
	// follow from the flags are added either way.
	Categories Categories
	Tips       Tips
	// Since is the Redis version that brought the command; empty for our own.
	Since string
	// Syntax spells the arguments after the name: a TOKEN, a value, [optional],
	// (grouped), one|other and repeated... parts.
	Syntax  string
	Summary string
}

var all []*Spec

// All returns every command and subcommand, indexed by ID. Callers must not change it.
func All() []*Spec { return all }

// Is reports whether the command has any of the flags.
func (s *Spec) Is(flags Flags) bool { return s.Flags&flags != 0 }

// Accepts reports whether a request of argc words, the name included, has the right arity.
func (s *Spec) Accepts(argc int) bool {
	return argc == s.Arity || (s.Arity < 0 && argc >= -s.Arity)
}

// Word returns the last word of the name: "list" for "client|list".
func (s *Spec) Word() string {
	if s.Parent == nil {
		return s.Name
	}
	return s.Name[len(s.Parent.Name)+1:]
}

// String returns the name as users type it: "CLIENT LIST".
func (s *Spec) String() string {
	return strings.ToUpper(strings.ReplaceAll(s.Name, "|", " "))
}

// declare adds a command to the table.
func (g Group) declare(s Spec) *Spec {
	s.Group = g
	spec := register(&s)
	index(spec)
	return spec
}

// declare adds a subcommand to the table.
func (s *Spec) declare(sub Spec) *Spec {
	sub.Name = s.Name + "|" + sub.Name
	sub.Parent, sub.Group = s, s.Group
	sub.Flags |= s.Flags & Barrier
	s.Subcommands = append(s.Subcommands, &sub)
	return register(&sub)
}

// declareHelp adds the subcommand HELP. With 0 it has its group's categories.
func (s *Spec) declareHelp(since string, categories Categories) *Spec {
	return s.declare(Spec{Name: "help", Arity: 2, Flags: Loading | Stale, Categories: categories, Since: since, Summary: "Show this text"})
}

// register numbers s and fills in all that follows from its declaration.
func register(s *Spec) *Spec {
	if len(all) == int(ForeignID) {
		panic("command: the table has outgrown MaxID")
	}
	s.ID = ID(len(all))
	all = append(all, s)

	if s.Is(Blocking) {
		s.Flags |= Barrier
	}
	if s.Is(Fast) && !s.Is(Barrier) {
		s.Flags |= Quick
	}
	for _, k := range s.Keys {
		if !k.Fixed() {
			s.Flags |= MovableKeys
		} else if s.FirstKey == 0 && k.Access&notKey == 0 {
			s.FirstKey = k.Index
		}
	}
	s.Categories = categoriesOf(s)
	return s
}
