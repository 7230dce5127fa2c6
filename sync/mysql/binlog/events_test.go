package binlog

import (
	"context"
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestPositionsPast4GiB(t *testing.T) {
	r := reader{at: position{offset: 1<<32 - 10}, inside: true}
	r.moveTo(&replication.EventHeader{LogPos: 90, EventSize: 100})
	r.moveTo(&replication.EventHeader{LogPos: 0, EventSize: 30})
	r.moveTo(&replication.EventHeader{LogPos: 200, EventSize: 31})
	if r.at.offset != 1<<32+200 {
		t.Errorf("at %d", r.at.offset)
	}
	early, _ := newPosition("a.b.999999", 9)
	if late, _ := newPosition("a.b.1000000", 4); !early.before(late) {
		t.Error("files are ordered as text")
	}
}

// FuzzEvents mutates what a real server logged. An input is a series of
// events, each a type, a two-byte size and a body.
func FuzzEvents(f *testing.F) {
	db := testenv.StartDatabase(f, testenv.MySQL)
	db.Exec(`CREATE TABLE t (id INT PRIMARY KEY, doc JSON, d DECIMAL(20,4), at DATETIME(3), span TIME(1), c CHAR(3) CHARACTER SET utf16, e SET('a','b'), b BINARY(2));
		CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON UPDATE CASCADE)`)
	h := follow(f, db, db.URL(), "t:id,d,at,span,c,e,b/doc", "child:id")
	start := h.currentSession().tracker.furthest()
	db.Exec(`INSERT INTO t VALUES (1, '{"a":1,"b":"long enough to be worth a diff"}', -1.5, NOW(), '-1:00:00.5', 'é', 'a,b', 'x');
		SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET doc = JSON_SET(doc, '$.a', 2), id = 2;
		XA START 'x'; UPDATE t SET d = 0; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
		SET binlog_transaction_compression = ON; DELETE FROM t`)
	h.sync()
	live := h.currentSession().reader
	logged, err := os.ReadFile(filepath.Join(db.Server().Dir, "data", start.file))
	if err != nil {
		f.Fatal(err)
	}
	var seed []byte
	for rest := logged[start.offset:]; len(rest) > 0; {
		size := binary.LittleEndian.Uint32(rest[9:])
		body := rest[replication.EventHeaderSize : size-replication.BinlogChecksumLength]
		seed = append(binary.LittleEndian.AppendUint16(append(seed, rest[4]), uint16(len(body))), body...)
		rest = rest[size:]
	}
	f.Add(seed)

	f.Fuzz(func(t *testing.T, input []byte) {
		sink := &recorder{}
		s := &session{Follower: New(pool.New(schema.Connector{DSN: &dsn.DSN{}}, patience), slog.New(slog.DiscardHandler))}
		s.sink, s.maxEventSize = sink, 1<<20
		s.tracker = newTracker(s.Follower, 0, start)
		r := newReader(0, logState{})
		r.attach(s, s.tracker.start)
		r.bindings = map[*source.Watch]*binding{}
		live.mu.Lock()
		for w, b := range live.bindings { // without depends, so that DDL asks no server
			r.bindings[w] = &binding{watch: w, table: b.table, columns: b.columns, reads: b.reads}
			for _, c := range b.cascades {
				r.bindings[w].cascades = append(r.bindings[w].cascades, cascade{r.bindings[w], c.Cascade})
			}
		}
		live.mu.Unlock()
		r.replan()
		for c := (wire.Cursor{Rest: input}); len(c.Rest) > 0; {
			kind := replication.EventType(c.Uint(1))
			if body := c.Bytes(c.Uint(2)); kind != replication.GTID_TAGGED_LOG_EVENT { // go-mysql's to decode
				_ = r.apply(context.Background(), kind, 0, body)
			}
		}
		if calls := sink.take(); string(input) == string(seed) && len(calls) != 6 {
			t.Errorf("the unchanged log gave %q", calls)
		}
	})
}
