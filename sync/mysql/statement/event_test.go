package statement

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/tiercel-cache/tiercel/sync/source"
)

const utf8Client, latin1Client = 45, 8

func event(text string, mode mysql.SQLMode, client byte) *Event {
	status := binary.LittleEndian.AppendUint64([]byte{0, 0, 0, 0, 0, statusSQLMode}, uint64(mode))
	status = append(status, statusCatalog, 3, 's', 't', 'd', statusCharset, client, 0, client, 0, client, 0)
	return &Event{Text: []byte(text), Database: []byte("d"), status: status}
}

func TestDDL(t *testing.T) {
	const other, changes, keeps, addsKey, dropsKey = "other", "changes", "keeps", "adds a key", "drops a key"
	for text, want := range map[string]string{
		"ALTER TABLE t ADD INDEX i (a, b), ALGORITHM = INPLACE, LOCK = NONE": keeps,
		"CREATE INDEX i ON d.T ((a + 1))":                                    keeps,
		"alter table t comment 'x', auto_increment = 9, engine = innodb":     keeps,
		"ALTER TABLE t RENAME INDEX i TO j":                                  keeps,
		"ALTER TABLE t ADD PARTITION (PARTITION p VALUES LESS THAN (9))":     keeps,
		"CREATE TABLE IF NOT EXISTS t (id INT)":                              keeps,
		"CREATE DATABASE IF NOT EXISTS d":                                    keeps,
		"OPTIMIZE TABLE u, t":                                                keeps,
		"ALTER TABLE t ADD UNIQUE (a)":                                       addsKey,
		"CREATE UNIQUE INDEX i ON t (a)":                                     addsKey,
		"DROP INDEX i ON t":                                                  dropsKey,
		"ALTER TABLE t DROP KEY i":                                           dropsKey,

		"ALTER IGNORE TABLE t ADD UNIQUE (a)":                      changes,
		"ALTER TABLE t ADD INDEX (a), DROP b":                      changes,
		"ALTER TABLE t ADD INDEX (a) /*M!100100 , DROP b */":       changes,
		"ALTER TABLE t ADD INDEX (a) PARTITION BY HASH (a)":        changes,
		"ALTER TABLE t ADD PARTITION PARTITIONS 2":                 changes,
		"ALTER TABLE t ADD PARTITION (PARTITION p)":                changes,
		"ALTER TABLE t ADD PRIMARY KEY (a)":                        changes,
		"ALTER TABLE t ADD FULLTEXT (a)":                           changes,
		"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u (a)":       changes,
		"ALTER TABLE t ENGINE = BLACKHOLE":                         changes,
		"ALTER TABLE t CONVERT TO CHARACTER SET latin1":            changes,
		"ALTER TABLE t ALTER a SET DEFAULT 1":                      changes,
		"ALTER TABLE u RENAME TO t":                                changes,
		"ALTER TABLE u EXCHANGE PARTITION p WITH TABLE t":          changes,
		"ALTER TABLE u CONVERT PARTITION p TO TABLE t":             changes,
		"CREATE OR REPLACE TABLE t (id INT)":                       changes,
		"CREATE OR REPLACE DATABASE d":                             changes,
		"CREATE OR REPLACE INDEX i ON t (a)":                       changes,
		"ALTER TABLE u ADD t INT":                                  other,
		"ALTER TABLE e.t ADD d INT":                                other,
		"CREATE TABLE u LIKE t":                                    other,
		"CREATE TABLE u (a INT, FOREIGN KEY (a) REFERENCES t (a))": other,

		"CREATE ALGORITHM=UNDEFINED DEFINER=`a`@`%` SQL SECURITY DEFINER VIEW `v` AS SELECT * FROM t": other,
	} {
		d, got := event(text, 0, utf8Client).DDL(Classify([]byte(text))), keeps
		switch {
		case !d.Affects(source.TableName{Database: "d", Table: "t"}):
			got = other
		case !d.KeepsRows:
			got = changes
		case d.AddsKey:
			got = addsKey
		case d.DropsKey:
			got = dropsKey
		}
		if got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func showTables(e *Event) string {
	written, used, ok := e.Tables()
	if !ok {
		return "unknown"
	}
	slices.SortFunc(used, func(a, b source.TableName) int { return strings.Compare(a.String(), b.String()) })
	return fmt.Sprint(written, used)
}

func TestTables(t *testing.T) {
	for text, want := range map[string]string{
		"INSERT INTO mysql.h(id, value) values (1,2) ON DUPLICATE KEY UPDATE value = 2": "[mysql.h] [mysql.h]",
		"REPLACE INTO p.sums SELECT COUNT(*), COALESCE(LOWER(CONV(BIT_XOR(CAST(CRC32(CONCAT_WS('#', a, convert(b using utf8mb4), ISNULL(c))) " +
			"AS UNSIGNED)), 10, 16)), 0) FROM t FORCE INDEX (`PRIMARY`) /*checksum chunk*/": "[p.sums] [d.t p.sums]",
		"UPDATE a JOIN b USING (id) SET n = (SELECT MAX(n) FROM c), s = 'é'":     "[d.a d.b] [d.a d.b d.c]",
		"DELETE x FROM a x WHERE id IN (SELECT id FROM b UNION TABLE c)":         "[d.a] [d.a d.b d.c]",
		"WITH w AS (SELECT 1 FROM b) DELETE FROM a":                              "[d.a] [d.a d.b]",
		"INSERT INTO a SET n = 1 ON DUPLICATE KEY UPDATE n = (SELECT n FROM b)":  "[d.a] [d.a d.b]",
		"INSERT INTO a VALUES (1), (f())":                                        "unknown",
		"INSERT INTO a VALUES (d.now())":                                         "unknown",
		"INSERT INTO a SELECT SUM(n) OVER (ORDER BY f()) FROM b":                 "unknown",
		"INSERT INTO a SELECT GROUP_CONCAT(n ORDER BY f()) FROM b":               "unknown",
		"INSERT INTO a SELECT 1 FROM b JOIN c ON f() GROUP BY 1":                 "unknown",
		"DELETE FROM a ORDER BY f() LIMIT 1":                                     "unknown",
		"UPDATE a SET n = @x := CASE WHEN 1 THEN f() END":                        "unknown",
		"UPDATE a SET n = 1 /*M! + f() */":                                       "unknown",
		"SELECT `d`.`f`()":                                                       "unknown",
		"UPDATE a SET n = 0." + strings.Repeat("1", 100):                         "unknown",
		"UPDATE a SET s = '" + strings.Repeat("x", maxParsedSize) + "' WHERE id": "unknown",
	} {
		if got := showTables(event(text, 0, utf8Client)); got != want {
			t.Errorf("%.200s: got %s, want %s", text, got, want)
		}
	}
}

func TestSessionSettingsDecideTheReading(t *testing.T) {
	const slash = `UPDATE a SET s = '\', n = f() -- '`
	for _, c := range []struct {
		event *Event
		want  string
	}{
		{event(slash, 0, utf8Client), "[d.a] [d.a]"},
		{event(slash, mysql.ModeNoBackslashEscapes, utf8Client), "unknown"},
		{event(`DELETE FROM "a"`, mysql.ModeANSIQuotes, latin1Client), "[d.a] [d.a]"},
		{event("DELETE FROM a", mysql.ModeOracle, utf8Client), "unknown"},
		{event("DELETE FROM é", 0, latin1Client), "unknown"},
		{&Event{Text: []byte("DELETE FROM a")}, "unknown"},
	} {
		if got := showTables(c.event); got != c.want {
			t.Errorf("%s: got %s, want %s", c.event.Text, got, c.want)
		}
	}
}

func TestDatabases(t *testing.T) {
	for status, want := range map[string][]string{
		"\x0c\x02a\x00b\x00": {"a", "b"}, "\x0b\x01u\x01h\x0c\x01a\x00\x12": {"a"},
		"": nil, "\x0c\xfe": nil, "\x0c\x00": nil, "\x0c\x01\x00": nil, "\x0c\x02a\x00b": nil, "\x63\x0c\x01a\x00": nil,
	} {
		if got := (&Event{status: []byte(status)}).Databases(); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", status, got, want)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(event("", 0, utf8Client).status, "ALTER TABLE t ADD UNIQUE (a), RENAME u")
	f.Add(append(event("", 0, utf8Client).status, "\x0c\x01a\x00"...), "DELETE a FROM a, b WHERE n = ABS(1.5)")
	f.Fuzz(func(t *testing.T, status []byte, text string) {
		e := &Event{Text: []byte(text), status: status}
		e.Databases()
		e.DDL(Classify(e.Text)).Affects(source.TableName{Database: "d", Table: "t"})
		written, used, _ := e.Tables()
		for _, name := range written {
			if !slices.Contains(used, name) {
				t.Errorf("%s is written but not used", name)
			}
		}
	})
}

func TestAddedColumns(t *testing.T) {
	const add, plain = "ALTER TABLE t ADD Edited INT", "SELECT a, COUNT( * ), edited_at FROM t"
	for _, c := range []struct {
		ddl, query string
		unused     bool
	}{
		{add, plain, true},
		{"ALTER TABLE t ADD (x INT NOT NULL DEFAULT 1, y INT AS (a + 1)), ADD z TEXT AFTER a, ADD INDEX (x), LOCK = NONE", plain, true},
		{add, "SELECT t.* FROM t", false},
		{add, "SELECT a FROM t NATURAL JOIN u", false},
		{add, "SELECT a FROM u WHERE (a, b) IN (TABLE t)", false},
		{add, "SELECT a FROM u WHERE EXISTS (SELECT 1 FROM t WHERE `EDITED`)", false},
		{add, "SELECT a + 1 AS edited FROM t GROUP BY edited", false},
		{add, "SELECT édited FROM t, u", false},
		{"ALTER TABLE t ADD é INT", plain, false},
		{"ALTER TABLE t ADD x INT, DROP b", plain, false},
		{"ALTER TABLE t ADD x INT, DROP INDEX i", plain, false},
		{"ALTER TABLE t ADD x INT AUTO_INCREMENT PRIMARY KEY", plain, false},
		{"ALTER TABLE t ADD x SERIAL", plain, false},
		{"ALTER TABLE t ADD (x INT, PRIMARY KEY (a))", plain, false},
		{"ALTER IGNORE TABLE t ADD x INT", plain, false},
		{"TRUNCATE t", plain, false},
	} {
		d := event(c.ddl, 0, utf8Client).DDL(ChangesNamedTables)
		if got := d.AddsOnlyUnusedColumns(c.query); got != c.unused || d.KeepsRows {
			t.Errorf("%s, for %s: unused is %t and KeepsRows %t", c.ddl, c.query, got, d.KeepsRows)
		}
	}
}
