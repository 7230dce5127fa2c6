// Package compatibility keeps the commands in docs/compatibility.md true to what a server answers.
package compatibility

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/internal/command"
)

var update = flag.Bool("update", false, "rewrite the page")

const (
	page   = "../../docs/compatibility.md"
	marker = "<!-- `make docs` writes the rest of this page. -->\n"
)

func TestPageListsEveryCommand(t *testing.T) {
	served := resptest.Dial(t, apptest.Start(t, "engine: {persistence: none}").Addr).Do("COMMAND LIST")
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, found := strings.Cut(string(text), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", page, marker)
	}
	want := commandTable(func(s *command.Spec) bool { return strings.Contains(served, strconv.Quote(s.Name)) })
	if *update {
		if err := os.WriteFile(page, []byte(prose+marker+want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Errorf("%s is out of date: run make docs", page)
	}
}

func commandTable(serves func(*command.Spec) bool) string {
	groups, missing := map[command.Group][]string{}, []string(nil)
	for _, s := range slices.SortedFunc(slices.Values(command.All()), func(a, b *command.Spec) int { return strings.Compare(a.String(), b.String()) }) {
		switch name := "`" + s.String() + "`"; {
		case s.Parent != nil && !serves(s.Parent):
		case !serves(s):
			missing = append(missing, name)
		case s.Is(command.Cacheable):
			groups[s.Group] = append(groups[s.Group], name+"†")
		case s.Subcommands == nil || s.Accepts(1):
			groups[s.Group] = append(groups[s.Group], name)
		}
	}
	table := []byte("\n| Group | Commands |\n|---|---|\n")
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		table = fmt.Appendf(table, "| %s | %s |\n", group, strings.Join(groups[group], ", "))
	}
	if missing != nil {
		table = fmt.Appendf(table, "\nThe embedded engine does not serve %s.\n", strings.Join(missing, ", "))
	}
	return string(table)
}
