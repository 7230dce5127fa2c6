package generic

import (
	"math"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var payloads = sync.Pool{New: func() any { return new([]byte) }}

func dump(tx *keyspace.Tx, args [][]byte) error {
	e := tx.Read(args[1])
	if !e.Exists() {
		tx.Out.Null()
		return nil
	}
	const largestKept = 256 << 10
	var v value.Saved
	v.Open(tx.Keyspace, e)
	payload, _ := payloads.Get().(*[]byte)
	size := tx.Keyspace.BytesOf(e)
	*payload = v.AppendPayload(slices.Grow((*payload)[:0], size+size/8)) // a stream takes more in RDB
	tx.Out.Bulk(*payload)
	if cap(*payload) <= largestKept {
		payloads.Put(payload)
	}
	return nil
}

type restoreOptions struct {
	replace   bool
	unit      cmd.TimeUnit
	idle, use int64 // IDLETIME and FREQ; -1 if not given
}

func parseRestoreOptions(words [][]byte) (o restoreOptions, err error) {
	o = restoreOptions{unit: cmd.InMillis, idle: -1, use: -1}
	for ; len(words) > 0 && err == nil; words = words[1:] {
		switch word, more := words[0], len(words) > 1; {
		case resp.Is(word, "replace"):
			o.replace = true
		case resp.Is(word, "absttl"):
			o.unit = cmd.AtMilli
		case more && o.use < 0 && resp.Is(word, "idletime"):
			words = words[1:]
			o.idle, err = cmd.ParseInt(words[0])
			if o.idle < 0 {
				err = resp.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case more && o.idle < 0 && resp.Is(word, "freq"):
			words = words[1:]
			o.use, err = cmd.ParseInt(words[0])
			if o.use < 0 || o.use > math.MaxUint8 {
				err = resp.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = resp.ErrSyntax
		}
	}
	return o, err
}

func restore(tx *keyspace.Tx, args [][]byte) error {
	key, db := args[1], tx.DB
	o, err := parseRestoreOptions(args[4:])
	if err != nil {
		return err
	}
	if db.Find(key).Exists() && !o.replace {
		return resp.Error("BUSYKEY Target key name already exists.")
	}
	expireAt, err := restoredExpireAt(tx, args[2], o.unit)
	if err != nil {
		return err
	}
	// The value takes shape apart, so that a bad payload leaves the key alone.
	tempDB := tx.Keyspace.NewTempDB()
	defer tempDB.Discard()
	value, err := value.LoadPayload(tempDB, key, args[3])
	if err != nil {
		return err
	}
	tx.Out.OK()
	if expireAt != 0 && expireAt < tx.Keyspace.Now {
		db.Drop(key)
		return nil
	}
	vacate(db, key, true)
	shape := value.Shape()
	shape.ExpireAt = expireAt
	tx.Keyspace.RestoreUse(db.PutValue(key, hashtable.Entry{}, shape, value.Value()), o.idle, o.use)
	tempDB.Keys.Remove(value)
	db.Changed(key, keyspace.ClassGeneric, "restore")
	return nil
}

func restoredExpireAt(tx *keyspace.Tx, arg []byte, unit cmd.TimeUnit) (int64, error) {
	switch amount, err := cmd.ParseInt(arg); {
	case err != nil || amount == 0:
		return 0, err
	case amount < 0:
		return 0, resp.Error("ERR Invalid TTL value, must be >= 0")
	}
	return cmd.ExpireAtFrom(tx, cmd.ExpiryOption{Unit: unit, Amount: arg})
}

// estimateRestore allows for a payload that is compressed, and for elements that take more room apart.
func estimateRestore(_ *keyspace.Tx, args [][]byte) cmd.Estimate {
	return cmd.Estimate{Data: 3 * int64(len(args[3]))}
}

func estimateDump(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	return cmd.Estimate{Scratch: 2 * cmd.Measure(tx, args[1]).Bytes}
}
