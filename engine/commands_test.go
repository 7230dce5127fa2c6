package engine

import (
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
)

func TestEachCommandIsInOneFamily(t *testing.T) {
	e := New(Options{})
	defer e.Close()
	seen := map[*command.Spec]bool{}
	for _, f := range e.families() {
		for spec := range f {
			if seen[spec] {
				t.Errorf("%s has two handlers", spec)
			}
			seen[spec] = true
		}
	}
}
