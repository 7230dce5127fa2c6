package binlog

import "time"

const (
	// restoreQuiet is how long after an unlogged write any change to the table is taken for another.
	restoreQuiet = 2 * time.Second
	// restorePause is how long a restore may leave a table that has rows before it goes on.
	restorePause = time.Hour
)

// restore follows a table after unlogged DDL, since the same session may go on to fill it.
type restore struct {
	until       time.Duration
	activeUntil time.Duration
	logged      int64 // rows inserted less rows deleted, by the log
	most        int64 // the most rows that the table has had beyond those
	before      int64 // and how many it had when the writes now suspected began
	certain     bool  // those writes moved UPDATE_TIME with nothing logged
}

func newRestore(stats tableStats, now time.Duration) *restore {
	r := &restore{until: now + restorePause, most: stats.Rows}
	if stats.JustUpdated {
		r.activeUntil, r.certain = now+restoreQuiet, true
	}
	return r
}

// wrote reports whether the table may have had unlogged writes since it was last read.
func (r *restore) wrote(t *tableState, e evidence, now time.Duration) bool {
	was, is := t.stats, e.stats
	moved, active := is.Updated != was.Updated, t.readAt < r.activeUntil
	certain := moved && !e.written
	if is.Rows == 0 || certain {
		r.until = now + restorePause
	}
	// Logged writes move UPDATE_TIME too, so beside them only the number of rows tells.
	unlogged := is.Rows - r.logged
	if certain || unlogged > r.most {
		if !active {
			r.before, r.certain = r.most, false
		}
		r.most, r.activeUntil, r.certain = unlogged, now+restoreQuiet, r.certain || certain
		return true
	}
	if !r.certain && unlogged <= r.before {
		r.activeUntil = 0 // the rows were a transaction's, which has since been logged or rolled back
		return false
	}
	return active && (moved || was.JustUpdated || is.Rows != was.Rows)
}
