package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestShape(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT COUNT(*), a * b FROM t WHERE x = <x>":                                     "",
		"SELECT t.* FROM t ORDER BY a LIMIT <n>":                                          "ordered limited star",
		"SELECT a FROM (SELECT a FROM t ORDER BY a) x":                                    "inner",
		"(SELECT a FROM t ORDER BY a)":                                                    "compound inner",
		"SELECT a FROM t UNION SELECT a FROM u ORDER BY a":                                "ordered compound",
		"SELECT (SELECT a FROM t WHERE x = <x> ORDER BY a LIMIT 1)":                       "",
		"SELECT RANK() OVER (ORDER BY a), GROUP_CONCAT(a ORDER BY a) FROM t":              "",
		"SELECT SUBSTRING(a FROM <n>) FROM t":                                             "param",
		"SELECT ts, t.ts AS at FROM t WHERE t.ts >= <ts> OR ts IS NOT NULL OR ts < NOW()": "",
		"SELECT DATE(ts) FROM t":                                                          "computed",
		"SELECT a FROM t WHERE ts > NOW() - INTERVAL 1 DAY":                               "computed",
		"SELECT ts AS at FROM t HAVING DATE(at)":                                          "computed",
		"SELECT at FROM (SELECT ts AS at FROM t) x":                                       "computed",
	} {
		q, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		computed := slices.ContainsFunc(q.Mentions, func(m Mention) bool { return m.Name == "ts" && m.Computed })
		names := strings.Fields("ordered limited compound inner param star computed")
		var got []string
		for i, has := range []bool{q.Ordered, q.Limited, q.Compound, q.InnerOrder, q.SelectsParam, q.Star, computed} {
			if has {
				got = append(got, names[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestSelects(t *testing.T) {
	for text, want := range map[string]bool{
		"SELECT t.pw, u.* FROM t, u":                       true,
		"SELECT LEFT(a, 2) pw, u.* FROM u":                 true,
		"WITH c AS (SELECT a, pw FROM t) SELECT * FROM c":  true,
		"SELECT * FROM t WHERE pw = SHA2(<x>, 256)":        false,
		"SELECT LEFT(pw, 2) start, t.* FROM t":             false,
		"SELECT * FROM t ORDER BY pw, a":                   false,
		"SELECT * FROM t WHERE a IN (SELECT pw FROM u)":    false,
		"SELECT DISTINCTROW * FROM t JOIN u USING (pw, a)": false,
	} {
		if q, err := Parse(text); err != nil || !q.Star || q.Selects("PW") != want {
			t.Errorf("%s: want a star and %t; error %v", text, want, err)
		}
	}
}

func TestVolatile(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT now, t.current_date, `current_user`, 'NOW()', db.rand(), UNIX_TIMESTAMP(at) /* UUID() */": "",
		"SELECT now /**/ (6)": "NOW()", "SELECT current_date": "CURRENT_DATE", "SELECT unix_timestamp( )": "UNIX_TIMESTAMP()",
		"SELECT NEXT VALUE FOR s": "NEXT VALUE FOR", "SELECT @@global.port": "a system variable", "BEGIN ' ; RETURN UUID(); END": "UUID()",
	} {
		if got := Volatile(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
