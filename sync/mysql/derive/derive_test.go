package derive

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Each case is a query and, after =>, its rules as brief writes them.
const ruleCases = `
	SELECT * FROM o WHERE id = <k> => o id=<k>
	SELECT * FROM o WHERE (<k> = (o.cid)) AND total > 1 => o cid=<k>
	SELECT * FROM o WHERE (cid, total) = (<a>, <b>) => o cid=<a> total=<b>
	SELECT * FROM o WHERE cid <=> <k> => o cid=<k>
	SELECT * FROM o WHERE id IN (<a>, <b>) => o id=<a>; o id=<b>
	SELECT * FROM p WHERE cat = <c> AND price > <min> LIMIT 9 OFFSET <n> => p cat=<c>
	SELECT * FROM o WHERE id > <k> => o *
	SELECT * FROM o WHERE id + 0 = <k> => o *
	SELECT * FROM o WHERE NOT id = <k> => o *
	SELECT * FROM o WHERE (id = <k>) IS NOT TRUE => o *
	SELECT * FROM o WHERE id NOT IN (<k>) => o *
	SELECT * FROM o WHERE id = <k> XOR cid = <k> => o *
	SELECT * FROM c WHERE name COLLATE utf8mb4_bin = <k> => c *
	SELECT id = <k> FROM o => o *
	SELECT * FROM c WHERE id = <k> AND MATCH (name) AGAINST ('a') => c *
	SELECT * FROM o WHERE id = <k> OR cid = <k> => o id=<k>; o cid=<k>
	SELECT * FROM o WHERE id = <k> OR total = 0 => o *
	SELECT * FROM o WHERE id = <k> AND (cid = total OR total = 0) => o id=<k>

	SELECT * FROM o JOIN c ON c.id = o.cid WHERE o.cid = <k> => o cid=<k>; c id=<k>
	SELECT * FROM o, c WHERE c.id = o.cid AND o.id = <k> => o id=<k>; c id>o.cid id=<k>
	SELECT * FROM o JOIN i ON i.oid = o.id JOIN p ON p.id = i.pid WHERE cid = <k> => o cid=<k>; i oid>o.id cid=<k>; p id>i.pid oid>o.id cid=<k>
	SELECT * FROM o JOIN c ON c.id <=> o.cid WHERE o.id = <k> => o id=<k>; c id>o.cid id=<k>
	SELECT * FROM o JOIN c ON c.city <=> o.cid WHERE o.id = <k> => o id=<k>; c *
	SELECT * FROM o JOIN c ON c.id > o.cid WHERE o.id = <k> => o id=<k>; c *
	SELECT * FROM o JOIN c ON c.name = o.cid WHERE o.id = <k> => o id=<k>; c *
	SELECT * FROM c JOIN tag ON tag.code = c.name WHERE c.name = <k> => c name=<k>; tag *
	SELECT * FROM tag a JOIN tag b ON b.at = a.at WHERE a.id = <k> => tag *
	SELECT * FROM i JOIN tr USING (pid) WHERE pid = <k> => i pid=<k>; tr pid=<k>
	SELECT * FROM i NATURAL JOIN tr WHERE i.id = <k> => i id=<k>; tr pid>i.pid id=<k>
	SELECT * FROM emp e JOIN emp b ON b.id = e.boss WHERE e.id = <k> => emp id=<k>; emp id>emp.boss id=<k>
	SELECT * FROM p JOIN tr ON pid = id AND locale = <l> WHERE cat = <c> => p cat=<c>; tr locale=<l> pid>p.id cat=<c>
	SELECT * FROM tr JOIN p ON pid = id AND locale = <l> WHERE id = <k> => tr pid=<k> locale=<l>; p id=<k>
	SELECT * FROM tc JOIN tn ON tn.cid = tc.id AND tn.tenant = tc.tenant WHERE tn.tenant = <t> AND tn.id = <k> => tc tenant>tn.tenant id>tn.cid id=<k> tenant=<t>; tn id=<k> tenant=<t>
	SELECT * FROM tc, tn WHERE tc.tenant = <t> AND tn.tenant = <t> AND tn.id = <k> => tc tenant=<t>; tn id=<k> tenant=<t>

	SELECT * FROM c LEFT JOIN o ON o.cid = c.id WHERE c.id = <k> => c id=<k>; o cid=<k>
	SELECT * FROM c LEFT JOIN o ON o.cid = c.id AND o.id = <k> => c *; o id=<k>
	SELECT * FROM c LEFT JOIN o ON c.id = <k> AND o.cid = c.id => c *; o cid=<k>
	SELECT * FROM o RIGHT JOIN c ON o.cid = c.id AND o.id = <k> => c *; o id=<k>
	SELECT * FROM c LEFT JOIN o ON o.cid = c.id WHERE o.id = <k> => c id>o.cid id=<k>; o id=<k>
	SELECT * FROM c LEFT JOIN o ON o.cid = c.id WHERE o.id = <k> OR o.id IS NULL => c *; o *
	SELECT * FROM c LEFT JOIN o ON o.cid = c.id LEFT JOIN i ON i.oid = o.id WHERE c.id = <k> => c id=<k>; o cid=<k>; i oid>o.id cid=<k>
	SELECT * FROM i RIGHT JOIN tr USING (pid) WHERE pid = <k> => i pid=<k>; tr pid=<k>

	SELECT (SELECT COUNT(*) FROM o WHERE cid = c.id) FROM c WHERE id = <k> => c id=<k>; o cid=<k>
	SELECT (SELECT COUNT(*) FROM o WHERE cid = id) FROM c WHERE id = <k> => c id=<k>; o *
	SELECT COUNT(*), (SELECT MAX(total) FROM o) FROM c WHERE id = <k> => c id=<k>; o *
	SELECT * FROM c WHERE EXISTS (SELECT 1 FROM o WHERE cid = c.id AND o.id = <k>) => c id>o.cid id=<k>; o id=<k>
	SELECT * FROM c WHERE NOT EXISTS (SELECT 1 FROM o WHERE cid = c.id AND o.id = <k>) => c *; o id=<k>
	SELECT * FROM c WHERE EXISTS (SELECT COUNT(*) FROM o WHERE cid = c.id AND o.id = <k>) => c *; o id=<k>
	SELECT * FROM c WHERE EXISTS (SELECT (SELECT MAX(o.total)) FROM o WHERE cid = c.id AND o.id = <k>) => c *; o id=<k>
	SELECT * FROM c WHERE EXISTS (SELECT own_sum(total) FROM o WHERE cid = c.id AND o.id = <k>) => c *; o id=<k>
	SELECT * FROM c WHERE id = <k> AND id IN (SELECT cid FROM o) => c id=<k>; o cid=<k>
	SELECT * FROM c WHERE id = <k> AND id NOT IN (SELECT cid FROM o) => c id=<k>; o *
	SELECT * FROM c WHERE id = <k> AND id NOT IN (SELECT oid FROM i) => c id=<k>; i oid=<k>
	SELECT * FROM c WHERE id = <k> AND id NOT IN (SELECT oid FROM p LEFT JOIN i ON pid = p.id) => c id=<k>; p *; i *
	SELECT id IN (SELECT oid FROM i) FROM c WHERE id = <k> => c id=<k>; i oid=<k>
	SELECT COUNT(*), id IN (SELECT oid FROM i) FROM c WHERE id = <k> => c id=<k>; i *
	SELECT * FROM c WHERE id = <k> AND id IN (SELECT cid FROM o WHERE own(total)) => c id=<k>; o cid=<k>
	SELECT id IN (SELECT cid FROM o) FROM c WHERE id = <k> => c id=<k>; o *
	SELECT * FROM c WHERE id = <k> AND id = ALL (SELECT cid FROM o) => c id=<k>; o *
	SELECT * FROM c WHERE id = <k> AND id = (SELECT cid FROM o) => c id=<k>; o *
	SELECT * FROM c WHERE id = (SELECT cid FROM o WHERE id = <k>) => c id>o.cid id=<k>; o id=<k>
	SELECT * FROM c WHERE id = <k> AND id IN (SELECT cid FROM o ORDER BY total LIMIT 3) => c id=<k>; o *
	SELECT * FROM c, LATERAL (SELECT total FROM o WHERE cid = c.id LIMIT 1) x WHERE c.id = <k> => c id=<k>; o cid=<k>

	SELECT * FROM c JOIN o ON o.id = (SELECT MAX(id) FROM o WHERE cid = c.id) WHERE c.id = <k> => c id=<k>; o id>o.id cid=<k>; o cid=<k>
	SELECT * FROM o WHERE id IN (SELECT MIN(id) FROM o WHERE cid = <k> GROUP BY total) => o id>o.id cid=<k>; o cid=<k>
	SELECT * FROM o WHERE id = (SELECT SUM(id) FROM o WHERE cid = <k>) => o *
	SELECT * FROM (SELECT MAX(id) m FROM o) x WHERE m = <k> => o *
	SELECT * FROM (SELECT MAX(id) m FROM o GROUP BY cid) x WHERE m = <k> => o *
	SELECT * FROM c, (SELECT MAX(id) FROM o WHERE cid = <k>) x => c *; o cid=<k>
	SELECT * FROM c WHERE EXISTS (SELECT MAX(o.id) FROM o WHERE cid = c.id AND o.id = <k>) => c *; o id=<k>
	SELECT * FROM c, (SELECT MIN(cid) a, MAX(total) b FROM o) x WHERE c.id = a AND b = <k> => c *; o *

	SELECT * FROM (SELECT cid AS who FROM o) x WHERE who = <k> => o cid=<k>
	SELECT * FROM (SELECT DISTINCT cid FROM o) x WHERE cid = <k> => o cid=<k>
	SELECT * FROM (SELECT cid FROM o ORDER BY total LIMIT 3) x WHERE cid = <k> => o *
	SELECT * FROM (SELECT id FROM o WHERE cid = <k> LIMIT 3) x JOIN i ON oid = x.id => o cid=<k>; i oid>o.id cid=<k>
	SELECT * FROM (SELECT cid, SUM(total) FROM o GROUP BY 1) x WHERE cid = <k> => o cid=<k>
	SELECT * FROM (SELECT cid, total FROM o GROUP BY total) x WHERE cid = <k> => o *
	SELECT * FROM (SELECT cid AS total FROM o GROUP BY total) x WHERE total = <k> => o *
	SELECT * FROM (SELECT cid, SUM(total) FROM o) x WHERE cid = <k> => o *
	SELECT * FROM (SELECT cid, SUM(total) FROM o GROUP BY cid WITH ROLLUP) x WHERE cid = <k> => o *
	SELECT cid, SUM(total) FROM o GROUP BY cid HAVING cid = <k> => o cid=<k>
	SELECT cid, id FROM o GROUP BY cid HAVING id = <k> => o *
	SELECT * FROM (SELECT cid, RANK() OVER (PARTITION BY cid ORDER BY total) r FROM o) x WHERE cid = <k> => o cid=<k>
	SELECT * FROM (SELECT id, RANK() OVER (PARTITION BY cid ORDER BY total) r FROM o) x WHERE id = <k> => o *
	SELECT * FROM (SELECT cid, RANK() OVER w r FROM o WINDOW w AS (PARTITION BY cid)) x WHERE cid = <k> => o cid=<k>
	SELECT * FROM (SELECT cid, SUM(id) OVER (PARTITION BY cid) a, SUM(id) OVER (w) b FROM o WINDOW w AS ()) x WHERE cid = <k> => o *
	SELECT * FROM p JOIN (SELECT pid, oid, COUNT(*) OVER (PARTITION BY pid) FROM i) x ON pid = p.id JOIN o ON o.id = oid JOIN c ON c.id = cat WHERE cid = <a> AND total = <b> AND city = <a> => p id>i.pid oid>o.id cid=<a> total=<b>; i pid>p.id cat>c.id city=<a>; p cat>c.id city=<a>; i oid>o.id cid=<a> total=<b>; o cid=<a> total=<b>; c id>p.cat id>i.pid oid>o.id cid=<a> total=<b>; c city=<a>

	SELECT id FROM o WHERE cid = <k> UNION SELECT id FROM i WHERE pid = <k> ORDER BY 1 LIMIT 2 => o cid=<k>; i pid=<k>
	SELECT id FROM o WHERE cid = <k> EXCEPT SELECT oid FROM i => o cid=<k>; i *
	SELECT * FROM (SELECT cid FROM o UNION SELECT pid FROM i) x WHERE cid = <k> => o cid=<k>; i pid=<k>
	SELECT * FROM (SELECT cid FROM o UNION SELECT name FROM c) x WHERE cid = <k> => o *; c *
	SELECT * FROM (SELECT cid FROM o UNION SELECT pid FROM i LIMIT 5) x WHERE cid = <k> => o *; i *
	SELECT * FROM ((SELECT cid FROM o LIMIT 5) UNION SELECT pid FROM i) x WHERE cid = <k> => o *; i pid=<k>
	SELECT * FROM c JOIN (SELECT cid FROM o WHERE id = <k> UNION SELECT pid FROM i WHERE id = <k>) x ON cid = id => c id>o.cid id=<k>; c id>i.pid id=<k>; o id=<k>; i id=<k>
	WITH x (a) AS (SELECT cid FROM o) SELECT * FROM x WHERE a = <k> => o cid=<k>
	WITH o AS (SELECT pid AS id FROM i JOIN o ON o.id = oid) SELECT * FROM o WHERE id = <k> => i pid=<k>; o id>i.oid pid=<k>
	WITH x AS (SELECT * FROM o) SELECT * FROM x a, x b WHERE a.id = <k> => o *
	WITH RECURSIVE up AS (SELECT id, boss FROM emp WHERE id = <k> UNION SELECT e.id, e.boss FROM emp e JOIN up ON up.boss = e.id) SELECT * FROM up => emp *
	WITH RECURSIVE n AS (SELECT id FROM c UNION SELECT id + 1 FROM n WHERE id < 9) SELECT * FROM n WHERE id = <k> => c *
	SELECT n FROM sold WHERE who = <k> => c id=<k>; o cid=<k>
	SELECT n FROM sold WHERE city = <k> => c city=<k>; o cid>c.id city=<k>
	SELECT * FROM hidden JOIN o USING (id) WHERE o.id = <k> => o id=<k>`

func eachCase(text string, try func(query, want string)) {
	for line := range strings.Lines(text) {
		if query, want, ok := strings.Cut(line, " => "); ok {
			try(strings.TrimSpace(query), strings.TrimSpace(want))
		}
	}
}

func check(t *testing.T, cases string, describe func(result *Result, names []string) []string) {
	t.Helper()
	eachCase(cases, func(query, want string) {
		result, names, err := analyse(query, "")
		if err != nil {
			t.Errorf("%s: %v", query, err)
			return
		}
		if got := describe(result, names); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.SplitSeq(want, "; "))) {
			t.Errorf("%s:\n got %s\nwant %s", query, strings.Join(got, "; "), want)
		}
	})
}

func briefs(result *Result, names []string) (lines []string) {
	for i := range result.Rules {
		lines = append(lines, brief(&result.Rules[i], names))
	}
	return lines
}

func TestRules(t *testing.T) { check(t, ruleCases, briefs) }

func TestReads(t *testing.T) {
	check(t, `
		SELECT COUNT(*) FROM o => o []
		SELECT * FROM p => p [id cat price]
		SELECT o.* FROM o JOIN c ON c.id = cid => o [id cid total]; c [id]
		SELECT 1 FROM i JOIN tr USING (pid) => i [pid]; tr [pid]
		SELECT SUM(qty) FROM i GROUP BY oid HAVING MAX(pid) > 1 => i [oid pid qty]
		SELECT GROUP_CONCAT(id ORDER BY price) FROM p ORDER BY cat => p [id cat price]
		SELECT SUM(id) OVER w FROM p WINDOW w AS (PARTITION BY cat ORDER BY price) => p [id cat price]
		SELECT id AS price FROM p ORDER BY price => p [id price]
		SELECT 1 FROM c WHERE EXISTS (SELECT * FROM o WHERE cid = c.id) => c [id]; o [cid]
		SELECT 1 FROM c WHERE EXISTS (SELECT DISTINCT total FROM o LIMIT 1, 1) => c []; o [total]
		SELECT 1 FROM c WHERE EXISTS (SELECT total AS t FROM o HAVING t > 1) => c []; o [total]
		SELECT 1 FROM c WHERE EXISTS (SELECT 1 FROM o HAVING id > 1) => c [id]; o [id]
		SELECT name FROM everyone => c [name]
		SELECT id FROM (SELECT id, cat + 1 AS n, price FROM p ORDER BY 2 LIMIT 1) x => p [id cat]
		SELECT COUNT(*) FROM (SELECT cid FROM o UNION ALL SELECT pid FROM i) x => o []; i []
		SELECT COUNT(*) FROM (SELECT cid FROM o UNION SELECT pid FROM i) x => o [cid]; i [pid]
		SELECT x.a FROM (SELECT id AS a, total AS b FROM o UNION ALL SELECT * FROM (SELECT qty, oid FROM i) y) x => o [id]; i [qty]
		SELECT id FROM o PARTITION (p0) => o all`,
		func(result *Result, _ []string) (lines []string) {
			for _, r := range result.Rules {
				if lines = append(lines, fmt.Sprint(r.Table.Name.Table, " ", r.Reads)); r.Reads == nil {
					lines[len(lines)-1] = r.Table.Name.Table + " all"
				}
			}
			return lines
		})
}

func TestTypes(t *testing.T) {
	check(t, `
		SELECT 1 FROM c WHERE name = <a> AND <b> = id => a c.name; b c.id
		SELECT 1 FROM everyone WHERE name IN (<a>, 'x') => a .name
		SELECT 1 FROM c WHERE <a> IN (SELECT cid FROM o) => a o.cid
		SELECT 1 FROM o WHERE id > <a> AND total BETWEEN 1 AND <b> => a .a; b .b
		SELECT 1 FROM c WHERE id = <a> OR name = <a> => a .name
		SELECT 1 FROM c WHERE <a> = 'all' OR id = <a> => a any
		SELECT 1 FROM c WHERE name > <a> AND LOWER(name) = <b> AND name LIKE <c> => a any; b any; c any
		SELECT 1 FROM c WHERE id = <a> OR name LIKE CONCAT(<a>, '%') => a any
		SELECT 1 FROM c WHERE NOT EXISTS (SELECT 1 FROM tr WHERE locale = <a>) => a .locale
		SELECT 1 FROM c LEFT JOIN tr ON locale = <a> WHERE id = <b> => a .locale; b c.id
		SELECT 1 FROM c LEFT JOIN o ON cid = <a> WHERE name = CONCAT(<a>) => a .a
		SELECT 1 FROM c WHERE <a> IN ('all', id) => a any
		SELECT 1 FROM o WHERE <a> = -1 OR cid = <a> => a .a
		SELECT name = <a> FROM c => a any`,
		func(result *Result, names []string) (lines []string) {
			for i, t := range result.Types {
				if lines = append(lines, names[i]+" any"); t.Column != nil {
					lines[i] = names[i] + " " + t.Table.Table + "." + t.Column.Name
				}
			}
			return lines
		})
}

func TestComparisonsWithJSON(t *testing.T) {
	check(t, `
		SELECT 1 FROM c WHERE name->'$.n' = <a> AND <b> < JSON_EXTRACT(name, '$.n') AND name->'$.n' IN (1, <c>) => a true; b true; c true
		SELECT 1 FROM c WHERE name->>'$.n' = <a> AND name->>'$.n' >= <b> AND name->>'$.n' BETWEEN 1 AND <c> => a false; b true; c true
		SELECT 1 FROM c WHERE <a> MEMBER OF (name) AND CAST(<b> AS SIGNED) MEMBER OF (name) AND id MEMBER OF (<c>) => a true; b false; c false
		SELECT 1 FROM c WHERE JSON_CONTAINS(name, <a>) AND JSON_OVERLAPS(name, JSON_OBJECT(<b>, <c>)) => a false; b false; c true
		SELECT n AS m FROM (SELECT name->'$.n' n FROM c) x WHERE n = <a> HAVING m = <b> => a true; b true`,
		func(result *Result, names []string) (lines []string) {
			for i, t := range result.Types {
				lines = append(lines, fmt.Sprint(names[i], " ", t.MeetsJSON))
			}
			return lines
		})
}

// A lookup that runs after its links have gone finds nothing, so each of their tables needs a rule for the rest of the way.
func TestEachLinkOfALookupHasARule(t *testing.T) {
	eachCase(ruleCases, func(query, _ string) {
		result, _, _ := analyse(query, "")
		checkLinks(t, query, result)
	})
}

func checkLinks(t *testing.T, query string, result *Result) {
	t.Helper()
	for _, r := range result.Rules {
		for i, hop := range r.Hops {
			if !slices.ContainsFunc(result.Rules, func(link Rule) bool {
				rest := Rule{Table: hop.Table, Ties: link.Ties, Hops: r.Hops[i+1:], Found: r.Found}
				return link.reachesAsFarAs(&rest) && (link.Reads == nil || !slices.ContainsFunc(hop.On, func(l Link) bool { return !slices.Contains(link.Reads, l.To.Name) }))
			}) {
				t.Errorf("%s: no rule follows %s for the lookup of %s", query, hop.Table.Name, r.Table.Name)
			}
		}
	}
}

func TestLookup(t *testing.T) {
	result, _, _ := analyse("SELECT price FROM p JOIN i ON p.id = pid JOIN o ON o.id = oid WHERE cid = <k>", "")
	found, from, condition := result.Rules[0].Lookup()
	if got, want := fmt.Sprint(found, from, " WHERE ", condition), "[t2.`cid`]`db`.`i` t1 JOIN `db`.`o` t2 ON t2.`id` = t1.`oid` WHERE t1.`pid` = ?"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAKeysQueryLeadsToWhatItSelects(t *testing.T) {
	query, _ := sqltext.Parse("SELECT o.cid FROM i JOIN o ON o.id = i.oid WHERE i.pid = <k>")
	names := []string{"k"}
	result, err := Derive(Query{Text: query, Database: "db", Names: names, Types: shop["c"].Columns[:1], Selects: []int{0}}, shop)
	if err != nil || strings.Join(briefs(result, names), "; ") != "i oid>o.id cid=<k>; o cid=<k>" {
		t.Errorf("got %v, %v", briefs(result, names), err)
	}
}

func TestTheModeSaysHowTextIsRead(t *testing.T) {
	for _, c := range [][3]string{
		{`SELECT 1 FROM o WHERE "id" = <k>`, "", "o *"},
		{`SELECT 1 FROM o WHERE "id" = <k>`, "ANSI_QUOTES", "o id=<k>"},
		{`SELECT 1 FROM o WHERE id = <k> || cid = <k>`, "", "o id=<k>; o cid=<k>"},
		{`SELECT 1 FROM o WHERE id = <k> || cid = <k>`, "PIPES_AS_CONCAT", "o *"},
		{`SELECT 'é' FROM o WHERE total > 0 /*T! AND id = 1 */ AND cid = <k>`, "", "o cid=<k>"},
	} {
		if result, names, err := analyse(c[0], c[1]); err != nil || strings.Join(briefs(result, names), "; ") != c[2] {
			t.Errorf("%v: got %v, %v", c, briefs(result, names), err)
		}
	}
}

func TestWhatIsNotAnalysed(t *testing.T) {
	doubling := "WITH x0 AS (SELECT 1 AS id)"
	for i := range 40 {
		doubling += fmt.Sprintf(", x%d AS (SELECT a.id FROM x%d a, x%[2]d b)", i+1, i)
	}
	for query, want := range map[string]string{
		"SELECT * FROM o, JSON_TABLE('[]', '$' COLUMNS (n INT PATH '$')) j":                  "the parser stops at",
		"SELECT 0." + strings.Repeat("1", 200) + " FROM o WHERE " + strings.Repeat("9", 200): "the parser",
		"SELECT _rowid FROM o":                   "_rowid cannot be placed",
		"SELECT id FROM o, c":                    "ambiguous",
		"SELECT * FROM missing":                  "missing is not a table",
		"SELECT (SELECT O.id FROM c o) FROM o O": "two tables",
		"WITH O AS (SELECT 1) SELECT * FROM o":   "servers differ",
		"WITH RECURSIVE a AS (SELECT id FROM o), o AS (SELECT 1 AS id) SELECT * FROM a": "servers differ",
		"SELECT * FROM c JOIN (tr NATURAL JOIN i) JOIN o ON TRUE":                       "group its joins",
		"SELECT * FROM o WHERE ROWNUM() < 3":                                            "ROWNUM",
		"SELECT * FROM `loop`":                                                          "nests more than",
		strings.Repeat("SELECT (", 65) + "SELECT 1" + strings.Repeat(")", 65):           "nests more than",
		"SELECT 1 FROM o" + strings.Repeat(" UNION SELECT 1 FROM o", maxOccurrences):    "more than 128 tables",
		"SELECT '" + strings.Repeat("x", maxText) + "'":                                 "longer than",
		doubling + " SELECT * FROM x40":                                                 "columns and operators",
	} {
		if _, _, err := analyse(query, ""); !IsUnsupported(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", query, err, want)
		}
	}
	for _, query := range []string{"WITH x AS (SELECT 1) DELETE FROM o", "SELECT 1 FROM o INTO OUTFILE 'x'"} {
		if _, _, err := analyse(query, ""); !source.IsMisfit(err) {
			t.Errorf("%s: got %v, want a misfit", query, err)
		}
	}
}

// Whichever way the parser takes nested parentheses, an inner clause must count.
func TestNoClauseIsLostInParentheses(t *testing.T) {
	for _, inner := range []string{"(SELECT cid FROM o ORDER BY total LIMIT 1)", "((SELECT cid FROM o ORDER BY total LIMIT 1) UNION SELECT pid FROM i LIMIT 1)"} {
		for _, form := range []string{"(%s)", "%s ORDER BY 1", "%s LIMIT 5", "(%s ORDER BY 1) LIMIT 5", "%s UNION SELECT id FROM c", "SELECT id AS cid FROM c UNION (%s) ORDER BY 1"} {
			query := "SELECT * FROM (" + fmt.Sprintf(form, inner) + ") x WHERE cid = <k>"
			result, _, err := analyse(query, "")
			if !IsUnsupported(err) && !slices.ContainsFunc(result.Rules, func(r Rule) bool {
				return r.Table == shop["o"] && len(r.Ties) == 0 && slices.Contains(r.Reads, "total")
			}) {
				t.Errorf("%s: got %v", query, briefs(result, []string{"k"}))
			}
		}
	}
}

func TestManyBranchesDropMore(t *testing.T) {
	result, names, err := analyse("SELECT 1 FROM o WHERE id = <k>"+strings.Repeat(" OR id = <k>", maxAlternatives), "")
	if err != nil || !slices.Equal(briefs(result, names), []string{"o *"}) {
		t.Errorf("got %v, %v", briefs(result, names), err)
	}
}

func TestSpells(t *testing.T) {
	text := func(collation string) *schema.Column { return &schema.Column{Kind: schema.Text, Collation: collation} }
	typed := func(kind schema.Kind, name string) *schema.Column { return &schema.Column{Kind: kind, Type: name} }
	for _, c := range []struct {
		column, placeholder *schema.Column
		want                bool
	}{
		{text("ci"), text("ci"), true},
		{text("ci"), text("bin"), false},
		{typed(schema.Integer, "int"), typed(schema.Integer, "bigint"), true},
		{typed(schema.Decimal, "decimal(8,2)"), typed(schema.Decimal, "decimal(8,3)"), false},
		{typed(schema.Binary, "varbinary(4)"), typed(schema.Binary, "varbinary(8)"), true},
		{typed(schema.Binary, "binary(4)"), typed(schema.Binary, "varbinary(8)"), false},
		{typed(schema.Float, "float(7,2)"), typed(schema.Float, "float(7,2)"), false},
	} {
		if Spells(c.column, c.placeholder) != c.want {
			t.Errorf("%+v and %+v: want %v", c.column, c.placeholder, c.want)
		}
	}
}

func FuzzDerive(f *testing.F) {
	eachCase(ruleCases, func(query, _ string) { f.Add(query) })
	f.Fuzz(func(t *testing.T, query string) {
		result, names, err := analyse(query, "")
		if err != nil {
			return
		}
		checkLinks(t, query, result)
		for _, r := range result.Rules {
			seen := map[int]bool{}
			for _, tie := range slices.Concat(r.Found, r.Ties) {
				if seen[tie.Placeholder] || !Spells(tie.Column, result.Types[tie.Placeholder].Column) {
					t.Errorf("%s: %s gives a placeholder twice, or in another type", query, brief(&r, names))
				}
				seen[tie.Placeholder] = true
			}
			if (len(r.Hops) > 0) != (len(r.Found) > 0) || r.Reads != nil && !isSubset(r.Columns(), r.Reads) {
				t.Errorf("%s: %s has an idle lookup, or a column that is not read", query, brief(&r, names))
			}
		}
	})
}
