package store

import "testing"

func TestParseDatabase(t *testing.T) {
	for arg, want := range map[string]int{"0": 0, "15": 15} {
		if db, ok := ParseDatabase([]byte(arg)); !ok || db != want {
			t.Errorf("%q gives %d, %v", arg, db, ok)
		}
	}
	for _, arg := range []string{"", "16", "-1", "01", "one"} {
		if _, ok := ParseDatabase([]byte(arg)); ok {
			t.Errorf("%q is taken for a database", arg)
		}
	}
}
