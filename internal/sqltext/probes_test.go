package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

func TestUses(t *testing.T) {
	for _, c := range []struct{ query, want string }{
		{"a=<y> AND b<=<x>", "a=? AND b<=_ [1]"},
		{"a = LOWER(TRIM((<x>))) + <y>", "a = _ + ? [0]"},
		{"a = CASE WHEN b THEN <x> END", "a = _ [0]"},
		{"a = (SELECT CAST(<x> AS CHAR))", "a = _ [0]"},
		{"a = COALESCE(NULLIF(<x>, 'all'), a)", "a = _ [0] or all"},
		{"<x> NOT IN (a, 'all', f(b, c))", "_ = (a) [0]; _ = (f(b, c)) [0] or all"},
		{"<x> >= ALL (SELECT a FROM u ORDER BY a, b)", "_ = (SELECT a FROM u ORDER BY a, b) [0]"},
		{"a IN (1, <x>)", "a IN (1, _ ) [0] argument 2 of .IN"},
		{"d.f(g(1, 2), <x>)", "d.f(g(1, 2), _ ) [0] argument 2 of d.f"},
		{"a = CONCAT(<x>, '-01')", "a = CONCAT(_ , '-01') [0] argument 1 of .CONCAT"},
		{"CASE <x> WHEN 1 THEN a END", "CASE _ WHEN 1 THEN a END [0]"},
		{"CASE <x> WHEN 1 THEN a WHEN 'all' THEN b END", ""},
		{"a = CONV(<x>, 16, 10)", ""},
		{"EXISTS (SELECT COALESCE(a, <x>), b FROM u)", ""},
		{"a > NOW() - INTERVAL <x> DAY", "a > NOW() - INTERVAL _ + 0 DAY [0]"},
		{"a > NOW() - INTERVAL <x> DAY_HOUR", ""},
		{"a LIKE <x>", ""},
	} {
		const start = "SELECT 1 FROM t WHERE "
		q, err := Parse(start + c.query)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for i, u := range q.Uses() {
			if q.Params[i] != "x" {
				continue
			}
			var probes []string
			for _, p := range u.Probes {
				text := fmt.Sprintf("%s [%d]", strings.TrimSpace(strings.TrimPrefix(p.Before, start)+"_"+p.After), p.Markers)
				if p.Argument > 0 {
					text += fmt.Sprintf(" argument %d of %s.%s", p.Argument, p.Function.Database, p.Function.Name)
				}
				probes = append(probes, text)
			}
			got = strings.Join(append([]string{strings.Join(probes, "; ")}, u.Words...), " or ")
		}
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}
