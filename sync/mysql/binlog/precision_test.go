package binlog

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestReads(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE u (id INT PRIMARY KEY, other JSON, name VARCHAR(9), bio TEXT, doc JSON, hits INT DEFAULT 0,
				at TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6));
			CREATE TABLE counted (n INT); CREATE TABLE stamped LIKE u; CREATE TABLE renamed (id INT, n INT);
			SET @doc = '{"a":1,"b":"long enough to be worth a diff"}';
			INSERT INTO u (id, other, name, bio, doc) VALUES (1, @doc, 'a', 'b', @doc), (2, @doc, NULL, NULL, NULL);
			INSERT INTO stamped SELECT * FROM u; INSERT INTO counted VALUES (1); INSERT INTO renamed VALUES (1, 1)`)
		h := follow(t, db, db.URL(), "u:id/NAME,bio,doc", "counted/", "stamped:id/at", "renamed:id/gone")
		for _, image := range []string{"FULL", "NOBLOB", "MINIMAL"} {
			run := func(statements string, want ...string) {
				t.Helper()
				h.runWith("binlog_row_image", image, statements, want...)
			}
			run("UPDATE u SET hits = hits + 1")
			run("UPDATE u SET name = 'A' WHERE id = 1; UPDATE u SET name = 'a' WHERE id = 1", "u 1>1", "u 1>1")
			run("UPDATE u SET bio = '' WHERE id = 2; UPDATE u SET bio = NULL WHERE id = 2", "u 2>2", "u 2>2")
			run("UPDATE u SET id = 3 WHERE id = 2; UPDATE u SET id = 2 WHERE id = 3", "u 2>3", "u 3>2")
			run("INSERT INTO u (id) VALUES (4); DELETE FROM u WHERE id = 4", "u >4", "u 4>")
			run("UPDATE stamped SET hits = hits + 1 WHERE id = 1", "stamped 1>1")
			run("UPDATE counted SET n = n + 1")
			run("INSERT INTO counted VALUES (0)", "counted whole")
			run("UPDATE renamed SET n = n + 1", "renamed 1>1")
		}
		h.run("INSERT INTO u (id) VALUES (1) ON DUPLICATE KEY UPDATE hits = hits + 1")
		h.run("UPDATE u SET hits = hits + 1, name = IF(id = 2, 'c', name)", "u 2>2")
		h.runWith("binlog_row_image", "MINIMAL", "UPDATE u SET hits = hits + 1, name = name WHERE id = 1", "u 1>1")
		if db.Flavor == testenv.MySQL {
			h.runWith("binlog_row_value_options", "PARTIAL_JSON", "UPDATE u SET other = JSON_SET(other, '$.a', 2)")
			h.runWith("binlog_row_value_options", "PARTIAL_JSON", "UPDATE u SET doc = JSON_SET(doc, '$.a', 2)", "u 1>1")
			h.runWith("binlog_row_value_options", "PARTIAL_JSON", "UPDATE u SET other = JSON_SET(other, '$.a', 3), doc = @doc WHERE id = 1", "u 1>1")
			h.runWith("binlog_row_value_options", "PARTIAL_JSON", "UPDATE u SET doc = JSON_SET(doc, '$.a', 3, '$.b', REPEAT('x', 30))", "u 1>1")
		} else {
			h.run("ALTER TABLE u ADD SYSTEM VERSIONING", "u defined")
			h.run("DELETE FROM u WHERE id = 1", "u 1>1")
		}
	})
}

func TestReadsOfGeneratedColumns(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE v (id INT PRIMARY KEY, body TEXT, n INT, hits INT, a TEXT AS (CONCAT('it''s', body)), b TEXT AS (CONCAT(a, n)),
				UNIQUE (n, id), KEY (body(3)), CHECK (n IN (0, 1, 2, 3)));
			CREATE TABLE s (id INT PRIMARY KEY, n INT, hits INT, twice INT AS (n * 2) STORED);
			INSERT INTO v (id, body, n, hits) VALUES (1, '', 0, 0); INSERT INTO s (id, n, hits) VALUES (1, 0, 0)`)
		h := follow(t, db, db.URL(), "v:id/b", "s:id/twice")
		h.run("UPDATE s SET hits = 1")
		for _, image := range []string{"FULL", "NOBLOB", "MINIMAL"} {
			h.runWith("binlog_row_image", image, "UPDATE v SET body = CONCAT(body, 'x'); UPDATE v SET n = n + 1; UPDATE s SET n = n + 1", "v 1>1", "v 1>1", "s 1>1")
		}
		h.run("UPDATE v SET hits = 1")
	})
}

// A user with privileges on single columns is not shown the others, of which a virtual column may be made.
func TestReadsOfAColumnMadeOfHiddenOnes(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(strings.NewReplacer("READER", db.User).Replace(`CREATE DATABASE apart;
			CREATE TABLE apart.t (id INT PRIMARY KEY, twice INT AS (hidden * 2), hidden INT); INSERT INTO apart.t (id, hidden) VALUES (1, 0);
			GRANT SHOW VIEW, SELECT (id, twice) ON apart.t TO READER`))
		h := prepare(t, db, db.URL(), options{}, "t:id/twice")
		(*h.watches.Load())[0].Table.Database = "apart"
		t.Cleanup(h.start())
		h.started()
		for _, image := range []string{"FULL", "MINIMAL"} {
			h.runWith("binlog_row_image", image, "UPDATE apart.t SET hidden = hidden + 1", "t 1>1")
		}
	})
}

func TestCascadedRows(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE top (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, size ENUM('s', 'l') UNIQUE, n INT);
			CREATE TABLE mid (top INT, no INT, PRIMARY KEY (top, no), FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE leaf (id INT, top INT, no INT, FOREIGN KEY (top, no) REFERENCES mid (top, no) ON DELETE SET NULL ON UPDATE CASCADE);
			CREATE TABLE coded (id INT, code VARCHAR(20), FOREIGN KEY (code) REFERENCES top (code) ON DELETE CASCADE ON UPDATE SET NULL);
			CREATE TABLE sized (size ENUM('x', 'y'), FOREIGN KEY (size) REFERENCES top (size) ON DELETE CASCADE);
			CREATE TABLE unread (id INT, top INT, n INT, FOREIGN KEY (top) REFERENCES top (id) ON DELETE SET NULL ON UPDATE CASCADE);
			CREATE TABLE derived (id INT, top INT, v INT AS (top + 1), FOREIGN KEY (top) REFERENCES top (id) ON DELETE SET NULL);
			INSERT INTO top VALUES (1, 'a', NULL, 0), (2, NULL, NULL, 0), (3, 'c', 's', 0), (4, 'd', NULL, 0); INSERT INTO mid VALUES (1, 7)`)
		h := follow(t, db, db.URL(), "mid:top,no", "leaf:id,top,no", "coded:id,code", "sized:size", "unread:id/n", "derived:id/v")
		h.run("UPDATE top SET n = 1")
		h.run("UPDATE top SET id = 5 WHERE id = 1", "mid 1,?>>5,?", "leaf ?,1,?>?,5,?")
		h.run("UPDATE top SET code = 'A' WHERE id = 5", "coded ?,a>>?,NULL")
		h.run("UPDATE mid SET no = 8", "mid 5,7>5,8", "leaf ?,5,7>>?,5,8")
		h.run("DELETE FROM top WHERE id = 2", "mid 2,?>>", "leaf ?,2,?>?,NULL,?", "derived whole")
		h.run("DELETE FROM top WHERE id = 3", "mid 3,?>>", "leaf ?,3,?>?,NULL,?", "derived whole", "coded ?,c>>", "sized whole")
		h.runWith("binlog_row_image", "MINIMAL", "UPDATE mid SET no = 9", "mid 5,8>5,9", "leaf ?,5,8>>?,5,9")
		h.runWith("binlog_row_image", "MINIMAL", "DELETE FROM top WHERE id = 4", "mid 4,?>>", "leaf ?,4,?>?,NULL,?", "derived whole", "coded ?,?>>", "sized whole")
	})
}
