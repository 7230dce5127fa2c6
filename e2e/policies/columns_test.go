package policies

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var rowImages = []string{"FULL", "NOBLOB", "MINIMAL"}

func TestAnUpdateOfUnreadColumnsDropsNothing(t *testing.T) {
	each(t, `CREATE TABLE brand (id INT PRIMARY KEY, name VARCHAR(9), clicks INT); INSERT INTO brand VALUES (1, 'leaf', 0);
		CREATE TABLE product (id INT PRIMARY KEY, brand INT, name VARCHAR(9), notes TEXT, views INT, shout VARCHAR(9) AS (UPPER(name)),
			FOREIGN KEY (brand) REFERENCES brand (id) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO product (id, brand, name, notes, views) VALUES (1, 1, 'tea', '', 0)`, `
policies:
  - {key: "row:<id>", table: product, load: value, columns: [shout]}
  - {key: "doc:<id>", load: value, query: "SELECT CONCAT(b.name, ' ', p.name) FROM product p JOIN brand b ON b.id = p.brand WHERE p.id = <id>"}
`, func(r *rig) {
		name := "tea"
		values := func() string {
			return fmt.Sprintf("GET row:1 => %q\nGET doc:1 => %q", strings.ToUpper(name), "leaf "+name)
		}
		for _, image := range rowImages {
			r.wantKept(values())
			r.commit("SET binlog_row_image = " + image + "; UPDATE product SET views = views + 1, notes = CONCAT(notes, 'x'); UPDATE brand SET clicks = clicks + 1")
			r.wantCached(values())
			name += "s"
			r.commit("SET binlog_row_image = "+image+"; UPDATE product SET name = ?; SET binlog_row_image = DEFAULT", name)
			r.want(values())
		}
	})
}

var (
	cascadeSteps = flag.Int("cascade-steps", 40, "changes in TestRandomCascadesLeaveNothingStale")
	cascadeSeed  = flag.Uint64("cascade-seed", 1, "picks them")
)

// The log shows none of what cascades do, and only part of a row under some settings.
func TestRandomCascadesLeaveNothingStale(t *testing.T) {
	const ids = 4
	queries := []string{
		"SELECT CONCAT_WS(',', a, code, name) FROM b WHERE id = <k>",
		"SELECT COUNT(*) FROM b WHERE a = <k>",
		"SELECT COUNT(*) FROM b WHERE code = CONCAT('k', <k>)",
		"SELECT CONCAT_WS(',', name, next) FROM c WHERE id = <k>",
		"SELECT SUM(b * 10 + id) FROM c WHERE a = <k>",
		"SELECT SUM(a * 10 + id) FROM c WHERE b = <k>",
		"SELECT CONCAT_WS(',', a.name, b.name, c.name) FROM c LEFT JOIN b ON b.id = c.b LEFT JOIN a ON a.id = b.a WHERE c.id = <k>",
		"SELECT CONCAT_WS(',', up, JSON_EXTRACT(doc, '$.n')) FROM a WHERE id = <k>",
	}
	settings := "policies:\n  - {key: 'row:<id>', table: c, load: value, columns: [a]}\n"
	for i, query := range queries {
		settings += fmt.Sprintf("  - {key: 'q%d:<k>', load: value, query: %q}\n", i, query)
	}
	changes := []string{
		"UPDATE IGNORE a SET id = # WHERE id = #", "UPDATE IGNORE a SET code = 'k#' WHERE id = #", "UPDATE IGNORE a SET up = # WHERE id = #",
		"UPDATE a SET name = 'n#', hits = # WHERE id = #", "UPDATE a SET doc = JSON_SET(doc, '$.n', #) WHERE id = #", "DELETE FROM a WHERE id = #",
		"UPDATE IGNORE b SET id = # WHERE id = #", "UPDATE IGNORE b SET a = # WHERE id = #", "UPDATE IGNORE b SET code = 'K#' WHERE id = #",
		"UPDATE b SET name = 'n#' WHERE id = #", "DELETE FROM b WHERE id = #", "UPDATE c SET name = 'n#', hits = # WHERE id = #",
		"DELETE FROM c WHERE a IS NULL",
	}
	const refill = `INSERT IGNORE INTO a (id, code, doc) SELECT n, CONCAT('k', n), '{"n":0,"long":"enough to be worth a diff"}' FROM number;
		INSERT IGNORE INTO b (id, a, code) SELECT n, 1 + (n + #) % 3, 'K#' FROM number; INSERT IGNORE INTO c (id, a, b) SELECT 1 + (id + #) % 4, a, id FROM b`
	each(t, `CREATE TABLE number (n INT); INSERT INTO number VALUES (1), (2), (3);
		CREATE TABLE a (id INT PRIMARY KEY, code VARCHAR(5) UNIQUE, up INT, name TEXT, doc JSON, hits INT, FOREIGN KEY (up) REFERENCES a (id) ON DELETE CASCADE);
		CREATE TABLE b (id INT PRIMARY KEY, a INT, code VARCHAR(9), name TEXT, UNIQUE (a, id),
			FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (code) REFERENCES a (code) ON DELETE SET NULL ON UPDATE CASCADE);
		CREATE TABLE c (id INT PRIMARY KEY, a INT, b INT, name TEXT, hits INT, next INT AS (b + 1),
			FOREIGN KEY (a, b) REFERENCES b (a, id) ON DELETE SET NULL ON UPDATE CASCADE)`, settings, func(r *rig) {
		random := rand.New(rand.NewPCG(*cascadeSeed, 0))
		for step := 0; step < *cascadeSteps && !r.t.Failed(); step++ {
			change := changes[random.IntN(len(changes))]
			if step%5 == 0 {
				change = refill
			}
			for strings.Contains(change, "#") {
				change = strings.Replace(change, "#", strconv.Itoa(1+random.IntN(ids)), 1)
			}
			change = "SET binlog_row_image = " + rowImages[max(0, random.IntN(5)-2)] + "; " + change + "; SET binlog_row_image = DEFAULT"
			if r.db.Flavor == testenv.MySQL && step%2 == 0 {
				change = "SET binlog_row_value_options = PARTIAL_JSON; " + change + "; SET binlog_row_value_options = DEFAULT"
			}
			r.commit(change)
			var transcript strings.Builder
			for k := 1; k <= ids; k++ {
				fmt.Fprintf(&transcript, "GET row:%d => %s\n", k, r.selectValue("SELECT a FROM c WHERE id = <k>", k))
				for i, query := range queries {
					fmt.Fprintf(&transcript, "GET q%d:%d => %s\n", i, k, r.selectValue(query, k))
				}
			}
			if r.wantKept(transcript.String()); r.t.Failed() {
				r.t.Logf("after step %d: %s", step, change)
			}
		}
	})
}

// selectValue returns a query's one value, as a reply is shown.
func (r *rig) selectValue(query string, k int) string {
	var value *string
	if err := r.db.DB.QueryRow("SELECT (" + strings.ReplaceAll(query, "<k>", strconv.Itoa(k)) + ")").Scan(&value); err != nil {
		r.t.Fatal(err)
	}
	if value == nil {
		return "nil"
	}
	return strconv.Quote(*value)
}
