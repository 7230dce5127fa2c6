package soak

import (
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/syntax"
)

// onlyFail has the commands that are sent, but get only errors from the engine: the first line when sent alone, the second always.
var onlyFail = strings.Fields(`exec discard client|caching script|kill function|kill acl|load acl|save latency|graph
	cluster readonly readwrite config|rewrite pfdebug pfselftest script|debug`)

func missingValues(s *command.Spec, parts []syntax.Argument) (names []string) {
	for _, a := range parts {
		if a.Kind == syntax.Value && valuesOf(s, a.Name) == nil {
			names = append(names, a.Name)
		}
		names = append(names, missingValues(s, a.Parts)...)
	}
	return names
}

// A command that only ever gets a syntax error would seem to be covered and not be.
func TestEveryCommandIsGenerated(t *testing.T) {
	for name := range leftOut {
		if command.Named(name) == nil {
			t.Errorf("%s is left out, but is no command", name)
		}
	}
	r := newRun(t, start(t, 64*megabyte, false))
	w := r.newWorker(0)
	defer w.finish()
	for _, s := range generated() {
		if names := missingValues(s, arguments()[s.ID]); names != nil {
			t.Errorf("%s is not covered: valuesByName lacks %q", s, names)
			continue
		}
		clear(r.tally.errors)
		for try := 0; try < 100 && r.tally.answered[s.Name] == 0 && !slices.Contains(onlyFail, s.Name); try++ {
			if try > 0 {
				w.prepare(s.Group)
			}
			w.send(s, shape{})
		}
		if w.failure != nil {
			t.Fatal(w.failure)
		}
		if r.tally.answered[s.Name] == 0 && !slices.Contains(onlyFail, s.Name) {
			t.Errorf("%s is not covered: it gets only errors:%s", s, r.tally.commonErrors(3))
		}
	}
}

// prepare starts afresh with what the commands of a group work on.
func (w *worker) prepare(group command.Group) {
	w.do(request{"FLUSHALL"}, request{"FUNCTION", "LOAD", "REPLACE", library}, request{"SCRIPT", "LOAD", echoScript})
	if builders[group] == nil {
		group = pick(w.generator, dataGroups...)
	}
	for n := range w.IntN(keysPerGroup + 1) {
		w.build(group, w.keyOf(group, n), shape{})
	}
}
