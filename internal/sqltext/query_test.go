package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var tablesOf = map[string]string{
	"SELECT * FROM a, db.b x, `c``d` AS y WHERE id = <id>":                          "a db.b c`d",
	"SELECT (SELECT 1 FROM a), n FROM b JOIN c ON b.x = c.x, d":                     "a b c d",
	"SELECT 1 FROM (a, b) LEFT JOIN (c STRAIGHT_JOIN d) USING (x, y), e":            "a b c d e",
	"SELECT 1 FROM a USE INDEX FOR ORDER BY (i), b":                                 "a b",
	"SELECT 1 FROM (SELECT x, y FROM a GROUP BY x, y) q, b ORDER BY x, y":           "a b",
	"WITH w AS (SELECT 1 FROM a) SELECT 1 FROM w WHERE x IN (TABLE b)":              "a w b",
	"(SELECT x FROM a) UNION SELECT x FROM b":                                       "a b",
	"SELECT EXTRACT(YEAR FROM day), 'FROM x', a.from FROM /* y */ a -- JOIN z\n, b": "a b",
	"SELECT 1 FROM { OJ a LEFT JOIN b ON TRUE }":                                    "OJ a b",
	"SELECT 1 FROM a JOIN b ON a.limit = @@where, c":                                "a b c",
	"SELECT 1e1FROM a":            "a",
	"SELECT 1.FROM a":             "a",
	"SELECT .5 * t1.2x FROM a t1": "a",
}

func spell(names []Name) string {
	var texts []string
	for _, n := range names {
		texts = append(texts, strings.TrimPrefix(n.Database+"."+n.Name, "."))
	}
	return strings.Join(texts, " ")
}

func TestTables(t *testing.T) {
	for text, want := range tablesOf {
		if q, err := Parse(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := spell(q.Tables); got != want {
			t.Errorf("%s reads %q, want %q", text, got, want)
		}
	}
}

func TestParts(t *testing.T) {
	q, err := Parse("SELECT db.f(<a>), '<b> ?' # <c>\nFROM (SELECT 1 LIMIT 1) t WHERE x <<d> ORDER BY g (x);\n")
	if err != nil {
		t.Fatal(err)
	}
	const want = "SELECT db.f($0), '<b> ?'   FROM (SELECT 1 LIMIT 1) t WHERE x <$1 ORDER BY g (x) [a d] db.f g true false"
	if got := fmt.Sprint(q.SQL(func(i int) string { return fmt.Sprint("$", i) }), " ", q.Params, " ", spell(q.Functions), " ", q.Ordered, q.Limited); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"": "want a SELECT", "DELETE FROM a": "want a SELECT", "SELECT 1; SELECT 2": "one statement", "SELECT ?": "<name>",
		"SELECT 1 FROM .a": "right after a name", "SELECT 'a": "never closed", "SELECT /* a": "never closed",
		"SELECT\u00a0a FROM b": "no-break", "SELECT a FROM\u3000b": "special space",
		"SELECT @r := @r + 1": "user variable", "SELECT @`a b`": "user variable",
		"SELECT 1 /*!FROM a*/": "write the SQL out", "SELECT (1": "has no )", "SELECT 1) q, (SELECT 2": "has no (",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

// FuzzParse checks that the text that is sent reads what the text that was checked does.
func FuzzParse(f *testing.F) {
	for text := range tablesOf {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		volatile := Volatile(text)
		q, err := Parse(text)
		if err != nil {
			return
		}
		if q.Volatile != volatile {
			t.Errorf("%q is volatile by %q as a query, and by %q as text", text, q.Volatile, volatile)
		}
		sent := q.SQL(func(i int) string { return "<" + q.Params[i] + ">" })
		again, err := Parse(sent)
		if err != nil || !slices.Equal(again.Tables, q.Tables) || !slices.Equal(again.Functions, q.Functions) || !slices.Equal(again.Params, q.Params) {
			t.Errorf("%q is sent as %q, which gives %+v, %v", text, sent, again, err)
		}
	})
}
