package engine

import (
	"bytes"
	"fmt"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/value"
)

// originAux is the remark in which a snapshot names the logs that continue it.
const (
	originAux    = "tiercel-log"
	originFormat = "%x %d"
)

// loadSnapshot fills an empty engine. Keys whose time has come are loaded too, since the log may
// have extended their lives.
func (e *Engine) loadSnapshot(file *rdb.Decoder) (from wal.Origin, err error) {
	d := &value.Loader{Decoder: file}
	var item rdb.Item
	var texts textBatch
	for d.Next(&item) {
		switch {
		case item.Kind == rdb.Aux:
			readOrigin(d, &item, &from)
		case item.Kind == rdb.Function:
			if source := d.Bytes(); d.Err() == nil {
				if err := e.scripts.LoadLibrary(string(source)); err != nil {
					d.Fail("a function library does not load: %w", err)
				}
			}
		case item.DB >= len(e.ks.DBs):
			d.Fail("it has keys in database %d, and the last is %d", item.DB, len(e.ks.DBs)-1)
		case item.Kind == rdb.String:
			if db := e.ks.DBs[item.DB]; !loadLongText(db, &item, d) {
				texts.add(db, &item, d.Bytes(), d)
			}
		default:
			loadKey(e.ks.DBs[item.DB], &item, d)
		}
	}
	texts.store(d)
	if from == (wal.Origin{}) {
		from = wal.Imported(d.Checksum())
	}
	return from, d.Err()
}

// readOrigin reads the value of a remark, and sets from if it is the origin.
func readOrigin(l *value.Loader, item *rdb.Item, from *wal.Origin) {
	if value := l.Bytes(); string(item.Key) == originAux {
		if _, err := fmt.Sscanf(string(value), originFormat, &from.History, &from.Log); err != nil {
			l.Fail("%s is %q: %w", originAux, value, err)
		}
	}
}

const repeatedKey = "a key comes twice"

func loadKey(db *keyspace.DB, item *rdb.Item, d *value.Loader) {
	if db.Keys.Find(item.Key).Exists() {
		d.Fail(repeatedKey)
	} else {
		finishLoading(db, item.Key, d.Load(db, item.Key, item.Kind), item.ExpireAt)
	}
	if cap(d.Gathered) > keptByLoad {
		d.Gathered = nil
	}
	db.Keyspace.Memory.CompactLoaded()
}

// loadLongText reads a long string, or the filter in it, straight into the arena. It leaves all else to loadText.
func loadLongText(db *keyspace.DB, item *rdb.Item, d *value.Loader) (loaded bool) {
	size, start := d.PeekLong()
	switch payload, wrapped := bytes.CutPrefix(start, []byte(wrappedValue)); {
	case size == 0 || db.Keys.Find(item.Key).Exists() || wrapped && !rdb.StartsBloom(payload):
		return false
	case wrapped:
		d.EnterLong(size, len(wrappedValue), func(kind rdb.Kind) { finishLoading(db, item.Key, d.Load(db, item.Key, kind), item.ExpireAt) })
	default:
		d.ReadLong(db.Put(item.Key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString, ExpireAt: item.ExpireAt}, size).Value())
	}
	return true
}

func finishLoading(db *keyspace.DB, key []byte, e hashtable.Entry, expireAt int64) {
	if e.Exists() && expireAt != 0 {
		db.Keys.SetExpireAt(e, expireAt)
	}
	db.ScheduleFields(key)
}

// A textBatch holds short strings back, so that the cache misses of their insertions overlap.
type textBatch struct {
	db    *keyspace.DB
	texts []loadedText
	bytes []byte
}

type loadedText struct {
	key, value []byte
	expireAt   int64
}

func (b *textBatch) add(db *keyspace.DB, item *rdb.Item, value []byte, d *value.Loader) {
	const batchTexts, longest = 32, 1 << 10
	if len(item.Key)+len(value) > longest {
		loadText(db, loadedText{item.Key, value, item.ExpireAt}, d)
		return
	}
	if db != b.db || len(b.texts) == batchTexts {
		b.store(d)
	}
	start := len(b.bytes)
	b.db, b.bytes = db, append(append(b.bytes, item.Key...), value...)
	b.texts = append(b.texts, loadedText{b.bytes[start:][:len(item.Key)], b.bytes[start+len(item.Key):], item.ExpireAt})
}

func (b *textBatch) store(d *value.Loader) {
	if len(b.texts) > 0 && b.db.Keys.WorthPrefetching() {
		for _, text := range b.texts {
			b.db.Keys.AddPrefetch(text.key)
		}
		b.db.Keys.Prefetch()
	}
	for _, text := range b.texts {
		loadText(b.db, text, d)
	}
	b.texts, b.bytes = b.texts[:0], b.bytes[:0]
}

func loadText(db *keyspace.DB, text loadedText, d *value.Loader) {
	if db.Keys.Find(text.key).Exists() {
		d.Fail(repeatedKey)
		return
	}
	if payload, wrapped := bytes.CutPrefix(text.value, []byte(wrappedValue)); wrapped {
		if e := loadWrapped(db, text.key, payload); e.Exists() {
			finishLoading(db, text.key, e, text.expireAt)
			return
		}
	}
	db.PutValue(text.key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString, ExpireAt: text.expireAt}, text.value)
}

// loadWrapped returns the zero Entry for a string that only starts like a wrapped value, as one
// that was written to Redis may.
func loadWrapped(db *keyspace.DB, key, payload []byte) hashtable.Entry {
	e, err := value.LoadPayload(db, key, payload)
	if err != nil && e.Exists() {
		db.Remove(e)
		return hashtable.Entry{}
	}
	return e
}
