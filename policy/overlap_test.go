package policy

import (
	"bytes"
	"strings"
	"testing"
)

type digits struct{}

func (digits) Accepts(text []byte) bool              { return len(bytes.Trim(text, "0123456789")) == 0 }
func (d digits) WouldAcceptIfWider(text []byte) bool { return d.Accepts(text) }
func (digits) Outline() Outline                      { return Outline{Shape: "^%d*$", Certain: AnyText} }
func (digits) MayContain(b byte) bool                { return b-'0' <= 9 }

// typedSet compiles some patterns, in which <n> and <m> take digits and any other placeholder any text.
func typedSet(t *testing.T, patterns string) *Set {
	t.Helper()
	var configs []Config
	for pattern := range strings.FieldsSeq(patterns) {
		configs = append(configs, Config{Key: pattern, Table: "t"})
	}
	set, err := Compile(configs)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range set.Policies() {
		p.SetSpellings(digitColumns(&p.Pattern))
	}
	return set
}

func digitColumns(p *Pattern) []Spelling {
	columns := make([]Spelling, len(p.Names()))
	for i, name := range p.Names() {
		if name == "n" || name == "m" {
			columns[i] = digits{}
		}
	}
	return columns
}

func TestLeavesOpen(t *testing.T) {
	for _, c := range []struct{ pattern, key, elsewhere string }{
		{"shop:<n>", "shop:2024", "shop:geo:* shop:*:weight *_weight shops* shop:1*x"},
		{"user:<name>", "user:a:b_weight", "users:* u:*"},
		{"a:<n>:<name>:z", "a:12:b:c:z", "a:x* a:1:*:y a:1x:*"},
		{"a:<name>:<n>", "a:b:c:12", "b:* *:x"},
		{"items::<n>:*", "items::4:page:2", "items::x*"},
		{"settings", "settings", "set*x sett*ttings"},
	} {
		p, key := typedSet(t, c.pattern).Policies()[0], []byte(c.key)
		if !p.Covers(key) {
			t.Fatalf("%s does not cover %s", c.pattern, key)
		}
		for end := range len(key) + 1 {
			for start := range end + 1 {
				if !p.LeavesOpen(key[:start], key[end:]) {
					t.Errorf("%s*%s is said not to reach %s", key[:start], key[end:], c.pattern)
				}
			}
		}
		for glob := range strings.FieldsSeq(c.elsewhere) {
			if prefix, suffix, _ := strings.Cut(glob, "*"); p.LeavesOpen([]byte(prefix), []byte(suffix)) {
				t.Errorf("%s is said to reach %s", glob, c.pattern)
			}
		}
	}
}
