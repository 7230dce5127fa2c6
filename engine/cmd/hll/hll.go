// Package hll serves the commands on HyperLogLogs, which are strings in Redis's format.
package hll

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/hll"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.PFAdd:   {Run: pfadd},
	command.PFCount: {Run: pfcount},
	command.PFMerge: {Run: pfmerge},
}

const (
	errNotHyperLogLog     resp.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorruptHyperLogLog resp.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// hyperLogLogIn returns a string's HyperLogLog in place, or nil for a missing key.
func hyperLogLogIn(e hashtable.Entry, err error) (hll.HyperLogLog, error) {
	switch h := hll.HyperLogLog(value.Of(e)); {
	case !e.Exists():
		return nil, err
	case !h.HasHeader():
		return nil, errNotHyperLogLog
	default:
		return h, nil
	}
}

// editHyperLogLog returns a dense one in place. A sparse or new one may grow, so it lies in scratch.
func editHyperLogLog(tx *keyspace.Tx, key, scratch []byte) (hashtable.Entry, hll.HyperLogLog, error) {
	e, err := tx.EditAs(key, keyspace.KindString)
	h, err := hyperLogLogIn(e, err)
	if h == nil {
		h = hll.Empty(scratch)
	} else if !h.Dense() {
		h = append(scratch, h...)
	}
	return e, h, err
}

func storeHyperLogLog(tx *keyspace.Tx, key []byte, e hashtable.Entry, h hll.HyperLogLog) {
	if !e.Exists() || !hll.HyperLogLog(e.Value()).Dense() {
		value.RewriteString(tx.DB, key, e, h)
	}
	tx.DB.Changed(key, keyspace.ClassString, "pfadd")
}

func pfadd(tx *keyspace.Tx, args [][]byte) error {
	var scratch [3 << 10]byte
	e, h, err := editHyperLogLog(tx, args[1], scratch[:0])
	if err != nil {
		return err
	}
	changed := !e.Exists()
	for _, member := range args[2:] {
		var raised bool
		h, raised = h.Add(member, tx.Keyspace.Limits.HLLSparseBytes)
		if h == nil {
			return errCorruptHyperLogLog
		}
		changed = changed || raised
	}
	tx.Out.Flag(changed)
	if changed {
		storeHyperLogLog(tx, args[1], e, h)
	}
	return nil
}

// appendHyperLogLogs leaves out missing keys. All that it appends are intact.
func appendHyperLogLogs(tx *keyspace.Tx, dst []hll.HyperLogLog, keys [][]byte) ([]hll.HyperLogLog, error) {
	for _, key := range keys {
		switch h, err := hyperLogLogIn(tx.ReadAs(key, keyspace.KindString)); {
		case err != nil:
			return nil, err
		case h == nil:
		case !h.Intact():
			return nil, errCorruptHyperLogLog
		default:
			dst = append(dst, h)
		}
	}
	return dst, nil
}

// usualSources is room for the keys of most unions.
const usualSources = 8

func pfcount(tx *keyspace.Tx, args [][]byte) error {
	if len(args) > 2 {
		sources, err := appendHyperLogLogs(tx, make([]hll.HyperLogLog, 0, usualSources), args[1:])
		tx.Out.Int64(hll.CountUnion(sources))
		return err
	}
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	h, err := hyperLogLogIn(e, err)
	if h == nil {
		tx.Out.Int(0)
		return err
	}
	if count, fresh := h.Remembered(); fresh {
		tx.Out.Int64(count)
		return nil
	}
	if !h.Intact() {
		return errCorruptHyperLogLog
	}
	count := h.Count()
	// The count is kept in the string, unless that is a copy of a row, which must stay as it was loaded.
	if len(tx.Overlay) == 0 && e.Tag() == 0 {
		tx.DB.WillChange(e)
		hll.HyperLogLog(value.Overwrite(tx.DB, e, 0, hll.HeaderSize)).Remember(count)
		tx.DB.Changed(args[1], keyspace.ClassString, "")
	}
	tx.Out.Int64(count)
	return nil
}

func pfmerge(tx *keyspace.Tx, args [][]byte) error {
	sources, err := appendHyperLogLogs(tx, make([]hll.HyperLogLog, 0, usualSources), args[1:])
	if err != nil {
		return err
	}
	var scratch [hll.DenseSize]byte
	e, h, err := editHyperLogLog(tx, args[1], scratch[:0])
	if err != nil {
		return err
	}
	storeHyperLogLog(tx, args[1], e, h.Merge(sources, tx.Keyspace.Limits.HLLSparseBytes))
	tx.Out.OK()
	return nil
}
