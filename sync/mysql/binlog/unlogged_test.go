package binlog

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

func TestJudge(t *testing.T) {
	quiet := tableStats{Engine: "InnoDB", Rows: 10, Created: 100, Updated: 200}
	type scene struct {
		tableState
		evidence
	}
	started := func(s *scene, kind ddlKind) { s.balance.unlogged[kind]++ }
	startedEarlier := func(s *scene, kind ddlKind) { started(s, kind); s.unlogged[kind]++ }
	write := func(s *scene) { s.evidence.stats.Updated++; s.written = true }
	for _, c := range []struct {
		name string
		set  func(*scene)
		want verdict
	}{
		{"nothing", func(*scene) {}, intact},
		{"created again", func(s *scene) { s.evidence.stats.Created++ }, changed},
		{"dropped", func(s *scene) { s.evidence.stats = tableStats{} }, changed},
		{"another definition", func(s *scene) { s.redefined = true }, changed},
		{"flushed", func(s *scene) { write(s); s.newMap, s.reopened = true, true }, intact},
		{"a temporary table beside writes", func(s *scene) { started(s, ddlCreate); started(s, ddlDrop); write(s) }, intact},
		{"a CREATE in its first second", func(s *scene) { started(s, ddlCreate); s.tableState.stats.JustCreated = true }, doubtful},
		{"a TRUNCATE elsewhere", func(s *scene) { started(s, ddlTruncate) }, intact},
		{"a TRUNCATE beside writes", func(s *scene) { started(s, ddlTruncate); write(s) }, doubtful},
		{"a TRUNCATE beside writes to a large table", func(s *scene) { started(s, ddlTruncate); write(s); s.evidence.stats.Rows = 1000 }, intact},
		{"a TRUNCATE in the second of a write", func(s *scene) { started(s, ddlTruncate); s.tableState.stats.JustUpdated = true }, doubtful},
		{"counters reset", func(s *scene) { started(s, ddlTruncate); write(s); s.evidence.inserted = -1 }, doubtful},
		{"writes after a TRUNCATE elsewhere", func(s *scene) { startedEarlier(s, ddlTruncate); write(s) }, intact},
		{"a late TRUNCATE", func(s *scene) { startedEarlier(s, ddlTruncate); write(s); s.evidence.stats.Rows = 0 }, doubtful},
		{"a late TRUNCATE and logged rows", func(s *scene) { startedEarlier(s, ddlTruncate); write(s); s.newMap = true }, doubtful},
		{"a late TRUNCATE and unlogged rows", func(s *scene) { startedEarlier(s, ddlTruncate); s.evidence.stats.Updated++ }, doubtful},
		{"a parent's TRUNCATE", func(s *scene) { started(s, ddlTruncate); s.evidence.stats.Rows, s.watched = 0, false }, intact},
		{"an ALTER elsewhere beside writes", func(s *scene) { started(s, ddlAlter); write(s) }, intact},
		{"an ALTER with partitions", func(s *scene) { started(s, ddlAlter); s.evidence.stats.Partitioned = true }, doubtful},
		{"an ALTER and unlogged rows", func(s *scene) { startedEarlier(s, ddlAlter); s.evidence.stats.Updated++ }, doubtful},
		{"a RENAME elsewhere", func(s *scene) { started(s, ddlRename) }, intact},
		{"a RENAME and a new table map", func(s *scene) { startedEarlier(s, ddlRename); write(s); s.reopened = true }, doubtful},
	} {
		s := scene{tableState{stats: quiet}, evidence{stats: quiet, balance: &ddlBalance{}, inserted: 50, watched: true}}
		if c.set(&s); s.judge(s.evidence) != c.want {
			t.Errorf("%s: got verdict %d, want %d", c.name, s.judge(s.evidence), c.want)
		}
	}
}

func TestRestoreEnds(t *testing.T) {
	state := &tableState{stats: tableStats{Engine: "InnoDB"}}
	r := newRestore(state.stats, 0)
	for i, step := range []struct {
		at                    time.Duration
		rows, updated, logged int64
		written, want         bool
	}{
		{at: time.Second},
		{at: 2 * time.Hour, rows: 5, updated: 1, want: true},
		{at: 2*time.Hour + time.Second, rows: 5, updated: 2, written: true, want: true},
		{at: 2*time.Hour + time.Minute, rows: 5, updated: 2},
		{at: 2*time.Hour + 2*time.Minute, rows: 6, updated: 3, logged: 1, written: true},
		{at: 2*time.Hour + 3*time.Minute, rows: 8, updated: 4, logged: 1, written: true, want: true},
		{at: 2*time.Hour + 3*time.Minute + time.Second, rows: 8, updated: 5, written: true, want: true},
		{at: 2*time.Hour + 4*time.Minute, rows: 8, updated: 5},
		{at: 3 * time.Hour, rows: 9, updated: 5, want: true}, // not yet committed
		{at: 3*time.Hour + time.Second, rows: 9, updated: 6, logged: 1, written: true},
	} {
		r.logged += step.logged
		stats := tableStats{Engine: "InnoDB", Rows: step.rows, Updated: step.updated}
		if got := r.wrote(state, evidence{stats: stats, written: step.written}, step.at); got != step.want {
			t.Errorf("step %d: got %v", i, got)
		}
		state.stats, state.readAt = stats, step.at
	}
}

func TestBalanceForgets(t *testing.T) {
	var b ddlBalance
	for i, step := range []struct {
		unlogged int64
		at       time.Duration
		want     bool
	}{{1, time.Second, true}, {0, 2 * time.Second, false}, {-1, 3 * time.Second, false}, {0, time.Hour, true}, {0, 2 * time.Hour, false}} {
		if b.update(ddlCounts{ddlAlter: step.unlogged}, step.at); b.outstanding(ddlAlter) != step.want || b.anyOutstanding() != step.want {
			t.Errorf("step %d: %+v", i, b)
		}
	}
}

func FuzzCountedAs(f *testing.F) {
	for _, seed := range []string{"CREATE ALGORITHM=MERGE DEFINER=`a`@`b` SQL SECURITY INVOKER VIEW v AS SELECT 1", "DROP ALGORITHM", "ALTER USER a DEFAULT ROLE b"} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, statement []byte, mariaDB bool) {
		setsDefaultRole(statement)
		if kind, _ := countedAs(statement, mariaDB); kind >= ddlKinds {
			t.Errorf("got kind %d", kind)
		}
	})
}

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
		var before ddlCounts
		locked(func() { before = r.balance.unlogged })
		db.Exec(`CREATE TABLE a (n INT); CREATE TABLE b SELECT * FROM a; CREATE TABLE c LIKE a; /* note */ TRUNCATE a; ALTER TABLE a ADD m INT;
			CREATE INDEX i ON a (n); RENAME TABLE a TO d; DROP TABLES b, c, d; CREATE DATABASE e; DROP SCHEMA e;
			CREATE VIEW v AS SELECT 1 n; ALTER VIEW v AS SELECT 2 n; CREATE OR REPLACE SQL SECURITY INVOKER VIEW v AS SELECT 3 n; DROP VIEW v;
			CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1; DROP FUNCTION f; CREATE PROCEDURE p() DO 1; DROP PROCEDURE p`)
		until("everything")
		locked(func() {
			if r.balance.unlogged != before {
				t.Errorf("the counts of unlogged statements went from %v to %v", before, r.balance.unlogged)
			}
		})

		// A new table map has the definition compared, whatever the counters say.
		locked(func() {
			for _, p := range r.plans {
				outdated := *p.table
				outdated.Unique = nil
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

		var sent Checkpoint
		checkpoint := h.Checkpoint()
		if text, err := json.Marshal(checkpoint); err != nil || json.Unmarshal(text, &sent) != nil || !reflect.DeepEqual(sent, checkpoint) {
			t.Errorf("%+v was sent as %s: %v", checkpoint, text, err)
		}
		sent.Baseline = nil
		next := prepare(t, db, db.URL(), Config{}, "t:id")
		next.ResumeFrom(sent)
		t.Cleanup(next.start())
		next.expectRestart()

		// DDL holds its lock until a replica has acknowledged it.
		db.HoldNextCommit(patience)
		defer db.ReleaseCommit()
		go func() { _, _ = db.DB.Exec("ALTER TABLE bystander ADD n INT") }()
		names := []schema.Name{{Database: db.Schema, Table: "t"}, {Database: db.Schema, Table: "bystander"}, {Database: db.Schema, Table: "😀"}}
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
