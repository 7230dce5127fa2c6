package fleet

import (
	"testing"

	"github.com/tiercel-cache/tiercel/policy"
)

func TestPoliciesAreContestedOnlyBetweenFiles(t *testing.T) {
	file := func(configs ...policy.Config) []*policy.Policy {
		set, err := policy.Compile(configs)
		if err != nil {
			t.Fatal(err)
		}
		return set.Policies()
	}
	byID, byName := policy.Config{Key: "u:<id>", Table: "user"}, policy.Config{Key: "u:<name>", Table: "user"}
	moved, other := policy.Config{Key: "u:<id>", Table: "member"}, policy.Config{Key: "o:<id>", Table: "orders"}
	for name, c := range map[string]struct {
		files [][]*policy.Policy
		want  int
	}{
		"one glob twice in a file": {[][]*policy.Policy{file(byID, byName)}, 0},
		"a policy is added":        {[][]*policy.Policy{file(byID, byName), file(byID, byName, other)}, 0},
		"a policy is changed":      {[][]*policy.Policy{file(byID, other), file(moved, other), file(moved)}, 2},
		"a glob is shared out":     {[][]*policy.Policy{file(byName), file(byID, byName)}, 2},
	} {
		if got := findContested(c.files); len(got) != c.want {
			t.Errorf("%s: %d are contested, want %d", name, len(got), c.want)
		}
	}
}
