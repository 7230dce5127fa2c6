package proxy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/catalog"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A CommandTable says which commands exist on a server, and which of them it answers itself.
type CommandTable struct {
	handlers [command.MaxID]Handler
	disabled []*command.Spec
	remote   store.Remote

	// publish sets the rest.
	known, local [command.MaxID]bool
	Catalog      *catalog.Catalog
}

// publish settles which commands exist, and lets COMMAND and the HELP subcommands describe them.
func (t *CommandTable) publish(backend store.Store) {
	served := []*command.Spec{command.Multi}
	for _, spec := range command.All() {
		if t.handlers[spec.ID] != nil || backend.Serves(spec) {
			served = append(served, spec)
		}
	}
	t.Catalog = catalog.New(slices.DeleteFunc(served, t.isDisabled))
	for _, spec := range catalog.Introspection() {
		t.handlers[spec.ID] = func(c *Conn, args [][]byte) error { return t.Catalog.Reply(c.Out, spec, args) }
	}
	for _, spec := range command.All() {
		t.known[spec.ID] = t.Catalog.Serves(spec) && !t.isDisabled(spec)
		t.local[spec.ID] = t.handlers[spec.ID] != nil && (t.remote == nil || !backend.Serves(spec))
	}
}

// Knows reports whether a command exists.
func (t *CommandTable) Knows(spec *command.Spec) bool { return t.known[spec.ID] }

// isLocal reports whether a handler runs a call.
func (t *CommandTable) isLocal(call *store.Call) bool {
	return call.Reply == nil && t.local[call.Spec.ID]
}

// isDisabled goes by name, since a remote store describes commands that the table lacks.
func (t *CommandTable) isDisabled(spec *command.Spec) bool {
	parent, _, _ := strings.Cut(spec.Name, "|")
	return slices.ContainsFunc(t.disabled, func(disabled *command.Spec) bool { return disabled.Name == spec.Name || disabled.Name == parent })
}

// lookUp finds a request's command and checks its arity. The command is returned with the error too, if it is known.
// Only for an authenticated client may a remote store be asked.
func (t *CommandTable) lookUp(args [][]byte, authenticated bool) (spec *command.Spec, err error) {
	spec = command.Lookup(args[0])
	if spec == nil || !t.known[spec.ID] || len(spec.Subcommands) > 0 {
		spec, err = t.Find(args)
		if err != nil && authenticated {
			spec, err = t.findForeign(args, err)
		}
		if err != nil {
			return nil, err
		}
	}
	if !spec.Accepts(len(args)) {
		return spec, resp.WrongArity(spec.Name)
	}
	return spec, nil
}

// isFoundByName reports whether lookUp read no more of a request than its name and its number of arguments.
func isFoundByName(spec *command.Spec) bool {
	return spec.Parent == nil && spec.ID != command.ForeignID
}

// Find returns the command or subcommand that a request names.
func (t *CommandTable) Find(args [][]byte) (*command.Spec, error) {
	spec := command.Lookup(args[0])
	if spec == nil || !t.known[spec.ID] {
		return nil, unknownCommand(args)
	}
	if len(spec.Subcommands) == 0 || len(args) == 1 {
		return spec, nil
	}
	sub := spec.Subcommand(args[1])
	if sub == nil || !t.known[sub.ID] {
		return nil, resp.Errorf("ERR unknown subcommand '%s'. Try %s HELP.", resp.Clip(args[1], resp.QuotedBytes), spec)
	}
	return sub, nil
}

// findForeign asks a remote store about a command that the table lacks. If there is none such, the error is unknown.
func (t *CommandTable) findForeign(args [][]byte, unknown error) (*command.Spec, error) {
	if t.remote == nil || t.disablesRequest(args) {
		return nil, unknown
	}
	if listed := command.Lookup(args[0]); listed != nil && (!t.known[listed.ID] || len(args) < 2 || listed.Subcommand(args[1]) != nil) {
		return nil, unknown // it is not served
	}
	spec, err := t.remote.Describe(args)
	// The server may have renamed a command that is disabled.
	if spec == nil && err == nil || spec != nil && t.isDisabled(spec) {
		return nil, unknown
	}
	return spec, err
}

func (t *CommandTable) disablesRequest(args [][]byte) bool {
	return slices.ContainsFunc(t.disabled, func(disabled *command.Spec) bool {
		first, second, nested := strings.Cut(disabled.Name, "|")
		return strings.EqualFold(unsafex.String(args[0]), first) && (!nested || len(args) > 1 && strings.EqualFold(unsafex.String(args[1]), second))
	})
}

func unknownCommand(args [][]byte) error {
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= resp.QuotedBytes {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", resp.Clip(arg, resp.QuotedBytes-len(quoted)))
	}
	if len(args) == 1 {
		return resp.Errorf("ERR unknown command '%s'", resp.Clip(args[0], resp.QuotedBytes))
	}
	return resp.Errorf("ERR unknown command '%s', with args beginning with: %s", resp.Clip(args[0], resp.QuotedBytes), quoted)
}
