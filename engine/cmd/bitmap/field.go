package bitmap

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/bitmap"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

type (
	bitFieldAction   uint8
	bitFieldOverflow uint8
)

const (
	bitFieldGet bitFieldAction = iota
	bitFieldSet
	bitFieldIncrement
)

const (
	overflowWraps bitFieldOverflow = iota
	overflowSaturates
	overflowFails
)

type bitFieldStep struct {
	bitmap.Field
	action   bitFieldAction
	overflow bitFieldOverflow
	operand  int64
}

func appendBitFieldSteps(steps []bitFieldStep, words [][]byte) (_ []bitFieldStep, err error) {
	for overflow := overflowWraps; len(words) > 0 && err == nil; {
		step, used := bitFieldStep{overflow: overflow}, 4
		switch word := words[0]; {
		case len(words) > 2 && resp.Is(word, "get"):
			used = 3
		case len(words) > 3 && resp.Is(word, "set"):
			step.action = bitFieldSet
		case len(words) > 3 && resp.Is(word, "incrby"):
			step.action = bitFieldIncrement
		case len(words) > 1 && resp.Is(word, "overflow"):
			overflow, err = parseBitFieldOverflow(words[1])
			words = words[2:]
			continue
		default:
			return nil, resp.ErrSyntax
		}
		step.Field, err = parseBitField(words[1], words[2])
		if err == nil && step.action != bitFieldGet {
			step.operand, err = cmd.ParseInt(words[3])
		}
		steps, words = append(steps, step), words[used:]
	}
	return steps, err
}

func parseBitFieldOverflow(word []byte) (bitFieldOverflow, error) {
	if i := cmd.IndexOfWord(word, "wrap", "sat", "fail"); i >= 0 {
		return bitFieldOverflow(i), nil
	}
	return 0, resp.Error("ERR Invalid OVERFLOW type specified")
}

func parseBitField(kind, offset []byte) (f bitmap.Field, err error) {
	var width, step int64 = 0, 1
	kind = resp.BeforeNUL(kind)
	if len(kind) > 1 && (kind[0] == 'i' || kind[0] == 'u') {
		f.Signed = kind[0] == 'i'
		width, _ = resp.ParseInt(kind[1:])
	}
	if width < 1 || width > 64 || width == 64 && !f.Signed {
		return f, resp.Error("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	if len(offset) > 0 && offset[0] == '#' {
		offset, step = offset[1:], width
	}
	f.Width = uint(width)
	f.Offset, err = parseBitOffset(offset, step)
	return f, err
}

// lastBitWritten is -1 if the steps only read.
func lastBitWritten(steps []bitFieldStep) int64 {
	last := int64(-1)
	for _, step := range steps {
		if step.action != bitFieldGet {
			last = max(last, step.Offset+int64(step.Width)-1)
		}
	}
	return last
}

func bitField(tx *keyspace.Tx, args [][]byte, mayWrite bool) error {
	steps, err := appendBitFieldSteps(make([]bitFieldStep, 0, 8), args[2:])
	if err != nil {
		return err
	}
	lastWritten := lastBitWritten(steps)
	var e hashtable.Entry
	var changed bool
	switch {
	case lastWritten < 0:
		e, err = tx.ReadAs(args[1], keyspace.KindString)
	case !mayWrite:
		err = resp.Error("ERR BITFIELD_RO only supports the GET subcommand")
	default:
		e, changed, err = editBits(tx, args[1], lastWritten)
	}
	if err != nil {
		return err
	}
	tx.Out.Array(len(steps))
	for _, step := range steps {
		changed = runBitFieldStep(tx, e, step) || changed
	}
	if changed {
		tx.DB.Changed(args[1], keyspace.ClassString, "setbit")
	}
	return nil
}

func runBitFieldStep(tx *keyspace.Tx, e hashtable.Entry, step bitFieldStep) (changed bool) {
	old := step.Get(value.Of(e))
	base := old
	switch step.action {
	case bitFieldGet:
		tx.Out.Int64(old)
		return false
	case bitFieldSet:
		base = 0
	}
	next, fits := step.Add(base, step.operand)
	if step.action == bitFieldSet && !step.Signed && step.operand < 0 {
		next = step.Wrap(math.MaxInt64) // Redis takes it for a huge unsigned number
	}
	switch {
	case step.overflow == overflowWraps:
		next = step.Wrap(base + step.operand)
	case step.overflow == overflowFails && !fits:
		tx.Out.Null()
		return false
	}
	first, last := step.Offset/8, (step.Offset+int64(step.Width)-1)/8
	value.Overwrite(tx.DB, e, int(first), int(last-first+1))
	step.Set(e.Value(), next)
	if step.action == bitFieldSet {
		tx.Out.Int64(old)
	} else {
		tx.Out.Int64(next)
	}
	return next != old
}

func estimateBitField(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	steps, err := appendBitFieldSteps(make([]bitFieldStep, 0, 8), args[2:])
	if err != nil {
		return cmd.Estimate{}
	}
	return cmd.EstimateExtension(tx, args[1], lastBitWritten(steps)/8+1)
}
