package binlog

import (
	"bytes"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// verdict says whether a table has changed in a way that the log does not show.
type verdict uint8

const (
	intact verdict = iota
	// doubtful may have changed, if a statement that the server has counted does not turn up in the log.
	doubtful
	changed
)

// tableState is a table as it was when its copies were last known to be right, and what the log has said of it since.
type tableState struct {
	stats    tableStats
	readAt   time.Duration // just before stats was read
	visible  source.Seq    // as of then
	inserted int64         // the server's count, from before then
	unlogged ddlCounts     // the statements that are known not to have changed it, or that it was dropped for
	locked   bool          // its statistics could not be read last time
	dropped  bool          // and its copies have been dropped for that

	mapID     uint64 // the number of its last table map, or 0
	mapBody   []byte
	newMap    bool // it has had a first table map, or one with another number
	reopened  bool // the latter: DDL makes the server open a table again, and so does FLUSH TABLES
	reread    bool // its definition is to be compared with the server's
	redefined bool // and was found to differ
}

// noteMap takes the table map of some logged rows.
func (t *tableState) noteMap(m *tableMap) {
	if m.id == t.mapID && bytes.Equal(m.columns, t.mapBody) {
		return
	}
	t.newMap, t.reopened, t.reread = true, t.reopened || t.mapID != 0, true
	t.mapID, t.mapBody = m.id, bytes.Clone(m.columns)
}

// evidence is what is known of a table now.
type evidence struct {
	stats    tableStats
	balance  *ddlBalance
	inserted int64
	written  bool // the log has changes to it that may have been committed since it was last read
	watched  bool // its rows matter, and not only its foreign keys
}

func (t *tableState) judge(e evidence) verdict {
	was, is := t.stats, e.stats
	switch {
	case t.redefined || is.Engine != was.Engine || is.Created != was.Created:
		return changed
	case is.Engine == "" || is.Engine == "VIEW":
		return intact
	case (was.JustCreated || was.Created == 0) && (t.rose(e, ddlCreate) || t.rose(e, ddlAlter) || t.rose(e, ddlRename)),
		e.watched && (t.mayBeTruncated(e) || t.mayBeAltered(e)):
		return doubtful
	}
	return intact
}

// rose reports whether an unlogged statement has started since the table was last judged.
func (t *tableState) rose(e evidence, kind ddlKind) bool {
	return e.balance.unlogged[kind] > t.unlogged[kind]
}

// mayBeTruncated looks for a TRUNCATE, which leaves CREATE_TIME as it is.
func (t *tableState) mayBeTruncated(e evidence) bool {
	was, is, innoDB := t.stats, e.stats, e.stats.Engine == "InnoDB"
	// A table that was emptied holds only rows that were inserted since. Twice that allows for the estimate.
	if inserted := e.inserted - t.inserted; !e.balance.outstanding(ddlTruncate) || innoDB && inserted >= 0 && is.Rows > 2*inserted {
		return false
	}
	moved := is.Updated != was.Updated || is.Rows != was.Rows
	if t.rose(e, ddlTruncate) {
		return moved || was.JustUpdated || is.Rows == 0 || !innoDB
	}
	// One that started earlier may have waited for a lock until now.
	return moved && (!e.written || is.Rows == 0) || t.newMap
}

// mayBeAltered looks for the forms of ALTER and RENAME that leave CREATE_TIME as it is: those on
// partitions and tablespaces, a swap of two tables that were created together, and the DISABLE KEYS
// with which a dump of data alone starts.
func (t *tableState) mayBeAltered(e evidence) bool {
	was, is := t.stats, e.stats
	altered, renamed := t.rose(e, ddlAlter), t.rose(e, ddlRename)
	switch {
	case !e.balance.outstanding(ddlAlter) && !e.balance.outstanding(ddlRename):
		return false
	case t.reopened, !e.written && is.Updated != was.Updated, !e.written && is.Rows != was.Rows && (altered || renamed || was.JustUpdated):
		return true
	}
	// A table that has not been written since it was created looks like any other that was created with it.
	return altered && (is.Partitioned || is.Engine != "InnoDB") || renamed && is.Updated <= is.Created+1
}
