package policy

import "testing"

func TestAPolicyWithoutTypesLeavesNarrowerOnesTheirKeys(t *testing.T) {
	set, err := Compile([]Config{{Key: "item:<id>", Table: "gone"}, {Key: "item:<id>:reviews", Table: "review"}, {Key: "*"}})
	if err != nil {
		t.Fatal(err)
	}
	first := set.Policies()[0]
	first.SetPartialSpellings([]Spelling{nil})
	if set.Match(0, []byte("item:1")) != first || set.Match(0, []byte("item:1:reviews")) != set.Policies()[1] {
		t.Error("a key went to the wrong policy")
	}
	if first.SetSpellings([]Spelling{nil}); set.Match(0, []byte("item:1:reviews")) != first {
		t.Error("a policy that fits still yields")
	}
}
