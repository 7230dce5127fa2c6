// Package string serves the commands on strings: GET, SET, counters, ranges and LCS.
package string

import (
	"math"
	"math/big"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/bulk"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.Get:         {Run: get},
	command.GetDel:      {Run: getDel, Preview: get},
	command.MGet:        {Run: mget},
	command.StrLen:      {Run: strLen},
	command.GetRange:    {Run: getRange},
	command.Substr:      {Run: getRange},
	command.SetRange:    {Run: setRange, Estimate: estimateSetRange},
	command.Append:      {Run: appendString, Estimate: estimateAppend},
	command.Incr:        {Run: func(tx *keyspace.Tx, args [][]byte) error { return increment(tx, args[1], 1) }},
	command.Decr:        {Run: func(tx *keyspace.Tx, args [][]byte) error { return increment(tx, args[1], -1) }},
	command.IncrBy:      {Run: incrBy},
	command.DecrBy:      {Run: decrBy},
	command.IncrByFloat: {Run: incrByFloat},

	command.Digest: {Run: digest},
	command.DelEx:  {Run: delEx},

	command.LCS: {Run: lcs, Estimate: estimateLCS},

	command.Set:    {Run: set, Preview: get},
	command.SetNX:  {Run: setNX},
	command.SetEx:  {Run: func(tx *keyspace.Tx, args [][]byte) error { return setEx(tx, args, cmd.InSeconds) }},
	command.PSetEx: {Run: func(tx *keyspace.Tx, args [][]byte) error { return setEx(tx, args, cmd.InMillis) }},
	command.GetSet: {Run: getSet, Preview: get},
	command.GetEx:  {Run: getEx, Preview: get, OOM: cmd.AllowOOM},
	command.MSet:   {Run: mset},
	command.MSetNX: {Run: msetNX},
}

const errStringTooLong resp.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func replyString(tx *keyspace.Tx, e hashtable.Entry) {
	if !e.Exists() {
		tx.Out.Null()
	} else if value := e.Value(); len(value) < arena.MinPinned {
		tx.Out.Bulk(value)
	} else {
		tx.ReplyPart(e, value)
	}
}

func get(tx *keyspace.Tx, args [][]byte) error {
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	replyString(tx, e)
	return err
}

func getDel(tx *keyspace.Tx, args [][]byte) error {
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	replyString(tx, e)
	if !e.Exists() {
		return err
	}
	if err := cmd.CheckReply(tx); err != nil {
		return err
	}
	tx.DB.Drop(args[1])
	return nil
}

func mget(tx *keyspace.Tx, args [][]byte) error {
	tx.PrefetchKeys(args[1:], 1)
	tx.Out.Array(len(args) - 1)
	for _, key := range args[1:] {
		e, _ := tx.ReadAs(key, keyspace.KindString) // another type reads as missing
		replyString(tx, e)
	}
	return nil
}

func strLen(tx *keyspace.Tx, args [][]byte) error {
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	tx.Out.Int(len(value.Of(e)))
	return err
}

func getRange(tx *keyspace.Tx, args [][]byte) error {
	start, end, err := cmd.ParseInts(args[2], args[3])
	if err != nil {
		return err
	}
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	value := value.Of(e)
	from, to := cmd.StringRange(start, end, len(value))
	tx.ReplyPart(e, value[from:to])
	return err
}

func setRange(tx *keyspace.Tx, args [][]byte) error {
	key, patch := args[1], args[3]
	offset, err := cmd.ParseInt(args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return resp.Error("ERR offset is out of range")
	}
	e, err := tx.EditAs(key, keyspace.KindString)
	if err != nil {
		return err
	}
	if len(patch) > 0 {
		if offset > int64(resp.MaxBulk-len(patch)) {
			return errStringTooLong
		}
		e = value.ExtendString(tx.DB, key, e, int(offset)+len(patch))
		bulk.Copy(value.Overwrite(tx.DB, e, int(offset), len(patch)), patch)
		tx.DB.Changed(key, keyspace.ClassString, "setrange")
	}
	tx.Out.Int(len(value.Of(e)))
	return nil
}

func appendString(tx *keyspace.Tx, args [][]byte) error {
	key, suffix := args[1], args[2]
	e, err := tx.EditAs(key, keyspace.KindString)
	if err != nil {
		return err
	}
	old := len(value.Of(e))
	if old+len(suffix) > resp.MaxBulk {
		return errStringTooLong
	}
	bulk.Copy(value.ExtendString(tx.DB, key, e, old+len(suffix)).Value()[old:], suffix)
	tx.DB.Changed(key, keyspace.ClassString, "append")
	tx.Out.Int(old + len(suffix))
	return nil
}

func incrBy(tx *keyspace.Tx, args [][]byte) error {
	by, err := cmd.ParseInt(args[2])
	if err != nil {
		return err
	}
	return increment(tx, args[1], by)
}

func decrBy(tx *keyspace.Tx, args [][]byte) error {
	by, err := cmd.ParseInt(args[2])
	if err != nil {
		return err
	}
	if by == math.MinInt64 {
		return resp.Error("ERR decrement would overflow")
	}
	return increment(tx, args[1], -by)
}

func increment(tx *keyspace.Tx, key []byte, by int64) error {
	e, err := tx.EditAs(key, keyspace.KindString)
	var n int64
	old := value.Of(e)
	if e.Exists() {
		n, err = cmd.ParseInt(old)
	}
	if err == nil {
		n, err = cmd.AddInts(n, by)
	}
	if err != nil {
		return err
	}
	start := tx.Out.Len()
	tx.Out.Int64(n)
	if digits := tx.Out.Buf[start+len(":") : tx.Out.Len()-len("\r\n")]; len(digits) == len(old) {
		copy(old, digits) // too short to have been pinned
	} else {
		value.RewriteString(tx.DB, key, e, digits)
	}
	tx.DB.Changed(key, keyspace.ClassString, "incrby")
	return nil
}

func incrByFloat(tx *keyspace.Tx, args [][]byte) error {
	e, err := tx.EditAs(args[1], keyspace.KindString)
	if err != nil {
		return err
	}
	old, oldOK := new(big.Float), true
	if e.Exists() {
		old, oldOK = cmd.ParseLongDouble(e.Value())
	}
	by, ok := cmd.ParseLongDouble(args[2])
	if !ok || !oldOK {
		return resp.ErrNotFloat
	}
	sum, err := cmd.AddLongDoubles(old, by)
	if err != nil {
		return err
	}
	value.RewriteString(tx.DB, args[1], e, sum)
	tx.DB.Changed(args[1], keyspace.ClassString, "incrbyfloat")
	tx.Out.Bulk(sum)
	return nil
}

func estimateAppend(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	if old := cmd.StringAt(tx, args[1]); old != nil {
		return cmd.EstimateExtension(tx, args[1], int64(len(old)+len(args[2])))
	}
	return cmd.Estimate{}
}

func estimateSetRange(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	if offset, ok := resp.ParseInt(args[2]); ok && len(args[3]) > 0 {
		return cmd.EstimateExtension(tx, args[1], offset+int64(len(args[3])))
	}
	return cmd.Estimate{}
}
