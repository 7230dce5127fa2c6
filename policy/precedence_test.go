package policy

import (
	"fmt"
	"testing"
)

func TestWhichPolicyTakesAKey(t *testing.T) {
	for _, c := range []struct {
		patterns string
		takers   map[string]int
	}{
		{"u:<name> u:<name>:orders *", map[string]int{"u:ann": 0, "u:a:b": 0, "u:ann:orders": 1, "u:a:b:orders": 1, "v": 2}},
		{"* u:* u:<name> u:<n> u:0", map[string]int{"v": 0, "u:ann": 2, "u:7": 3, "u:0": 4}},
		{"u:<name> u:*", map[string]int{"u:ann": 0}},
		{"u:<name> u:<name>:page:*", map[string]int{"u:ann": 0, "u:ann:page:2": 1}},
		{"u:<n> u:<name>", map[string]int{"u:7": 0, "u:ann": 1}},
		{"u:<n>:<m> u:<n>:0", map[string]int{"u:7:1": 0, "u:7:0": 1}},
		{"u:<n>:<part> u:<name>:orders", map[string]int{"u:7:orders": 0, "u:ann:orders": 1}},
		{"u:<name>:<n> u:<name>:tags:<tag> *", map[string]int{"u:ann:7": 0, "u:a:b:7": 0, "u:ann:tags:7": 1, "u:ann:x": 2}},
	} {
		set := typedSet(t, c.patterns)
		for key, want := range c.takers {
			if got := set.Match(0, []byte(key)); got != set.Policies()[want] {
				t.Errorf("of %s, %v takes %s, want %s", c.patterns, got, key, set.Policies()[want].Name())
			}
		}
	}
}

func TestPrecedenceFollowsTheTypes(t *testing.T) {
	set := typedSet(t, "u:<name> u:<n>")
	first, second := set.Policies()[0], set.Policies()[1]
	if second.SetSpellings(nil); set.Match(0, []byte("u:7")) != first {
		t.Error("a later policy took the key of one just like it")
	}
	if got := second.Lookalikes(); len(got) != 1 || got[0] != first || len(first.Lookalikes()) != 0 {
		t.Errorf("the lookalikes are %v", got)
	}
	if text, number := []Spelling{nil}, []Spelling{digits{}}; !SpelledAlike(number, number) || !SpelledAlike(text, text) || SpelledAlike(text, number) {
		t.Error("types are mistaken for each other")
	}
	if _, err := Compile([]Config{{Key: "u:<a>"}, {Key: "u:<b>"}}); fmt.Sprint(err) != `policies[1].key: "u:<b>" matches the same keys as policies[0], and the first match wins` {
		t.Errorf("equal patterns gave %v", err)
	}
}
