package binlog

import (
	"context"
	"sync"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/sync/mysql/rowevent"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// The flags of MariaDB's GTID event.
const (
	mariadbStandalone = 1 // one statement, with no COMMIT after it
	mariadbPreparedXA = 64
)

// reader turns events into calls of the sink. It outlives a session for as
// long as the log can be resumed from its checkpoint.
type reader struct {
	generation uint64
	log        logState

	mu      sync.Mutex // orders events with changes of the watches
	session *session

	at          position // the end of the last event
	checkpoint  position // the end of the last event outside a transaction
	fileCreated uint32   // tells the checkpoint's file from a later one of its name
	verified    bool     // this session's stream has passed that test

	seq       source.Seq
	reported  source.Seq // the last that the sink was told of
	allWhole  source.Seq // the last for which everything changed
	inside    bool       // a transaction has begun and not ended
	multi     bool       // and lasts until a COMMIT
	warnedDML bool
	isCut     bool // only the start of the event is here

	catalog
	unloggedCheck
	indirections indirections

	maps     rowevent.TableMaps
	decoder  rowevent.Decoder
	tableKey []byte // a buffer
	xa       preparedSet
	inflater *zstd.Decoder
	inflated memory.Reservation
}

func newReader(generation uint64, log logState) *reader {
	return &reader{generation: generation, log: log, checkpoint: log.end}
}

// attach readies the reader for a new stream, which starts at the checkpoint.
func (r *reader) attach(s *session, start source.Seq) {
	r.session, r.seq, r.at = s, start, r.checkpoint
	r.verified, r.inside, r.multi, r.xa.open = false, false, false, nil
	r.maps.Reset()
	r.inflated.Budget = s.Memory
	s.tracker.holdWatermark(r.definedAt)
}

// read applies one event of the stream, off whose end so many bytes were cut.
func (r *reader) read(ctx context.Context, e *replication.BinlogEvent, cut int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.inflated.Release()
	e.Header.EventSize += uint32(cut)
	r.isCut = cut > 0
	h, wasInside := e.Header, r.inside
	switch event := e.Event.(type) {
	case *replication.RotateEvent:
		if err := r.rotate(string(event.NextLogName), event.Position); err != nil {
			return err
		}
	case *replication.FormatDescriptionEvent:
		if r.fileCreated != 0 && r.fileCreated != h.Timestamp {
			return gapf("the binlog was reset: %s is not the file that was being read", r.at.file)
		}
		// Identities count whole seconds, and MariaDB can restart within one.
		if event.CreateTimestamp != 0 && h.LogPos != 0 {
			return gapf("the server restarted")
		}
		r.fileCreated, r.verified = h.Timestamp, true
		r.moveTo(h)
	case *replication.GenericEvent:
		if h.EventType == replication.HEARTBEAT_EVENT || h.EventType == replication.HEARTBEAT_LOG_EVENT_V2 {
			return nil
		}
		if r.isCut && !survivesCutting(h.EventType) {
			return errTooLarge(int(h.EventSize))
		}
		if err := r.apply(ctx, h.EventType, h.Flags, event.Data); err != nil {
			return err
		}
		r.moveTo(h)
	}
	if !r.inside {
		r.checkpoint = r.at
	}
	if r.verified {
		r.session.tracker.advance(r.at, wasInside && !r.inside, r.reported)
	}
	return nil
}

// survivesCutting reports whether the start of an event says enough.
func survivesCutting(kind replication.EventType) bool {
	_, isRows := rowevent.Formats[kind]
	return isRows || kind == replication.ROWS_QUERY_EVENT || kind == replication.MARIADB_ANNOTATE_ROWS_EVENT ||
		kind == replication.BEGIN_LOAD_QUERY_EVENT || kind == replication.APPEND_BLOCK_EVENT
}

func (r *reader) rotate(file string, offset uint64) error {
	next, err := newPosition(file, offset)
	switch {
	case err != nil || next == r.at: // the server announces each file as it opens it
		return err
	case next.number <= r.at.number:
		return gapf("the binlog moved back from %s to %s", r.at, next)
	}
	r.at, r.fileCreated = next, 0
	return nil
}

// moveTo goes to an event's end. Its header has only the low 32 bits of that,
// and none for events that the server makes up or, from MariaDB 11.4, for
// those within a transaction.
func (r *reader) moveTo(h *replication.EventHeader) {
	switch step := int32(h.LogPos - uint32(r.at.offset)); {
	case h.Flags&replication.LOG_EVENT_ARTIFICIAL_F != 0:
	case h.EventType == replication.MARIADB_START_ENCRYPTION_EVENT && uint64(h.LogPos) <= r.at.offset: // resent from the file's head
	case h.LogPos == 0:
		if r.inside {
			r.at.offset += uint64(h.EventSize)
		}
	case step > 0:
		r.at.offset += uint64(step)
	}
}

// apply handles an event's body, whether it came alone or in a compressed transaction.
func (r *reader) apply(ctx context.Context, kind replication.EventType, flags uint16, body []byte) error {
	format, isRows := rowevent.Formats[kind]
	if !r.inside && (isRows || kind == replication.QUERY_EVENT) {
		return gapf("the binlog has a change outside any transaction")
	}
	if isRows {
		return r.readRows(ctx, format, body)
	}
	switch kind {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return r.begin(kind, body)
	case replication.TABLE_MAP_EVENT:
		if !r.maps.Add(body) {
			return errMalformed
		}
	case replication.XID_EVENT:
		r.finish()
	case replication.XA_PREPARE_LOG_EVENT:
		r.xa.prepare(len(body) > 0 && body[0] != 0)
		r.finish()
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return r.readStatement(ctx, kind, body)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.readPayload(ctx, body)
	case replication.INCIDENT_EVENT:
		return gapf("the server logged an incident: some changes are missing from the binlog")
	case replication.STOP_EVENT, replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.ROWS_QUERY_EVENT, replication.PREVIOUS_GTIDS_EVENT, replication.IGNORABLE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
		replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		if flags&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return gapf("the binlog has an event of unknown type %d", kind)
		}
	}
	return nil
}

// begin starts a transaction. Both servers open each with a GTID event, anonymous if need be.
func (r *reader) begin(kind replication.EventType, body []byte) (err error) {
	r.inside, r.multi, r.xa.open = true, false, nil
	c := wire.Cursor{Rest: body}
	var gno int64
	switch kind {
	case replication.GTID_EVENT:
		c.Bytes(17) // flags and the server's UUID
		gno = int64(c.Uint(8))
	case replication.GTID_TAGGED_LOG_EVENT:
		var tagged replication.GtidTaggedLogEvent
		if err := tagged.Decode(body); err != nil {
			return gapError{err}
		}
		gno = tagged.GNO
	case replication.MARIADB_GTID_EVENT:
		c.Bytes(12) // sequence number and domain
		flags := c.Uint(1)
		r.multi = flags&mariadbStandalone == 0
		if flags&mariadbPreparedXA != 0 {
			r.xa.begin()
		}
	default:
	}
	if c.Short {
		return errMalformed
	}
	r.seq, err = r.session.tracker.begin(gno)
	return err
}

func (r *reader) finish() { r.inside, r.multi, r.xa.open = false, false, nil }

var errMalformed = gapf("the binlog has an event that cannot be decoded")
