package engine

import (
	"bytes"
	"fmt"
	"io"

	"github.com/tiercel-cache/tiercel/engine/journal"
	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/engine/rdb"
)

// originAux is the remark in which a snapshot names the logs that continue it.
const (
	originAux    = "tiercel-log"
	originFormat = "%x %d"
)

// loadSnapshot fills an empty engine. Keys whose time has come are loaded too, since the log may
// have extended their lives.
func (e *Engine) loadSnapshot(file io.Reader, size int64) (from journal.Origin, err error) {
	d := &loader{Decoder: rdb.OpenFile(file, size)}
	var item rdb.Item
	for d.Next(&item) {
		switch {
		case item.Kind == rdb.Aux:
			if value := d.Bytes(); string(item.Key) == originAux {
				if _, err := fmt.Sscanf(string(value), originFormat, &from.History, &from.Log); err != nil {
					d.Fail("%s is %q: %w", originAux, value, err)
				}
			}
		case item.Kind == rdb.Function:
			if source := d.Bytes(); d.Err() == nil {
				if err := e.loadLibrarySource(string(source)); err != nil {
					d.Fail("a function library does not load: %w", err)
				}
			}
		case item.DB >= len(e.dbs):
			d.Fail("it has keys in database %d, and the last is %d", item.DB, len(e.dbs)-1)
		default:
			e.dbs[item.DB].loadKey(&item, d)
		}
	}
	if from == (journal.Origin{}) {
		from = journal.Imported(d.Checksum())
	}
	return from, d.Err()
}

func (db *database) loadKey(item *rdb.Item, d *loader) {
	var e packed.Entry
	switch key := item.Key; {
	case db.keys.Find(key).Exists():
		d.Fail("a key comes twice")
	case item.Kind != rdb.String:
		e = d.load(db, key, item.Kind)
	default:
		value := d.Bytes()
		if payload, wrapped := bytes.CutPrefix(value, []byte(wrappedValue)); wrapped {
			e = db.loadWrapped(key, payload)
		}
		if !e.Exists() {
			db.putValue(key, e, packed.Shape{Kind: kindString, Deadline: item.Deadline}, value)
		}
	}
	if !e.Exists() {
		return
	}
	if item.Deadline != 0 {
		db.keys.SetDeadline(e, item.Deadline)
	}
	if db.engine.hashesExpire {
		db.scheduleFields(item.Key)
	}
}

// loadWrapped returns the zero Entry for a string that only starts like a wrapped value, as one
// that was written to Redis may.
func (db *database) loadWrapped(key, payload []byte) packed.Entry {
	e, err := db.loadPayload(key, payload)
	if err != nil && e.Exists() {
		db.remove(e)
		return packed.Entry{}
	}
	return e
}
