package binlog

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestRows(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE u (id INT PRIMARY KEY, doc JSON, email VARCHAR(40) UNIQUE, note TEXT, n INT DEFAULT 5);
			CREATE TABLE any_change (n INT); CREATE TABLE other (n INT); CREATE TABLE plain (id INT) ENGINE=MEMORY;
			CREATE TRIGGER copy AFTER INSERT ON other FOR EACH ROW UPDATE u SET n = 9 WHERE id = NEW.n`)
		h := follow(t, db, db.URL(), "u:id,email", "any_change", "plain:id")
		h.run(`INSERT INTO u (id, doc, email) VALUES (1, '{"a":1,"b":"long enough to be worth a diff"}', 'a'), (2, NULL, NULL)`, "u >1,a", "u >2,NULL")
		h.run("UPDATE u SET id = 3, email = 'c' WHERE id = 2", "u 2,NULL>3,c")
		h.run("INSERT INTO other VALUES (7)")
		h.run("INSERT INTO other VALUES (1)", "u 1,a>1,a")
		h.run("INSERT INTO any_change VALUES (1), (2)", "any_change whole")
		h.run("INSERT INTO plain VALUES (4)", "plain >4")
		h.run("BEGIN; DELETE FROM u; ROLLBACK")
		h.run("BEGIN; UPDATE u SET n = 1 WHERE id = 1; SAVEPOINT s; UPDATE u, other SET u.n = 2, other.n = 8 WHERE id = 3 AND other.n = 7; COMMIT", "u 1,a>1,a", "u 3,c>3,c")

		h.runWith("binlog_row_image", "MINIMAL", "UPDATE u SET n = 3 WHERE id = 1", "u 1,?>1,?")
		h.runWith("binlog_row_image", "MINIMAL", "UPDATE u SET email = 'd' WHERE id = 3", "u 3,?>3,d")
		h.runWith("binlog_row_image", "MINIMAL", "INSERT INTO u (id) VALUES (4); DELETE FROM u WHERE id = 4", "u >4,…", "u 4,?>")
		h.runWith("binlog_row_image", "MINIMAL", "INSERT INTO any_change VALUES ()", "any_change whole")
		h.runWith("binlog_row_image", "NOBLOB", "UPDATE u SET n = 4 WHERE id = 1", "u 1,a>1,a")
		h.runWith("binlog_format", "STATEMENT", "UPDATE other SET n = 0", "everything")
		if db.Flavor == testenv.MySQL {
			h.runWith("binlog_row_value_options", "PARTIAL_JSON", "UPDATE u SET doc = JSON_SET(doc, '$.a', 2, '$.a', 3), email = CONCAT(email, 'x')", "u 1,a>1,ax", "u 3,d>3,dx")
			h.runWith("binlog_transaction_compression", "ON", "UPDATE u SET note = REPEAT('z', 9000)", "u 1,ax>1,ax", "u 3,dx>3,dx")
			h.runWith("binlog_rows_query_log_events", "ON", "DELETE FROM u WHERE id = 3", "u 3,dx>")
		}
		if s := h.Status(); !s.Fresh || !s.Connected || s.Reconnects != 0 || s.Reason != "" {
			t.Errorf("status %+v", s)
		}
	})
}

func TestHiddenAndGeneratedColumns(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE g (id INT PRIMARY KEY, secret INT INVISIBLE, at POINT, n INT, v INT AS (n + 1) VIRTUAL, s INT AS (n + 2) STORED);
			CREATE TABLE p (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE)`)
		if db.Flavor == testenv.MySQL {
			db.Exec(`CREATE TABLE x (tags JSON, id INT, INDEX ((id * 2)), INDEX ((CAST(tags AS UNSIGNED ARRAY))));
				SET sql_generate_invisible_primary_key = ON; CREATE TABLE y (id BIGINT); SET sql_generate_invisible_primary_key = DEFAULT`)
		} else {
			db.Exec(`CREATE TABLE x (tags TEXT COMPRESSED, more VARCHAR(300) COMPRESSED DEFAULT 'a', long_key BLOB UNIQUE, id INT);
				CREATE TABLE y (id BIGINT) WITH SYSTEM VERSIONING`)
		}
		h := follow(t, db, db.URL(), "g:id,v,s", "p:id", "x:id", "y:id")
		h.run("INSERT INTO g (id, at, n) VALUES (1, POINT(1, 2), 10)", "g >1,11,12")
		h.run("UPDATE g SET n = 20", "g 1,11,12>1,21,22")
		h.run("UPDATE g SET secret = 1", "g 1,21,22>1,21,22")
		h.run("DELETE FROM g", "g 1,21,22>")
		h.run("INSERT INTO x (tags, id) VALUES ('[1]', 5); INSERT INTO y (id) VALUES (6)", "x >5", "y >6")
		h.run("INSERT INTO p VALUES (1); UPDATE p SET id = 11", "p >1", "p 1>11")
		h.run("ALTER TABLE p TRUNCATE PARTITION high", "p defined")
	})
}

func TestDDL(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + "; CREATE TABLE bystander (id INT)")
		h := follow(t, db, db.URL(), "t:id", "bystander:id")
		h.run("TRUNCATE t", "t defined")
		h.run("CREATE TABLE t_new (n INT, extra TEXT, id BIGINT PRIMARY KEY); INSERT INTO t_new VALUES (0, '', 2); ANALYZE TABLE t_new")
		h.run("/* swap */ RENAME TABLE t TO t_old, t_new TO t", "t defined")
		h.run("UPDATE t SET n = 7; INSERT INTO t_old VALUES (3, 3)", "t 2>2")
		h.run("ALTER TABLE t CHANGE id code BIGINT", `t problem: table `+db.Schema+`.t has no column "id"…`)
		h.run("UPDATE t SET n = 8")
		h.run("DROP TABLE t", "t problem: table "+db.Schema+".t does not exist…")
		h.run("RENAME TABLE t_old TO t", "t defined")
		h.run("DELETE FROM t", "t 3>")
		h.run("CREATE VIEW v AS SELECT 1 AS one")

		h.run(fmt.Sprintf("DROP DATABASE %[1]s; CREATE DATABASE %[1]s; USE %[1]s", db.Schema),
			"t problem…", "t problem…", "bystander problem…", "bystander problem…")
	})
}

// A lagging stream reads old rows by a newer definition and names the wrong
// key, so the watermark may not advance before the DDL between them has been applied.
func TestDDLWhileLagging(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + "; CREATE TABLE gate (id INT)")
		h := follow(t, db, db.URL(), "t:id", "gate:id")
		release := make(chan struct{})
		var atOldRow, atLastGate progress
		h.intercept(func(seq source.Seq, rows []source.Row) error {
			now := progress{fresh: h.FreshAsOf().Sub(h.origin)}
			switch show(rows[0].New) {
			case "100":
				<-release
			case "200":
				atLastGate = now
			default:
				atOldRow = now
			}
			return h.add(seq, show(rows[0].New))
		})
		db.Exec("INSERT INTO gate VALUES (100); ALTER TABLE t MODIFY n INT COMMENT 'again'; UPDATE t SET n = 7")
		updated := h.now()
		h.eventually("a poll follows the update", func() bool {
			tracker := h.currentSession().tracker
			tracker.mu.Lock()
			defer tracker.mu.Unlock()
			return len(tracker.unapplied) > 0 && tracker.unapplied[len(tracker.unapplied)-1].sent > updated
		})
		db.Exec("INSERT INTO gate VALUES (200); ALTER TABLE t MODIFY n INT FIRST")
		close(release)
		h.expect("100", "t defined", "7", "200", "t defined")
		if atOldRow.fresh > updated || atLastGate.fresh > updated {
			t.Error("freshness was proved past a misread row before its table was dropped")
		}
		h.run("UPDATE t SET n = 8", "1")
	})
}

func TestCascades(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE top (id INT PRIMARY KEY, n INT);
			CREATE TABLE mid (id INT PRIMARY KEY, top INT COMMENT 'FOREIGN KEY (', FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE leaf (id INT PRIMARY KEY, mid INT, FOREIGN KEY (mid) REFERENCES mid (id) ON DELETE SET NULL);
			CREATE TABLE below (id INT PRIMARY KEY, leaf INT, FOREIGN KEY (leaf) REFERENCES leaf (id) ON DELETE CASCADE);
			CREATE TABLE strict (id INT PRIMARY KEY, top INT, FOREIGN KEY (top) REFERENCES top (id));
			CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
			INSERT INTO top VALUES (1, 0); INSERT INTO mid VALUES (1, 1); INSERT INTO leaf VALUES (1, 1); INSERT INTO tree VALUES (1, NULL), (2, 1)`)
		h := follow(t, db, db.URL(), "mid:id", "leaf:id", "below:id", "strict:id", "tree:id")
		h.run("INSERT INTO top VALUES (5, 0), (6, 0); UPDATE top SET n = 1")
		h.runWith("binlog_row_image", "MINIMAL", "UPDATE top SET n = 2")
		h.run("UPDATE top SET id = 2 WHERE id = 1", "mid whole")
		h.run("DELETE FROM top WHERE id = 2", "mid whole", "leaf whole")
		h.run("DELETE FROM tree WHERE id = 1", "tree whole")
		h.run("ALTER TABLE strict ADD FOREIGN KEY (id) REFERENCES tree (id) ON DELETE CASCADE", "strict defined")
		h.run("INSERT INTO tree VALUES (3, NULL); DELETE FROM tree", "tree >3", "tree whole", "strict 3>>", "strict whole")
	})
}

func TestXA(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + "; CREATE TABLE big (id INT)")
		conn, err := db.DB.Conn(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		exec := func(statements string) {
			t.Helper()
			if _, err := conn.ExecContext(context.Background(), strings.ReplaceAll(statements, "XID", "'"+db.Schema+"é', 'b', 7")); err != nil {
				t.Fatal(err)
			}
		}
		prepare := func(statement string) {
			t.Helper()
			exec("XA START XID; " + statement + "; XA END XID; XA PREPARE XID")
		}

		prepare("UPDATE t SET n = 1")
		h := follow(t, db, db.URL(), "t:n", "big")
		exec("XA COMMIT XID")
		h.expect("everything")

		prepare("UPDATE t SET n = 2; INSERT INTO big VALUES (1)")
		h.expect("t 1>2", "big whole")
		exec("XA COMMIT XID")
		h.expect("t 1>2", "big whole")

		prepare("UPDATE t SET n = 3")
		exec("XA ROLLBACK XID")
		h.expect("t 2>3")
		exec("XA START XID; UPDATE t SET n = 4; XA END XID; XA COMMIT XID ONE PHASE")
		h.expect("t 2>4")

		prepare("UPDATE t SET n = 5")
		h.expect("t 4>5")
		h.SetWatches(h.parse("t:id"))
		h.expect("t defined")
		exec("XA COMMIT XID")
		h.expect("everything")
	})
}

func TestChangingWatches(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + "; CREATE TABLE j (at POINT); CREATE VIEW v AS SELECT id FROM t")
		h, second := follow(t, db, db.URL(), "t:id"), follow(t, db, db.URL(), "t:id")
		kept := (*h.watches.Load())[0]
		h.SetWatches(append(h.parse("t:N", "j:at", "later:id", "v"), kept))
		h.expect("t defined", "v defined", "j problem: column at of…", "later problem…")
		h.run("UPDATE t SET n = 5", "t 0>5", "t 1>1")
		h.run("CREATE TABLE later (id INT)", "later defined")
		h.SetWatches(nil)
		h.expect()
		h.run("UPDATE t SET n = 6")
		second.expect("t 1>1", "t 1>1")
		if n := h.Status().Reconnects + second.Status().Reconnects; n != 0 {
			t.Errorf("two followers of one server reconnected %d times", n)
		}
	})
}

const thousand = `CREATE TABLE digit (d INT); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
	CREATE TABLE thousand AS SELECT a.d * 100 + b.d * 10 + c.d AS k FROM digit a, digit b, digit c`

func TestHugeTransactions(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(thousand + "; CREATE TABLE t (id INT, data LONGBLOB)")
		h := launch(t, db, db.URL(), options{MaxEventSize: 1 << 20}, "t:id").started()
		rows := 0
		h.intercept(func(_ source.Seq, batch []source.Row) error { rows += len(batch); return nil })
		h.run("INSERT INTO t (id) SELECT a.k FROM thousand a, thousand b WHERE b.k < 110", "t whole")
		if rows == 0 || rows > maxRowsPerTransaction {
			t.Errorf("%d rows were named", rows)
		}
		h.intercept(nil)

		h.run("INSERT INTO t VALUES (1, REPEAT('x', 2000000))", "t whole")
		// The second takes two packets, and the table has no watch.
		db.Exec("CREATE TABLE other (a LONGBLOB, b LONGBLOB)")
		h.run("INSERT INTO other VALUES (REPEAT('x', 2000000), ''), (REPEAT('x', 9000000), REPEAT('x', 9000000)); INSERT INTO t VALUES (3, '')", "t >3")
		if db.Flavor == testenv.MySQL {
			// Inflated, the transaction is past the limit and each event within it.
			h.runWith("binlog_transaction_compression", "ON", "INSERT INTO t SELECT d, REPEAT('x', 900000) FROM digit WHERE d < 3", "t >0", "t >1", "t >2")
			db.Exec("SET binlog_transaction_compression = ON; INSERT INTO t VALUES (1, REPEAT('x', 2000000)); SET binlog_transaction_compression = OFF")
			h.expectRestart()
		}
		h.run("INSERT INTO t VALUES (2, '')", "t >2")
	})
}
