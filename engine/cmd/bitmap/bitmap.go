// Package bitmap serves the commands that treat a string as bits or as bit fields.
package bitmap

import (
	"strings"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/bitmap"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.GetBit:   {Run: getBit},
	command.SetBit:   {Run: setBit, Estimate: estimateSetBit},
	command.BitCount: {Run: bitCount},
	command.BitPos:   {Run: bitPos},
	command.BitOp:    {Run: bitOp, Estimate: estimateBitOp},

	command.BitField:   {Run: func(tx *keyspace.Tx, args [][]byte) error { return bitField(tx, args, true) }, Estimate: estimateBitField},
	command.BitFieldRO: {Run: func(tx *keyspace.Tx, args [][]byte) error { return bitField(tx, args, false) }},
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

func getBit(tx *keyspace.Tx, args [][]byte) error {
	at, err := parseBitOffset(args[2], 1)
	if err != nil {
		return err
	}
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	tx.Out.Flag(bitmap.Get(value.Of(e), at))
	return err
}

func setBit(tx *keyspace.Tx, args [][]byte) error {
	at, err := parseBitOffset(args[2], 1)
	if err != nil {
		return err
	}
	bit := string(args[3]) == "1"
	if !bit && string(args[3]) != "0" {
		return resp.Error("ERR bit is not an integer or out of range")
	}
	e, grown, err := editBits(tx, args[1], at)
	if err != nil {
		return err
	}
	old := bitmap.Get(e.Value(), at)
	if old != bit {
		bitmap.Flip(value.Overwrite(tx.DB, e, int(at/8), 1), at%8)
	}
	tx.Out.Flag(old)
	if grown || old != bit {
		tx.DB.Changed(args[1], keyspace.ClassString, "setbit")
	}
	return nil
}

// editBits returns a string, created or padded so that it holds a bit.
func editBits(tx *keyspace.Tx, key []byte, lastBit int64) (_ hashtable.Entry, grown bool, err error) {
	e, err := tx.EditAs(key, keyspace.KindString)
	if err != nil {
		return e, false, err
	}
	length := int(lastBit/8) + 1
	grown = length > len(value.Of(e))
	return value.ExtendString(tx.DB, key, e, length), grown, nil
}

// A bitRange is the inclusive range of BITCOUNT or BITPOS, in bytes or bits.
type bitRange struct {
	start, end int64
	inBits     bool
}

func (r *bitRange) parseUnit(words [][]byte) (err error) {
	if len(words) > 0 {
		r.inBits, err = cmd.ParseEither(words[0], "byte", "bit")
	}
	return err
}

// within returns the range's first bit and the one after its last.
func (r bitRange) within(data []byte) (from, to int64) {
	unit := 8
	if r.inBits {
		unit = 1
	}
	start, end := cmd.StringRange(r.start, r.end, 8*len(data)/unit)
	return int64(start * unit), int64(end * unit)
}

func bitCount(tx *keyspace.Tx, args [][]byte) (err error) {
	r := bitRange{end: -1}
	switch len(args) {
	case 2:
	case 4, 5:
		r.start, r.end, err = cmd.ParseInts(args[2], args[3])
		if err == nil {
			err = r.parseUnit(args[4:])
		}
	default:
		err = resp.ErrSyntax
	}
	if err != nil {
		return err
	}
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	from, to := r.within(value.Of(e))
	tx.Out.Int64(bitmap.Count(value.Of(e), from, to))
	return err
}

func bitPos(tx *keyspace.Tx, args [][]byte) error {
	r, hasEnd := bitRange{end: -1}, len(args) > 4
	bit, err := cmd.ParseInt(args[2])
	switch {
	case err != nil:
	case bit != 0 && bit != 1:
		err = resp.Error("ERR The bit argument must be 1 or 0.")
	case len(args) > 6:
		err = resp.ErrSyntax
	case len(args) > 3:
		r.start, err = cmd.ParseInt(args[3])
	}
	if err == nil && hasEnd {
		err = r.parseUnit(args[5:])
		if err == nil {
			r.end, err = cmd.ParseInt(args[4])
		}
	}
	if err != nil {
		return err
	}
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	if !e.Exists() {
		tx.Out.Int64(-bit) // an endless run of zeros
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
	tx.Out.Int64(at)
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

func bitOp(tx *keyspace.Tx, args [][]byte) error {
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
		e, err := tx.ReadAs(key, keyspace.KindString)
		if err != nil {
			return err
		}
		sources[i] = value.Of(e)
		length, aliased = max(length, len(sources[i])), aliased || string(key) == string(target)
	}
	tx.Out.Int(length)
	if length == 0 {
		tx.DB.Drop(target)
		return nil
	}
	switch old, shape := tx.DB.Edit(target), (hashtable.Shape{Kind: keyspace.KindString}); {
	case !aliased || !old.Exists() || old.Shape() == shape && len(old.Value()) == length: // no source moves
		operation.Apply(tx.DB.Put(target, old, shape, length).Value(), sources, aliased)
	default:
		result := make([]byte, length)
		operation.Apply(result, sources, false)
		tx.DB.PutValue(target, old, shape, result)
	}
	tx.DB.Changed(target, keyspace.ClassString, "set")
	return nil
}

func estimateSetBit(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	at, _ := resp.ParseInt(args[2])
	return cmd.EstimateExtension(tx, args[1], at/8+1)
}

func estimateBitOp(tx *keyspace.Tx, args [][]byte) (a cmd.Estimate) {
	inPlace := true
	for _, key := range args[3:] {
		a.Data, inPlace = max(a.Data, int64(len(cmd.StringAt(tx, key)))), inPlace && string(key) != string(args[2])
	}
	if !inPlace {
		a.Scratch = a.Data
	}
	return a
}
