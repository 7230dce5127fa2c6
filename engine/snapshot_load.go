package engine

import (
	"bytes"
	"fmt"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// originAux is the remark in which a snapshot names the logs that continue it.
const (
	originAux    = "tiercel-log"
	originFormat = "%x %d"
)

// loadSnapshot fills an empty engine. Keys whose time has come are loaded too, since the log may
// have extended their lives.
func (e *Engine) loadSnapshot(file *rdb.Decoder) (from wal.Origin, err error) {
	d := &valueLoader{Decoder: file}
	var item rdb.Item
	var texts textBatch
	for d.Next(&item) {
		switch {
		case item.Kind == rdb.Aux:
			d.readOrigin(&item, &from)
		case item.Kind == rdb.Function:
			if source := d.Bytes(); d.Err() == nil {
				if err := e.loadLibrarySource(string(source)); err != nil {
					d.Fail("a function library does not load: %w", err)
				}
			}
		case item.DB >= len(e.dbs):
			d.Fail("it has keys in database %d, and the last is %d", item.DB, len(e.dbs)-1)
		case item.Kind == rdb.String:
			if db := e.dbs[item.DB]; !db.loadLongText(&item, d) {
				texts.add(db, &item, d.Bytes(), d)
			}
		default:
			e.dbs[item.DB].loadKey(&item, d)
		}
	}
	texts.store(d)
	if from == (wal.Origin{}) {
		from = wal.Imported(d.Checksum())
	}
	return from, d.Err()
}

// readOrigin reads the value of a remark, and sets from if it is the origin.
func (l *valueLoader) readOrigin(item *rdb.Item, from *wal.Origin) {
	if value := l.Bytes(); string(item.Key) == originAux {
		if _, err := fmt.Sscanf(string(value), originFormat, &from.History, &from.Log); err != nil {
			l.Fail("%s is %q: %w", originAux, value, err)
		}
	}
}

const repeatedKey = "a key comes twice"

func (db *database) loadKey(item *rdb.Item, d *valueLoader) {
	if db.keys.Find(item.Key).Exists() {
		d.Fail(repeatedKey)
	} else {
		db.finishLoading(item.Key, d.load(db, item.Key, item.Kind), item.ExpireAt)
	}
	if cap(d.gathered) > keptByLoad {
		d.gathered = nil
	}
	db.engine.compactLoaded()
}

// loadLongText reads a long string, or the filter in it, straight into the arena. It leaves all else to loadText.
func (db *database) loadLongText(item *rdb.Item, d *valueLoader) (loaded bool) {
	size, start := d.PeekLong()
	switch payload, wrapped := bytes.CutPrefix(start, []byte(wrappedValue)); {
	case size == 0 || db.keys.Find(item.Key).Exists() || wrapped && !rdb.StartsBloom(payload):
		return false
	case wrapped:
		d.EnterLong(size, len(wrappedValue), func(kind rdb.Kind) { db.finishLoading(item.Key, d.load(db, item.Key, kind), item.ExpireAt) })
	default:
		d.ReadLong(db.put(item.Key, hashtable.Entry{}, hashtable.Shape{Kind: kindString, ExpireAt: item.ExpireAt}, size).Value())
	}
	return true
}

func (db *database) finishLoading(key []byte, e hashtable.Entry, expireAt int64) {
	if e.Exists() && expireAt != 0 {
		db.keys.SetExpireAt(e, expireAt)
	}
	if db.engine.hashesExpire {
		db.scheduleFields(key)
	}
}

// A textBatch holds short strings back, so that the cache misses of their insertions overlap.
type textBatch struct {
	db    *database
	texts []loadedText
	bytes []byte
}

type loadedText struct {
	key, value []byte
	expireAt   int64
}

func (b *textBatch) add(db *database, item *rdb.Item, value []byte, d *valueLoader) {
	const batchTexts, longest = 32, 1 << 10
	if len(item.Key)+len(value) > longest {
		db.loadText(loadedText{item.Key, value, item.ExpireAt}, d)
		return
	}
	if db != b.db || len(b.texts) == batchTexts {
		b.store(d)
	}
	start := len(b.bytes)
	b.db, b.bytes = db, append(append(b.bytes, item.Key...), value...)
	b.texts = append(b.texts, loadedText{b.bytes[start:][:len(item.Key)], b.bytes[start+len(item.Key):], item.ExpireAt})
}

func (b *textBatch) store(d *valueLoader) {
	if len(b.texts) > 0 && b.db.keys.WorthPrefetching() {
		for _, text := range b.texts {
			b.db.keys.AddPrefetch(text.key)
		}
		b.db.keys.Prefetch()
	}
	for _, text := range b.texts {
		b.db.loadText(text, d)
	}
	b.texts, b.bytes = b.texts[:0], b.bytes[:0]
}

func (db *database) loadText(text loadedText, d *valueLoader) {
	if db.keys.Find(text.key).Exists() {
		d.Fail(repeatedKey)
		return
	}
	if payload, wrapped := bytes.CutPrefix(text.value, []byte(wrappedValue)); wrapped {
		if e := db.loadWrapped(text.key, payload); e.Exists() {
			db.finishLoading(text.key, e, text.expireAt)
			return
		}
	}
	db.putValue(text.key, hashtable.Entry{}, hashtable.Shape{Kind: kindString, ExpireAt: text.expireAt}, text.value)
}

// loadWrapped returns the zero Entry for a string that only starts like a wrapped value, as one
// that was written to Redis may.
func (db *database) loadWrapped(key, payload []byte) hashtable.Entry {
	e, err := db.loadPayload(key, payload)
	if err != nil && e.Exists() {
		db.remove(e)
		return hashtable.Entry{}
	}
	return e
}
