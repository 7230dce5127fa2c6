package unlogged

import "time"

const (
	// restoreQuiet is how long after an unlogged write any change to the table is taken for another.
	restoreQuiet = 2 * time.Second
	// restorePause is how long a restore may leave a table that has rows before it goes on.
	restorePause = time.Hour
)

// Restore follows a table after unlogged DDL, since the same session may go on to fill it.
type Restore struct {
	Until       time.Duration
	activeUntil time.Duration
	Logged      int64 // rows inserted less rows deleted, by the log
	Most        int64 // the most rows that the table has had beyond those
	before      int64 // and how many it had when the writes now suspected began
	certain     bool  // those writes moved UPDATE_TIME with nothing logged
}

// NewRestore starts from the statistics just after the DDL.
func NewRestore(stats TableStats, now time.Duration) *Restore {
	r := &Restore{Until: now + restorePause, Most: stats.Rows}
	if stats.JustUpdated {
		r.activeUntil, r.certain = now+restoreQuiet, true
	}
	return r
}

// NoteRows takes the number of rows that a logged event added, which is negative for a delete. The server's estimate
// stops at zero, and is often zero just after a RENAME, so a delete that it cannot show must not count as a gain.
func (r *Restore) NoteRows(growth int64) { r.Logged = max(r.Logged+growth, -r.Most) }

// Wrote reports whether the table may have had unlogged writes since it was last read.
func (r *Restore) Wrote(t *TableState, e Evidence, now time.Duration) bool {
	was, is := t.Stats, e.Stats
	moved, active := is.Updated != was.Updated, t.ReadAt < r.activeUntil
	certain := moved && !e.Written
	if is.Rows == 0 || certain {
		r.Until = now + restorePause
	}
	// Logged writes move UPDATE_TIME too, so beside them only the number of rows tells.
	unlogged := is.Rows - r.Logged
	if certain || unlogged > r.Most {
		if !active {
			r.before, r.certain = r.Most, false
		}
		r.Most, r.activeUntil, r.certain = unlogged, now+restoreQuiet, r.certain || certain
		return true
	}
	if !r.certain && unlogged <= r.before {
		r.activeUntil = 0 // the rows were a transaction's, which has since been logged or rolled back
		return false
	}
	return active && (moved || was.JustUpdated || is.Rows != was.Rows)
}
