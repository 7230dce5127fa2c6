package engine

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var dumpCommands = family{command.Dump: (*session).dump, command.Restore: (*session).restore}

var payloads = sync.Pool{New: func() any { return new([]byte) }}

func (c *session) dump(args [][]byte) error {
	e := c.read(args[1])
	if !e.Exists() {
		c.out.Null()
		return nil
	}
	const largestKept = 256 << 10
	var v savedValue
	v.open(c.engine, e)
	payload, _ := payloads.Get().(*[]byte)
	size := c.engine.bytesOf(e)
	*payload = v.appendPayload(slices.Grow((*payload)[:0], size+size/8)) // a stream takes more in RDB
	if c.out.Bulk(*payload); cap(*payload) <= largestKept {
		payloads.Put(payload)
	}
	return nil
}

type restoreOptions struct {
	replace   bool
	unit      timeUnit
	idle, use int64 // IDLETIME and FREQ; -1 if not given
}

func parseRestoreOptions(words [][]byte) (o restoreOptions, err error) {
	o = restoreOptions{unit: inMillis, idle: -1, use: -1}
	for ; len(words) > 0 && err == nil; words = words[1:] {
		switch word, more := words[0], len(words) > 1; {
		case resp.Is(word, "replace"):
			o.replace = true
		case resp.Is(word, "absttl"):
			o.unit = atMilli
		case more && o.use < 0 && resp.Is(word, "idletime"):
			words = words[1:]
			if o.idle, err = parseInt(words[0]); o.idle < 0 {
				err = resp.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case more && o.idle < 0 && resp.Is(word, "freq"):
			words = words[1:]
			if o.use, err = parseInt(words[0]); o.use < 0 || o.use > math.MaxUint8 {
				err = resp.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = resp.ErrSyntax
		}
	}
	return o, err
}

func (c *session) restore(args [][]byte) error {
	key, db := args[1], c.db
	o, err := parseRestoreOptions(args[4:])
	if err != nil {
		return err
	}
	if db.find(key).Exists() && !o.replace {
		return resp.Error("BUSYKEY Target key name already exists.")
	}
	expireAt, err := c.restoredExpireAt(args[2], o.unit)
	if err != nil {
		return err
	}
	// The value takes shape apart, so that a bad payload leaves the key alone.
	tempDB := c.engine.newTempDB()
	defer tempDB.discard()
	value, err := tempDB.loadPayload(key, args[3])
	if err != nil {
		return err
	}
	if c.out.OK(); expireAt != 0 && expireAt < c.engine.now {
		db.drop(key)
		return nil
	}
	db.vacate(key, true)
	shape := value.Shape()
	shape.ExpireAt = expireAt
	c.engine.restoreUse(db.putValue(key, hashtable.Entry{}, shape, value.Value()), o)
	tempDB.keys.Remove(value)
	db.changed(key, classGeneric, "restore")
	return nil
}

func (c *session) restoredExpireAt(arg []byte, unit timeUnit) (int64, error) {
	switch amount, err := parseInt(arg); {
	case err != nil || amount == 0:
		return 0, err
	case amount < 0:
		return 0, resp.Error("ERR Invalid TTL value, must be >= 0")
	}
	return c.expireAtFrom(expiryOption{unit: unit, amount: arg})
}

// newTempDB returns a database that no client sees, and of whose keys nothing is announced.
func (e *Engine) newTempDB() *database {
	return &database{engine: e, number: -1, keys: hashtable.New(e.arena), negatives: hashtable.New(e.arena)}
}

// discard frees a temporary database.
func (db *database) discard() {
	objects := &db.engine.objects
	objects.discard(&droppedKeys{db.keys, objects})
	objects.discard(&droppedKeys{db.negatives, objects})
}

// loadPayload fills a missing key with what DUMP answered, as a loader does.
func (db *database) loadPayload(key, payload []byte) (hashtable.Entry, error) {
	d, err := rdb.OpenPayload(payload)
	if err != nil {
		return hashtable.Entry{}, resp.Error("ERR DUMP payload version or checksum are wrong")
	}
	if !db.engine.replaying {
		d.Afford = db.engine.affordRestoring
	}
	e := (&valueLoader{Decoder: d}).load(db, key, d.Value())
	switch err := d.Err(); {
	case errors.Is(err, memory.ErrFull):
		return e, memory.ErrFull
	case err != nil:
		return e, resp.Errorf("ERR Bad data format: %v", err)
	case !e.Exists():
		return e, resp.Error("ERR Bad data format")
	}
	return e, nil
}

// affordRestoring stops a payload that holds much more than its size made room for.
func (e *Engine) affordRestoring(bytes int) error {
	budget := e.memory.budget
	if e.arena.Load()+int64(bytes) > budget.DataCeiling() || bytes > bulkyBytes && !budget.Admit(2*int64(bytes)) {
		return memory.ErrFull
	}
	return nil
}
