// Package unlogged decides whether a table has changed in a way that the binlog does not show.
//
// The server's counters say that some DDL has started, but not on which table or when it ends. The
// tables' statistics say which has changed, but not always. So the counters say how much to suspect.
package unlogged

import (
	"bytes"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// Verdict is the result of Classify.
type Verdict uint8

// The verdicts.
const (
	Intact Verdict = iota
	// Suspect may have changed, if a statement that the server has counted does not turn up in the log.
	Suspect
	Changed
)

// TableStats is what information_schema says of a table without reading it. The zero value stands for
// a table that is missing, or hidden from the user.
type TableStats struct {
	Engine      string `json:",omitempty"` // "VIEW" for a view
	Partitioned bool   `json:",omitempty"`
	Rows        int64  `json:",omitempty"` // an estimate, which counts an insert before its commit
	// Created moves for most DDL, and Updated for a commit. Both are in whole seconds of the server's clock, or 0.
	Created int64 `json:",omitempty"`
	Updated int64 `json:",omitempty"`
	// These say that the second had not ended, so a later change may leave the time as it is.
	JustCreated bool `json:",omitempty"`
	JustUpdated bool `json:",omitempty"`
}

// TableState is a table as it was when its cached rows were last known to be right, and what the log has said of it since.
type TableState struct {
	Stats    TableStats
	ReadAt   time.Duration // just before Stats was read
	Visible  source.Seq    // as of then
	Inserted int64         // the server's count, from before then
	Unlogged Counts        // the statements that are known not to have changed it, or that it was dropped for
	Locked   bool          // its statistics could not be read last time
	Dropped  bool          // and its cached rows have been dropped for that
	// RebuiltAt is when the log last showed DDL that kept its rows but may have moved Created, or 0 if Stats is from after that.
	RebuiltAt time.Duration

	MapID     uint64 // the number of its last table map, or 0
	MapBody   []byte
	NewMap    bool // it has had a first table map, or one with another number
	Reopened  bool // the latter: DDL makes the server open a table again, and so does FLUSH TABLES
	Reread    bool // its definition is to be compared with the server's
	Redefined bool // and was found to differ
}

// NoteMap takes the table map of some logged rows.
func (t *TableState) NoteMap(id uint64, columns []byte) {
	if id == t.MapID && bytes.Equal(columns, t.MapBody) {
		return
	}
	t.NewMap, t.Reopened, t.Reread = true, t.Reopened || t.MapID != 0, true
	t.MapID, t.MapBody = id, bytes.Clone(columns)
}

// Evidence is what is known of a table now.
type Evidence struct {
	Stats    TableStats
	Balance  *Balance
	Inserted int64
	Written  bool // the log has changes to it that may have been committed since it was last read
	Watched  bool // its rows matter, and not only its foreign keys
}

// Classify compares the table with what is known of it now.
func (t *TableState) Classify(e Evidence) Verdict {
	was, is := t.Stats, e.Stats
	switch {
	case t.Redefined || is.Engine != was.Engine || is.Created != was.Created && t.RebuiltAt == 0:
		return Changed
	case is.Engine == "" || is.Engine == "VIEW":
		return Intact
	case (was.JustCreated || was.Created == 0 || t.RebuiltAt != 0) && (t.Rose(e, Create) || t.Rose(e, Alter) || t.Rose(e, Rename)),
		e.Watched && (t.mayBeTruncated(e) || t.mayBeAltered(e)):
		return Suspect
	}
	return Intact
}

// Rose reports whether an unlogged statement has started since the table was last classified.
func (t *TableState) Rose(e Evidence, kind Kind) bool {
	return e.Balance.Unlogged[kind] > t.Unlogged[kind]
}

// mayBeTruncated looks for a TRUNCATE, which leaves CREATE_TIME as it is.
func (t *TableState) mayBeTruncated(e Evidence) bool {
	was, is, innoDB := t.Stats, e.Stats, e.Stats.Engine == "InnoDB"
	// A table that was emptied holds only rows that were inserted since. Twice that allows for the estimate.
	if inserted := e.Inserted - t.Inserted; !e.Balance.Outstanding(Truncate) || innoDB && inserted >= 0 && is.Rows > 2*inserted {
		return false
	}
	moved := is.Updated != was.Updated || is.Rows != was.Rows
	if t.Rose(e, Truncate) {
		return moved || was.JustUpdated || is.Rows == 0 || !innoDB
	}
	// One that started earlier may have waited for a lock until now.
	return moved && (!e.Written || is.Rows == 0) || t.NewMap
}

// mayBeAltered looks for the forms of ALTER and RENAME that leave CREATE_TIME as it is: those on
// partitions and tablespaces, a swap of two tables that were created together, and the DISABLE KEYS
// with which a dump of data alone starts.
func (t *TableState) mayBeAltered(e Evidence) bool {
	was, is := t.Stats, e.Stats
	altered, renamed := t.Rose(e, Alter), t.Rose(e, Rename)
	switch {
	case !e.Balance.Outstanding(Alter) && !e.Balance.Outstanding(Rename):
		return false
	case t.Reopened, !e.Written && is.Updated != was.Updated, !e.Written && is.Rows != was.Rows && (altered || renamed || was.JustUpdated):
		return true
	}
	// A table that has not been written since it was created looks like any other that was created with it.
	return altered && (is.Partitioned || is.Engine != "InnoDB") || renamed && is.Updated <= is.Created+1
}
