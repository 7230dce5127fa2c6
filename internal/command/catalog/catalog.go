// Package catalog answers COMMAND and every HELP from the command table.
package catalog

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	errNoCommand    resp.Error = "ERR Invalid command specified"
	errNoKeys       resp.Error = "ERR The command has no key arguments"
	errBadArity     resp.Error = "ERR Invalid number of arguments specified for command"
	errBadArguments resp.Error = "ERR Invalid arguments specified for command"
)

// Catalog answers COMMAND and HELP for the commands that a server has bound.
// It is safe for concurrent use.
type Catalog struct {
	served   [command.MaxID]bool
	commands []*command.Spec // the top-level ones, by name
}

// Introspection lists what a Catalog can answer: COMMAND, its subcommands and
// the HELP of every container.
func Introspection() []*command.Spec {
	var specs []*command.Spec
	for _, s := range command.All() {
		if s == command.Command || s.Parent == command.Command || isHelp(s) {
			specs = append(specs, s)
		}
	}
	return specs
}

func isHelp(s *command.Spec) bool { return s.Parent != nil && s.Word() == "help" }

// New describes the given commands and subcommands, and COMMAND itself.
// A container and its HELP count as served exactly when it, or another of its
// subcommands, is given.
func New(served []*command.Spec) *Catalog {
	c := new(Catalog)
	for _, s := range slices.Concat(served, command.Command.Subcommands) {
		if isHelp(s) {
			continue
		}
		c.served[s.ID] = true
		if s.Parent != nil {
			c.served[s.Parent.ID] = true
		}
	}
	for _, s := range command.All() {
		if isHelp(s) {
			c.served[s.ID] = c.Serves(s.Parent)
		} else if s.Parent == nil && c.Serves(s) {
			c.commands = append(c.commands, s)
		}
	}
	slices.SortFunc(c.commands, func(a, b *command.Spec) int { return strings.Compare(a.Name, b.Name) })
	return c
}

// Serves reports whether s, which may be nil, is in the catalog.
func (c *Catalog) Serves(s *command.Spec) bool { return s != nil && c.served[s.ID] }

// Find is command.Named for the commands that are served.
func (c *Catalog) Find(name []byte) *command.Spec {
	s := command.Named(string(name))
	if !c.Serves(s) {
		return nil
	}
	return s
}

// Reply answers a request for s, which is one of Introspection and accepts
// len(args). It writes nothing when it returns an error.
func (c *Catalog) Reply(w *resp.Writer, s *command.Spec, args [][]byte) error {
	switch s {
	case command.Command:
		c.writeInfos(w, c.commands)
	case command.CommandCount:
		w.Int(len(c.commands))
	case command.CommandInfo:
		c.writeInfos(w, c.named(args[2:]))
	case command.CommandDocs:
		c.writeDocs(w, slices.DeleteFunc(c.named(args[2:]), func(s *command.Spec) bool { return s == nil }))
	case command.CommandList:
		return c.list(w, args[2:])
	case command.CommandGetKeys, command.CommandGetKeysAndFlags:
		return c.getKeys(w, args[2:], s == command.CommandGetKeysAndFlags)
	default:
		c.writeHelp(w, s.Parent)
	}
	return nil
}

// named finds each name, giving nil for an unknown one; no names mean every command.
func (c *Catalog) named(names [][]byte) []*command.Spec {
	if len(names) == 0 {
		return slices.Clone(c.commands)
	}
	specs := make([]*command.Spec, len(names))
	for i, name := range names {
		specs[i] = c.Find(name)
	}
	return specs
}

func (c *Catalog) subcommands(s *command.Spec) []*command.Spec {
	return slices.DeleteFunc(slices.Clone(s.Subcommands), func(sub *command.Spec) bool { return !c.Serves(sub) })
}

func (c *Catalog) list(w *resp.Writer, args [][]byte) error {
	matches := func(*command.Spec) bool { return true }
	switch {
	case len(args) == 0:
	case len(args) != 3 || !resp.Is(args[0], "filterby"):
		return resp.ErrSyntax
	case resp.Is(args[1], "module"):
		matches = func(*command.Spec) bool { return false }
	case resp.Is(args[1], "aclcat"):
		category := command.LookupCategory(args[2])
		matches = func(s *command.Spec) bool { return s.Categories&category != 0 }
	case resp.Is(args[1], "pattern"):
		pattern := bytes.ToLower(args[2])
		matches = func(s *command.Spec) bool { return glob.Match(pattern, []byte(s.Name)) }
	default:
		return resp.ErrSyntax
	}
	start, n := w.Len(), 0
	for _, s := range command.All() {
		if c.Serves(s) && matches(s) {
			w.Text(s.Name)
			n++
		}
	}
	w.Wrap(start, resp.Array, n)
	return nil
}

func (c *Catalog) getKeys(w *resp.Writer, request [][]byte, withAccess bool) error {
	s := command.Lookup(request[0])
	if s != nil && s.Subcommands != nil && len(request) > 1 {
		s = s.Subcommand(request[1])
	}
	switch {
	case !c.Serves(s):
		return errNoCommand
	case s.FirstKey == 0 && !s.Is(command.MovableKeys):
		return errNoKeys
	case !s.Accepts(len(request)):
		return errBadArity
	}
	found := s.AppendKeys(nil, request)
	if len(found) == 0 && !s.Is(command.NoMandatoryKeys) {
		return errBadArguments
	}
	w.Array(len(found))
	for _, key := range found {
		if withAccess {
			w.Array(2)
		}
		w.Bulk(request[key.Index])
		if withAccess {
			writeWords(w, "", key.Access.Names())
		}
	}
	return nil
}

func (c *Catalog) writeHelp(w *resp.Writer, container *command.Spec) {
	subs := c.subcommands(container)
	w.Array(1 + 2*len(subs))
	w.Status(container.String() + " <subcommand> [<arg> ...]. Subcommands are:")
	for _, sub := range subs {
		w.Status(strings.TrimSpace(strings.ToUpper(sub.Word()) + " " + sub.Syntax))
		w.Status("    " + sub.Summary + ".")
	}
}

// writeWords appends a set of simple strings.
func writeWords(w *resp.Writer, prefix string, words []string) {
	w.Set(len(words))
	for _, word := range words {
		w.Status(prefix + word)
	}
}
