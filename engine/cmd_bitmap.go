package engine

import (
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/bitmap"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var bitmapCommands = family{
	command.GetBit:   (*session).getBit,
	command.SetBit:   (*session).setBit,
	command.BitCount: (*session).bitCount,
	command.BitPos:   (*session).bitPos,
	command.BitOp:    (*session).bitOp,
}

const errBitOffset resp.Error = "ERR bit offset is not an integer or out of range"

// parseBitOffset reads an offset that counts in steps of so many bits.
func parseBitOffset(arg []byte, step int64) (int64, error) {
	const bitsInString = 8 * resp.MaxBulk
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n >= bitsInString || n*step >= bitsInString {
		return 0, errBitOffset
	}
	return n * step, nil
}

func (c *session) getBit(args [][]byte) error {
	at, err := parseBitOffset(args[2], 1)
	if err != nil {
		return err
	}
	e, err := c.readAs(args[1], kindString)
	c.out.Flag(bitmap.Get(valueOf(e), at))
	return err
}

func (c *session) setBit(args [][]byte) error {
	at, err := parseBitOffset(args[2], 1)
	if err != nil {
		return err
	}
	value := string(args[3]) == "1"
	if !value && string(args[3]) != "0" {
		return resp.Error("ERR bit is not an integer or out of range")
	}
	e, grown, err := c.editBits(args[1], at)
	if err != nil {
		return err
	}
	old := bitmap.Get(e.Value(), at)
	if old != value {
		bitmap.Flip(c.db.overwrite(e, int(at/8), 1), at%8)
	}
	if c.out.Flag(old); grown || old != value {
		c.db.changed(args[1], classString, "setbit")
	}
	return nil
}

// editBits returns a string, created or padded so that it holds a bit.
func (c *session) editBits(key []byte, lastBit int64) (_ hashtable.Entry, grown bool, err error) {
	e, err := c.editAs(key, kindString)
	if err != nil {
		return e, false, err
	}
	length := int(lastBit/8) + 1
	grown = length > len(valueOf(e))
	return c.db.extendString(key, e, length), grown, nil
}

// A bitRange is the inclusive range of BITCOUNT or BITPOS, in bytes or bits.
type bitRange struct {
	start, end int64
	inBits     bool
}

func (r *bitRange) parseUnit(words [][]byte) error {
	if len(words) == 0 {
		return nil
	}
	if r.inBits = resp.Is(words[0], "bit"); !r.inBits && !resp.Is(words[0], "byte") {
		return resp.ErrSyntax
	}
	return nil
}

// within returns the range's first bit and the one after its last.
func (r bitRange) within(data []byte) (from, to int64) {
	if r.inBits {
		return clampInclusive(r.start, r.end, 8*int64(len(data)))
	}
	from, to = clampInclusive(r.start, r.end, int64(len(data)))
	return 8 * from, 8 * to
}

func (c *session) bitCount(args [][]byte) (err error) {
	r := bitRange{end: -1}
	switch len(args) {
	case 2:
	case 4, 5:
		if r.start, r.end, err = parseInts(args[2], args[3]); err == nil {
			err = r.parseUnit(args[4:])
		}
	default:
		err = resp.ErrSyntax
	}
	if err != nil {
		return err
	}
	e, err := c.readAs(args[1], kindString)
	from, to := r.within(valueOf(e))
	c.out.Int64(bitmap.Count(valueOf(e), from, to))
	return err
}

func (c *session) bitPos(args [][]byte) error {
	r, hasEnd := bitRange{end: -1}, len(args) > 4
	bit, err := parseInt(args[2])
	switch {
	case err != nil:
	case bit != 0 && bit != 1:
		err = resp.Error("ERR The bit argument must be 1 or 0.")
	case len(args) > 6:
		err = resp.ErrSyntax
	case len(args) > 3:
		r.start, err = parseInt(args[3])
	}
	if err == nil && hasEnd {
		if err = r.parseUnit(args[5:]); err == nil {
			r.end, err = parseInt(args[4])
		}
	}
	if err != nil {
		return err
	}
	e, err := c.readAs(args[1], kindString)
	if !e.Exists() {
		c.out.Int64(-bit) // an endless run of zeros
		return err
	}
	// Unlike other ranges, one whose ends both lie before the string holds its first unit, in whichever order they come.
	if first, _ := (bitRange{r.start, -1, r.inBits}).within(e.Value()); first == 0 && r.start < 0 {
		r.start = 0
	}
	from, to := r.within(e.Value())
	at := bitmap.Find(e.Value(), bit == 1, from, to)
	if at < 0 && bit == 0 && !hasEnd && from < to {
		at = to
	}
	c.out.Int64(at)
	return nil
}

var bitOperations = map[string]struct {
	bitmap.Operation
	needsTwo, one bool
}{
	"AND":   {Operation: bitmap.And},
	"OR":    {Operation: bitmap.Or},
	"XOR":   {Operation: bitmap.Xor},
	"ONE":   {Operation: bitmap.One},
	"NOT":   {Operation: bitmap.Not, one: true},
	"DIFF":  {Operation: bitmap.Diff, needsTwo: true},
	"DIFF1": {Operation: bitmap.Diff1, needsTwo: true},
	"ANDOR": {Operation: bitmap.AndOr, needsTwo: true},
}

func (c *session) bitOp(args [][]byte) error {
	name, target, keys := strings.ToUpper(string(resp.BeforeNUL(args[1]))), args[2], args[3:]
	operation, known := bitOperations[name]
	switch {
	case !known:
		return resp.ErrSyntax
	case operation.one && len(keys) > 1:
		return resp.Errorf("ERR BITOP %s must be called with a single source key.", name)
	case operation.needsTwo && len(keys) < 2:
		return resp.Errorf("ERR BITOP %s must be called with at least two source keys.", name)
	}
	sources, length, aliased := make([][]byte, len(keys)), 0, false
	for i, key := range keys {
		e, err := c.readAs(key, kindString)
		if err != nil {
			return err
		}
		sources[i] = valueOf(e)
		length, aliased = max(length, len(sources[i])), aliased || string(key) == string(target)
	}
	if c.out.Int(length); length == 0 {
		c.db.drop(target)
		return nil
	}
	switch old, shape := c.db.edit(target), (hashtable.Shape{Kind: kindString}); {
	case !aliased || !old.Exists() || old.Shape() == shape && len(old.Value()) == length: // no source moves
		operation.Apply(c.db.put(target, old, shape, length).Value(), sources, aliased)
	default:
		result := make([]byte, length)
		operation.Apply(result, sources, false)
		c.db.putValue(target, old, shape, result)
	}
	c.db.changed(target, classString, "set")
	return nil
}
