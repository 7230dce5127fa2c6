package binlog

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestUnlogged(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + "; CREATE TABLE bystander (id INT)")
		h := follow(t, db, db.URL(), "t:id")
		r := h.currentSession().reader
		locked := func(f func()) { r.mu.Lock(); defer r.mu.Unlock(); f() }
		until := func(call string) {
			t.Helper()
			h.eventually("the sink gets "+call, func() bool { h.sync(); return slices.Contains(h.take(), call) })
		}

		// The log accounts for every statement that is in it.
		var before unlogged.Counts
		locked(func() { before = r.balance.Unlogged })
		db.Exec(`CREATE TABLE a (n INT); CREATE TABLE b SELECT * FROM a; CREATE TABLE c LIKE a; /* note */ TRUNCATE a; ALTER TABLE a ADD m INT;
			CREATE INDEX i ON a (n); RENAME TABLE a TO d; DROP TABLES b, c, d; CREATE DATABASE e; DROP SCHEMA e;
			CREATE VIEW v AS SELECT 1 n; ALTER VIEW v AS SELECT 2 n; CREATE OR REPLACE SQL SECURITY INVOKER VIEW v AS SELECT 3 n; DROP VIEW v;
			CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1; DROP FUNCTION f; CREATE PROCEDURE p() DO 1; DROP PROCEDURE p`)
		h.expect()
		locked(func() {
			if r.balance.Unlogged != before {
				t.Errorf("the counts of unlogged statements went from %v to %v", before, r.balance.Unlogged)
			}
		})

		// A new table map has the definition compared, whatever the counters say.
		locked(func() {
			for _, p := range r.plans {
				outdated := *p.table
				outdated.Unique = [][]string{{"n"}}
				p.table = &outdated
			}
		})
		db.Exec("FLUSH TABLES t; UPDATE t SET n = 1")
		until("t defined")

		db.Exec("SET sql_log_bin = 0; ALTER TABLE t ADD first_now TEXT FIRST; SET sql_log_bin = 1; INSERT INTO t VALUES ('', 4, 0)")
		seq := h.Latest()
		until("t defined")
		if last := h.lastSeq(); last < seq || h.Visible() < last {
			t.Errorf("the change has Seq %d, after %d and with %d visible", last, seq, h.Visible())
		}

		var sent source.Checkpoint
		checkpoint := h.Checkpoint()
		if text, err := json.Marshal(checkpoint); err != nil || json.Unmarshal(text, &sent) != nil || !reflect.DeepEqual(sent, checkpoint) {
			t.Errorf("%+v was sent as %s: %v", checkpoint, text, err)
		}
		sent.Baseline = nil
		next := prepare(t, db, db.URL(), options{}, "t:id")
		next.from = sent
		t.Cleanup(next.start())
		next.expectRestart()

		// DDL holds its lock until a replica has acknowledged it.
		db.HoldNextCommit(patience)
		defer db.ReleaseCommit()
		go func() { _, _ = db.DB.Exec("ALTER TABLE bystander ADD n INT") }()
		names := []source.TableName{{Database: db.Schema, Table: "t"}, {Database: db.Schema, Table: "bystander"}, {Database: db.Schema, Table: "😀"}}
		h.eventually("only the locked table is left out", func() bool {
			stats, err := h.currentSession().readStats(t.Context(), names, nil, 200*time.Millisecond)
			if err != nil {
				t.Fatal(err)
			}
			_, read := stats[names[1]]
			return !read && len(stats) == 2 && stats[names[0]].Engine == "InnoDB"
		})
	})
}
