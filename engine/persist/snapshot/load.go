package snapshot

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/value"
)

// originAux is the auxiliary field in which a snapshot names the logs that continue it.
const (
	originAux    = "tiercel-log"
	originFormat = "%x %d"
)

// KeptByLoad bounds the buffers that a load reuses. A larger one would take room from the data that follows.
const KeptByLoad = 1 << 20

// A loader goes through the libraries and keys of a file.
type loader struct {
	values *value.Loader
	item   rdb.Item
	from   wal.Origin

	// Short strings are held back, so that the cache misses of their insertions overlap.
	textsDB   *keyspace.DB
	texts     []loadedText
	textBytes []byte
}

type loadedText struct {
	key, value []byte
	expireAt   int64
}

// next reads the start of the next library or key, whose value the caller must read.
func (l *loader) next() bool {
	for l.values.Next(&l.item) {
		if l.item.Kind != rdb.Aux {
			return true
		}
		if text := l.values.Bytes(); string(l.item.Key) == originAux {
			if _, err := fmt.Sscanf(string(text), originFormat, &l.from.History, &l.from.Log); err != nil {
				l.values.Fail("%s is %q: %w", originAux, text, err)
			}
		}
	}
	return false
}

// origin names the logs that continue the file, once all of it is read.
func (l *loader) origin() wal.Origin { return cmp.Or(l.from, wal.Imported(l.values.Checksum())) }

// Load fills an empty keyspace, whose lock it needs. Keys whose time has come are loaded too, since the
// log may have extended their lives.
func (src *Source) Load(file *rdb.Decoder) (wal.Origin, error) {
	l, dbs := &loader{values: &value.Loader{Decoder: file}}, &src.ks.DBs
	src.ks.Arena.Shed = file.Shed
	defer func() { src.ks.Arena.Shed = nil }()
	for item := &l.item; l.next(); {
		switch {
		case item.Kind == rdb.Function:
			if source := file.Bytes(); file.Err() == nil {
				if err := src.libraries.LoadLibrary(string(source)); err != nil {
					file.Fail("a function library does not load: %w", err)
				}
			}
		case item.DB >= len(dbs):
			file.Fail("it has keys in database %d, and the last is %d", item.DB, len(dbs)-1)
		case item.Kind != rdb.String:
			l.loadKey(dbs[item.DB])
		case !l.loadLongText(dbs[item.DB]):
			l.addText(dbs[item.DB], loadedText{item.Key, file.Bytes(), item.ExpireAt})
		}
	}
	l.storeTexts()
	return l.origin(), file.Err()
}

// ScanKeys shows the keys of a file until visit returns false, and keeps no values.
func ScanKeys(file *rdb.Decoder, visit func(*rdb.Item) (more bool)) (wal.Origin, error) {
	// Only loading a collection finds its end, so each passes through a scratch keyspace.
	scratch := keyspace.New(keyspace.Options{})
	defer scratch.Arena.Close()
	scratch.Tick()
	l := &loader{values: &value.Loader{Decoder: file}}
	for item := &l.item; l.next(); {
		if item.Kind == rdb.Function {
			file.Bytes()
			continue
		}
		if !visit(item) {
			break
		}
		db := scratch.NewTempDB()
		l.values.Load(db, item.Key, item.Kind)
		db.Discard()
		for scratch.Objects.Collect(keyspace.EntriesPerStep) {
		}
	}
	return l.origin(), file.Err()
}

const repeatedKey = "a key comes twice"

func (l *loader) loadKey(db *keyspace.DB) {
	item, d := &l.item, l.values
	if db.Keys.Find(item.Key).Exists() {
		d.Fail(repeatedKey)
	} else {
		finishLoading(db, l.loadValue(db, item.Kind), item.ExpireAt)
	}
	if cap(d.Gathered) > KeptByLoad {
		d.Gathered = nil
	}
	db.Keyspace.Memory.CompactLoaded(0)
}

// loadLongText reads a long string, or the filter in it, straight into the arena. It leaves all else to loadText.
func (l *loader) loadLongText(db *keyspace.DB) (loaded bool) {
	item, d := &l.item, l.values
	size, start := d.PeekLong()
	switch payload, wrapped := bytes.CutPrefix(start, []byte(wrappedValue)); {
	case size == 0 || db.Keys.Find(item.Key).Exists() || wrapped && !rdb.StartsBloom(payload):
		return false
	case wrapped:
		d.EnterLong(size, len(wrappedValue), func(kind rdb.Kind) { finishLoading(db, l.loadValue(db, kind), item.ExpireAt) })
	default:
		d.ReadLong(db.Put(item.Key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString, ExpireAt: item.ExpireAt}, size).Value())
	}
	return true
}

// loadValue reads a long key only once, so that it need not stay resident in the file: the value takes shape under another name.
func (l *loader) loadValue(db *keyspace.DB, kind rdb.Kind) hashtable.Entry {
	key := l.item.Key
	if len(key) <= rdb.UsualWindow {
		return l.values.Load(db, key, kind)
	}
	apart := db.Keyspace.NewTempDB()
	defer apart.Discard()
	built := l.values.Load(apart, []byte("value"), kind)
	if !built.Exists() {
		return built
	}
	defer apart.Keys.Remove(built)
	return db.PutValue(key, hashtable.Entry{}, built.Shape(), built.Value())
}

func finishLoading(db *keyspace.DB, e hashtable.Entry, expireAt int64) {
	if !e.Exists() {
		return
	}
	if expireAt != 0 {
		e = db.Keys.SetExpireAt(e, expireAt)
	}
	db.ScheduleFields(e.Key())
}

func (l *loader) addText(db *keyspace.DB, text loadedText) {
	const batchTexts, longest = 32, 1 << 10
	if len(text.key)+len(text.value) > longest {
		l.loadText(db, text)
		return
	}
	if db != l.textsDB || len(l.texts) == batchTexts {
		l.storeTexts()
	}
	start := len(l.textBytes)
	l.textsDB, l.textBytes = db, append(append(l.textBytes, text.key...), text.value...)
	held := l.textBytes[start:]
	l.texts = append(l.texts, loadedText{held[:len(text.key)], held[len(text.key):], text.expireAt})
}

func (l *loader) storeTexts() {
	if db := l.textsDB; len(l.texts) > 0 && db.Keys.WorthPrefetching() {
		for _, text := range l.texts {
			db.Keys.AddPrefetch(text.key)
		}
		db.Keys.Prefetch()
	}
	for _, text := range l.texts {
		l.loadText(l.textsDB, text)
	}
	l.texts, l.textBytes = l.texts[:0], l.textBytes[:0]
}

func (l *loader) loadText(db *keyspace.DB, text loadedText) {
	if db.Keys.Find(text.key).Exists() {
		l.values.Fail(repeatedKey)
		return
	}
	if payload, wrapped := bytes.CutPrefix(text.value, []byte(wrappedValue)); wrapped {
		if e := loadWrapped(db, text.key, payload); e.Exists() {
			finishLoading(db, e, text.expireAt)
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
