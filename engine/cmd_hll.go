package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/hll"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var hllCommands = family{
	command.PFAdd:   (*session).pfadd,
	command.PFCount: (*session).pfcount,
	command.PFMerge: (*session).pfmerge,
}

const (
	errNotHyperLogLog     resp.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorruptHyperLogLog resp.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// hyperLogLogIn returns a string's HyperLogLog in place, or nil for a missing key.
func hyperLogLogIn(e hashtable.Entry, err error) (hll.HyperLogLog, error) {
	switch h := hll.HyperLogLog(valueOf(e)); {
	case !e.Exists():
		return nil, err
	case !h.HasHeader():
		return nil, errNotHyperLogLog
	default:
		return h, nil
	}
}

// editHyperLogLog returns a dense one in place. A sparse or new one may grow, so it lies in scratch.
func (c *session) editHyperLogLog(key, scratch []byte) (hashtable.Entry, hll.HyperLogLog, error) {
	e, err := c.editAs(key, kindString)
	h, err := hyperLogLogIn(e, err)
	if h == nil {
		h = hll.Empty(scratch)
	} else if !h.Dense() {
		h = append(scratch, h...)
	}
	return e, h, err
}

func (c *session) storeHyperLogLog(key []byte, e hashtable.Entry, h hll.HyperLogLog) {
	if !e.Exists() || !hll.HyperLogLog(e.Value()).Dense() {
		c.db.rewriteString(key, e, h)
	}
	c.db.changed(key, classString, "pfadd")
}

func (c *session) pfadd(args [][]byte) error {
	var scratch [3 << 10]byte
	e, h, err := c.editHyperLogLog(args[1], scratch[:0])
	if err != nil {
		return err
	}
	changed := !e.Exists()
	for _, member := range args[2:] {
		var raised bool
		if h, raised = h.Add(member, c.engine.limits.hllSparseBytes); h == nil {
			return errCorruptHyperLogLog
		}
		changed = changed || raised
	}
	if c.out.Flag(changed); changed {
		c.storeHyperLogLog(args[1], e, h)
	}
	return nil
}

// appendHyperLogLogs leaves out missing keys. All that it appends are intact.
func (c *session) appendHyperLogLogs(dst []hll.HyperLogLog, keys [][]byte) ([]hll.HyperLogLog, error) {
	for _, key := range keys {
		switch h, err := hyperLogLogIn(c.readAs(key, kindString)); {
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

func (c *session) pfcount(args [][]byte) error {
	if len(args) > 2 {
		sources, err := c.appendHyperLogLogs(make([]hll.HyperLogLog, 0, usualSources), args[1:])
		c.out.Int64(hll.CountUnion(sources))
		return err
	}
	e, err := c.readAs(args[1], kindString)
	h, err := hyperLogLogIn(e, err)
	if h == nil {
		c.out.Int(0)
		return err
	}
	if count, fresh := h.Remembered(); fresh {
		c.out.Int64(count)
		return nil
	}
	if !h.Intact() {
		return errCorruptHyperLogLog
	}
	count := h.Count()
	// The count is kept in the string, unless that is a copy of a row, which must stay as it was loaded.
	if len(c.overlay) == 0 && e.Tag() == 0 {
		c.db.willChange(e)
		hll.HyperLogLog(c.db.overwrite(e, 0, hll.HeaderSize)).Remember(count)
		c.db.changed(args[1], classString, "")
	}
	c.out.Int64(count)
	return nil
}

func (c *session) pfmerge(args [][]byte) error {
	sources, err := c.appendHyperLogLogs(make([]hll.HyperLogLog, 0, usualSources), args[1:])
	if err != nil {
		return err
	}
	var scratch [hll.DenseSize]byte
	e, h, err := c.editHyperLogLog(args[1], scratch[:0])
	if err != nil {
		return err
	}
	c.storeHyperLogLog(args[1], e, h.Merge(sources, c.engine.limits.hllSparseBytes))
	c.out.OK()
	return nil
}
