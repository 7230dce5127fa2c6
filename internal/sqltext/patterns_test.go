package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func inKey(name string) bool { return name == "id" || name == "t" }

var filledQueries = map[string]string{
	"SELECT * FROM s_<id % 4> WHERE id = <id>":                      "SELECT * FROM `[s_<id % 4>]` WHERE id = <id>",
	"SELECT 1 FROM <t>.a, d.b<id/2> x JOIN (`t-<t>`.`c``d`) ON <t>": "SELECT 1 FROM `<t>`.`[a]`, `d`.`[b<id/2>]` x JOIN (`t-<t>`.`[c``d]`) ON <t>",
	"SELECT (SELECT 1 FROM order<t>) FROM a LIMIT<id>, <t>":         "SELECT (SELECT 1 FROM `[order<t>]`) FROM a LIMIT<id>, <t>",
	"SELECT 'FROM s<t>' AS `x<t>` FROM a /* JOIN s<t> */, `b<c>`":   "",
	"SELECT a<id>b, EXTRACT(DAY FROM x<t>) FROM a WHERE<id>=1":      "",
	"SELECT 1 FROM a FOR SYSTEM_TIME FROM <t> TO <id>":              "",
	"SELECT 1 FROM JSON_TABLE(<t>, '$' COLUMNS (a INT PATH '$')) j": "",
	"SELECT 'open FROM s<t>":                                        "",
}

func TestQueryTemplate(t *testing.T) {
	for text, want := range filledQueries {
		if want == "" {
			want = text
		}
		template, err := QueryTemplate(text, inKey)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := template.Fill(func(n Name) Name { return Name{n.Database, "[" + n.Name + "]"} }); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if _, err := QueryTemplate("SELECT s<t>.a FROM s<t>", inKey); !strings.Contains(fmt.Sprint(err), "alias") {
		t.Errorf("got %v", err)
	}
}

// FuzzQueryTemplate checks that whatever a table is called, its name adds nothing else to the query.
func FuzzQueryTemplate(f *testing.F) {
	for text := range filledQueries {
		f.Add(text, "a` WHERE <id> --")
	}
	f.Fuzz(func(t *testing.T, text, table string) {
		template, err := QueryTemplate(text, inKey)
		if err != nil || len(template.Tables) == 0 || table == "" {
			return
		}
		plain, err := Parse(template.Fill(func(Name) Name { return Name{Name: "plain"} }))
		if err != nil {
			return
		}
		q, err := Parse(template.Fill(func(Name) Name { return Name{Name: table} }))
		if err != nil || !slices.Equal(q.Params, plain.Params) || len(q.Tables) != len(plain.Tables) {
			t.Errorf("%q with %q gives %+v, %v", text, table, q, err)
		}
	})
}
