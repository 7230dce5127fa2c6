package binlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// eachOwn runs body on a server of each flavor, at once.
func eachOwn(t *testing.T, body func(*testing.T, *testenv.Database), flags ...string) {
	t.Parallel()
	for _, flavor := range testenv.Databases {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			body(t, testenv.StartDatabase(t, flavor, flags...))
		})
	}
}

var brisk = options{MaxLag: 300 * time.Millisecond}

func TestBrokenLinksAreReplayed(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		relay := testenv.StartRelay(t, db.Addr)
		h := launch(t, db, db.URLVia(relay.Addr), brisk, "t:n").started()

		relay.Refuse()
		db.Exec("UPDATE t SET n = 1; FLUSH BINARY LOGS; UPDATE t SET n = 2")
		h.expectReason("cannot connect")
		relay.Resume()
		h.expect("t 0>1", "t 1>2")

		relay.Stall()
		stalled := time.Now()
		db.Exec("UPDATE t SET n = 3")
		h.expectReason("has not answered")
		if h.FreshAsOf().After(stalled) {
			t.Error("freshness was proved through a stalled link")
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
		defer cancel()
		if err := h.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "has not answered") {
			t.Errorf("Sync gave %v", err)
		}
		relay.Resume()
		h.expect("t 2>3")

		relay.Swallow()
		h.run("UPDATE t SET n = 4", "t 3>4")

		// A cut within a transaction replays it from its start, table map and all.
		cut := false
		h.intercept(func(seq source.Seq, rows []source.Row) error {
			if !cut {
				cut = true
				relay.Cut()
			}
			if show(rows[len(rows)-1].New) == "-1" {
				return h.add(seq, "last")
			}
			return nil
		})
		h.run(thousand+`; ALTER TABLE digit ADD x INT;
			BEGIN; INSERT INTO t SELECT 2 + a.k * 90 + b.k, 0 FROM thousand a, thousand b WHERE b.k < 90; INSERT INTO t VALUES (0, -1); COMMIT`, "last")

		h.intercept(func(source.Seq, []source.Row) error { return errors.New("the cache is unreachable") })
		db.Exec("DELETE FROM t WHERE id = 0")
		h.expectRestart()
	})
}

func TestGapsDropEverything(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		relay := testenv.StartRelay(t, db.Addr)
		db.Server().Stop()
		h := launch(t, db, db.URLVia(relay.Addr), brisk, "t:id")
		h.expectReason("cannot connect")
		db.Server().Restart()
		h.started()

		unseen := func(change func()) {
			t.Helper()
			h.sync()
			relay.Refuse()
			change()
			relay.Resume()
			h.expectRestart()
			h.run("UPDATE t SET n = n + 1", "t 1>1")
		}
		unseen(func() { db.Server().Kill(); db.Server().Restart() })
		file := h.currentSession().tracker.furthest().file
		unseen(func() {
			h.eventually("the old file is purged", func() bool {
				db.Exec("UPDATE t SET n = n + 1; FLUSH BINARY LOGS; FLUSH ENGINE LOGS; PURGE BINARY LOGS BEFORE '2037-01-01'")
				logs, err := schema.QueryText(context.Background(), db.DB, "SHOW BINARY LOGS")
				return err == nil && logs[0][0] > file
			})
		})

		reset := "RESET MASTER"
		if db.Flavor == testenv.MySQL {
			reset = "RESET BINARY LOGS AND GTIDS"
		}
		grow := strings.Repeat("; UPDATE t SET n = n + 1", 20)
		db.Exec(reset)
		h.expectRestart()
		// These leave the log with the same file name and a later end.
		unseen(func() { time.Sleep(time.Second); db.Exec(reset + grow) })
		db.Exec(reset + grow + grow)
		h.expectRestart("t 1>1") // the follower may be back before the last updates
		h.run("UPDATE t SET n = n + 1", "t 1>1")
	})
}

func TestFailover(t *testing.T) {
	eachOwn(t, func(t *testing.T, old *testenv.Database) {
		next := testenv.StartDatabase(t, old.Flavor, "--server-id=2")
		old.Exec(oneRow)
		next.Exec(fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", old.User, old.Password))
		next.Password = old.Password
		next.Exec(oneRow + "; UPDATE t SET n = 50")
		relay := testenv.StartRelay(t, old.Addr)
		h := launch(t, old, old.URLVia(relay.Addr), brisk, "t:n").started()
		pool := h.pool.OpenDB()
		defer func() { _ = pool.Close() }()
		read := func() (n int) {
			if err := pool.QueryRow("SELECT n FROM t").Scan(&n); err != nil {
				t.Fatal(err)
			}
			return n
		}

		// A fill reaches the new server while the stream still reads the old.
		before := h.Visible()
		relay.Retarget(next.Addr)
		if n, visible := read(), h.Visible(); n != 50 || visible != 0 && visible <= before {
			t.Errorf("read %d with Visible still %d", n, visible)
		}
		h.expectRestart()
		h.db = next
		h.run("UPDATE t SET n = 51", "t 50>51")

		// The server is demoted with every connection left open.
		relay.Retarget(old.Addr)
		next.Exec("SET GLOBAL read_only = ON")
		h.expectRestart()
		if n := read(); n != 0 {
			t.Errorf("read %d from the demoted server after a Sync", n)
		}

		// A replica cannot vouch for its primary's commits.
		host, port, _ := strings.Cut(old.Addr, ":")
		if old.Flavor == testenv.MySQL {
			next.Exec(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s; START REPLICA SQL_THREAD", host, port))
		} else {
			end := h.currentSession().tracker.furthest()
			next.Exec(fmt.Sprintf(`CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%s, MASTER_USER='%s', MASTER_PASSWORD='%s',
				MASTER_USE_GTID=no, MASTER_LOG_FILE='%s', MASTER_LOG_POS=%d; START SLAVE`, host, port, old.User, old.Password, end.file, end.offset))
		}
		launch(t, next, next.URL(), brisk, "t:n").expectReason("point mysql.url at the primary")
	})
}

func TestSetupMistakesNameTheirFix(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + `; CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
			CREATE TABLE part (id INT) ENGINE=MyISAM; CREATE TABLE merged (id INT) ENGINE=MERGE UNION=(part);
			CREATE DATABASE unlogged; CREATE TABLE unlogged.t (id INT);
			CREATE USER few IDENTIFIED BY 'secret'; GRANT SELECT ON child TO few; GRANT SELECT ON merged TO few; GRANT SELECT ON unlogged.* TO few`)
		url := "mysql://few:secret@" + db.Addr + "/" + db.Schema
		launch(t, db, strings.Replace(url, "secret", "wrong", 1), brisk).expectReason("check the user and password")
		launch(t, db, url+"x", brisk).expectReason("check the database's name")

		h := launch(t, db, url, brisk, "t:id", "child:id", "merged:id")
		h.expectReason("SHOW ")
		db.Exec("GRANT REPLICATION CLIENT ON *.* TO few")
		h.expectReason("reading the binlog was denied: run GRANT REPLICATION SLAVE")
		db.Exec("GRANT REPLICATION SLAVE ON *.* TO few")
		h.sync()
		calls := strings.Join(h.take(), "\n")
		for _, want := range []string{"GRANT SELECT ON `shop`.`t`", "changes cascade into shop.child from shop.t", "use InnoDB"} {
			if !strings.Contains(calls, want) {
				t.Errorf("no %q in:\n%s", want, calls)
			}
		}
		db.Exec("GRANT SELECT ON t TO few")
		h.eventually("the grant is noticed", func() bool { h.recorder.mu.Lock(); defer h.recorder.mu.Unlock(); return len(h.lines) == 2 })
		h.expect("t defined", "child defined")

		ignored := h.parse("t:id")
		ignored[0].Table.Database = "unlogged"
		h.SetWatches(ignored)
		h.expect("t problem: database unlogged is left out of the binlog…")
	}, "--binlog-ignore-db=unlogged")
}

func TestBinlogOff(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		h := launch(t, db, db.URL(), brisk, "t:id")
		h.expectReason("restart the server with --log-bin")
		if calls := h.take(); h.Visible() != 0 || len(calls) < 2 || calls[1] != "t defined" {
			t.Errorf("Visible is %d and the sink got %q; want the table defined for uncached reads", h.Visible(), calls)
		}
	}, "--skip-log-bin")
}

func TestServerSettings(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + `; CREATE TABLE Mixed (id INT, note TEXT, c CHAR(5));
			SET GLOBAL sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES', GLOBAL sql_quote_show_create = OFF, GLOBAL sql_select_limit = 1;
			CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)`)
		h := follow(t, db, db.URL(), "Mixed:id,c", "child:id")
		h.run("INSERT INTO Mixed VALUES (1, '', 'a'); DELETE FROM t", "Mixed >1,a", "child 1>>")
		for _, checksum := range []string{"NONE", "CRC32"} {
			h.run("SET GLOBAL binlog_checksum = "+checksum+"; UPDATE Mixed SET note = '"+checksum+"'", "Mixed 1,a>1,a")
		}
		h.run("SET GLOBAL binlog_row_metadata = FULL; UPDATE Mixed SET id = 2", "Mixed 1,a>2,a")
		if db.Flavor == testenv.MariaDB {
			h.run("SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10; UPDATE Mixed SET note = REPEAT('x', 500)", "Mixed 2,a>2,a")
			h.run("INSERT INTO Mixed VALUES (3, REPEAT('x', 500), ''); DELETE FROM Mixed WHERE id = 3", "Mixed >3,", "Mixed 3,>")
			h.run("ALTER TABLE Mixed MODIFY id INT COMMENT 'long enough to be compressed'", "Mixed defined")
			h.run("SET GLOBAL mysql56_temporal_format = OFF; ALTER TABLE Mixed ADD old DATETIME(3) FIRST", "Mixed defined")
			h.run("UPDATE Mixed SET id = 4; UPDATE Mixed SET id = 5", "Mixed whole", "Mixed defined", "Mixed whole")
		} else {
			db.Exec(`SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE`)
			h.run("UPDATE Mixed SET id = 3", "Mixed 2,a>3,a")
		}
	}, "--transaction-isolation=READ-UNCOMMITTED")
}
