package unlogged

import (
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	quiet := TableStats{Engine: "InnoDB", Rows: 10, Created: 100, Updated: 200}
	type scene struct {
		TableState
		Evidence
	}
	started := func(s *scene, kind Kind) { s.Balance.Unlogged[kind]++ }
	startedEarlier := func(s *scene, kind Kind) { started(s, kind); s.Unlogged[kind]++ }
	write := func(s *scene) { s.Evidence.Stats.Updated++; s.Written = true }
	for _, c := range []struct {
		name string
		set  func(*scene)
		want Verdict
	}{
		{"nothing", func(*scene) {}, Intact},
		{"created again", func(s *scene) { s.Evidence.Stats.Created++ }, Changed},
		{"dropped", func(s *scene) { s.Evidence.Stats = TableStats{} }, Changed},
		{"another definition", func(s *scene) { s.Redefined = true }, Changed},
		{"flushed", func(s *scene) { write(s); s.NewMap, s.Reopened = true, true }, Intact},
		{"a temporary table beside writes", func(s *scene) { started(s, Create); started(s, Drop); write(s) }, Intact},
		{"a CREATE in its first second", func(s *scene) { started(s, Create); s.TableState.Stats.JustCreated = true }, Suspect},
		{"a TRUNCATE elsewhere", func(s *scene) { started(s, Truncate) }, Intact},
		{"a TRUNCATE beside writes", func(s *scene) { started(s, Truncate); write(s) }, Suspect},
		{"a TRUNCATE beside writes to a large table", func(s *scene) { started(s, Truncate); write(s); s.Evidence.Stats.Rows = 1000 }, Intact},
		{"a TRUNCATE in the second of a write", func(s *scene) { started(s, Truncate); s.TableState.Stats.JustUpdated = true }, Suspect},
		{"counters reset", func(s *scene) { started(s, Truncate); write(s); s.Evidence.Inserted = -1 }, Suspect},
		{"writes after a TRUNCATE elsewhere", func(s *scene) { startedEarlier(s, Truncate); write(s) }, Intact},
		{"a late TRUNCATE", func(s *scene) { startedEarlier(s, Truncate); write(s); s.Evidence.Stats.Rows = 0 }, Suspect},
		{"a late TRUNCATE and logged rows", func(s *scene) { startedEarlier(s, Truncate); write(s); s.NewMap = true }, Suspect},
		{"a late TRUNCATE and unlogged rows", func(s *scene) { startedEarlier(s, Truncate); s.Evidence.Stats.Updated++ }, Suspect},
		{"a parent's TRUNCATE", func(s *scene) { started(s, Truncate); s.Evidence.Stats.Rows, s.Watched = 0, false }, Intact},
		{"an ALTER elsewhere beside writes", func(s *scene) { started(s, Alter); write(s) }, Intact},
		{"an ALTER with partitions", func(s *scene) { started(s, Alter); s.Evidence.Stats.Partitioned = true }, Suspect},
		{"an ALTER and unlogged rows", func(s *scene) { startedEarlier(s, Alter); s.Evidence.Stats.Updated++ }, Suspect},
		{"a RENAME elsewhere", func(s *scene) { started(s, Rename) }, Intact},
		{"a RENAME and a new table map", func(s *scene) { startedEarlier(s, Rename); write(s); s.Reopened = true }, Suspect},
	} {
		s := scene{TableState{Stats: quiet}, Evidence{Stats: quiet, Balance: &Balance{}, Inserted: 50, Watched: true}}
		if c.set(&s); s.Classify(s.Evidence) != c.want {
			t.Errorf("%s: got verdict %d, want %d", c.name, s.Classify(s.Evidence), c.want)
		}
	}
}

func TestRestoreEnds(t *testing.T) {
	state := &TableState{Stats: TableStats{Engine: "InnoDB"}}
	r := NewRestore(state.Stats, 0)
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
		r.NoteRows(step.logged)
		stats := TableStats{Engine: "InnoDB", Rows: step.rows, Updated: step.updated}
		if got := r.Wrote(state, Evidence{Stats: stats, Written: step.written}, step.at); got != step.want {
			t.Errorf("step %d: got %v", i, got)
		}
		state.Stats, state.ReadAt = stats, step.at
	}
}

func TestDeletesThatTheEstimateCannotShow(t *testing.T) {
	state := &TableState{Stats: TableStats{Engine: "InnoDB"}} // it has rows all the same
	r := NewRestore(state.Stats, 0)
	for i, step := range []struct {
		logged []int64
		rows   int64
		want   bool
	}{
		{logged: []int64{-1}},
		{logged: []int64{-2, 1}, rows: 1},
		{logged: []int64{-1}, rows: 1, want: true},
	} {
		for _, growth := range step.logged {
			r.NoteRows(growth)
		}
		stats, now := TableStats{Engine: "InnoDB", Rows: step.rows, Updated: int64(i + 1)}, time.Duration(i+1)*time.Second
		if got := r.Wrote(state, Evidence{Stats: stats, Written: true}, now); got != step.want {
			t.Errorf("step %d: got %v", i, got)
		}
		state.Stats, state.ReadAt = stats, now
	}
}

func TestBalanceForgets(t *testing.T) {
	var b Balance
	for i, step := range []struct {
		unlogged int64
		at       time.Duration
		want     bool
	}{{1, time.Second, true}, {0, 2 * time.Second, false}, {-1, 3 * time.Second, false}, {0, time.Hour, true}, {0, 2 * time.Hour, false}} {
		if b.Update(Counts{Alter: step.unlogged}, step.at); b.Outstanding(Alter) != step.want || b.AnyOutstanding() != step.want {
			t.Errorf("step %d: %+v", i, b)
		}
	}
}
