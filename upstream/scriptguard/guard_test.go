package scriptguard

import (
	"strings"
	"testing"
)

func TestPrependKeepsTheShebangFirst(t *testing.T) {
	for source, want := range map[string]string{
		"return 1":                        Bare.Lua + "return 1",
		"#!lua flags=no-writes\nreturn 1": "#!lua flags=no-writes\n" + Bare.Lua + "return 1",
		"#!lua":                           "",
		"#!js\nreturn 1":                  "",
	} {
		if got, err := Bare.Prepend(source); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %.40q, %v", source, got, err)
		}
	}
}

func TestRulesStayText(t *testing.T) {
	if g := New(`{"prefix":"a'\\"}`); !strings.Contains(g.Lua, `rules = '{"prefix":"a\'\\\\"}' end`) {
		t.Error("the rules are not quoted as one Lua string")
	}
}

func TestDigestFollowsTheGuard(t *testing.T) {
	var c Cache
	sc, other := c.Add([]byte("return 1"), false), New("{}")
	if got := sc.DigestWith(nil); got != "e0e1f9fabfc9d4800c877a703b823ac0578ff8db" { // as SCRIPT LOAD gives it
		t.Errorf("without a guard: got %s", got)
	}
	for _, g := range []*Guard{Bare, other, Bare} {
		if got, want := sc.DigestWith(g), Digest(g.Lua+"return 1"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := c.Add([]byte("#!js\n"), false).DigestWith(Bare); got != "" {
		t.Errorf("a script that cannot be guarded has the digest %s", got)
	}
}
