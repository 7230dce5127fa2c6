// Package hash serves the commands on hashes, and on the expiry times of their fields.
package hash

import (
	"math"
	"math/big"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.HSet:         {Run: hset},
	command.HMSet:        {Run: hset},
	command.HSetNX:       {Run: hsetNX},
	command.HGet:         {Run: hget},
	command.HMGet:        {Run: hmget},
	command.HGetAll:      {Run: hgetAll},
	command.HKeys:        {Run: hkeysOrValues},
	command.HVals:        {Run: hkeysOrValues},
	command.HLen:         {Run: hlen},
	command.HStrLen:      {Run: hstrLen},
	command.HExists:      {Run: hexists},
	command.HDel:         {Run: hdel},
	command.HIncrBy:      {Run: hincrBy},
	command.HIncrByFloat: {Run: hincrByFloat},
	command.HRandField:   {Run: hrandField},
	command.HScan:        {Run: hscan},

	command.HExpire:      {Run: cmd.InSeconds.Bind(hexpire), OOM: cmd.AllowOOM},
	command.HPExpire:     {Run: cmd.InMillis.Bind(hexpire), OOM: cmd.AllowOOM},
	command.HExpireAt:    {Run: cmd.AtSecond.Bind(hexpire), OOM: cmd.AllowOOM},
	command.HPExpireAt:   {Run: cmd.AtMilli.Bind(hexpire), OOM: cmd.AllowOOM},
	command.HTTL:         {Run: cmd.InSeconds.Bind(httl)},
	command.HPTTL:        {Run: cmd.InMillis.Bind(httl)},
	command.HExpireTime:  {Run: cmd.AtSecond.Bind(httl)},
	command.HPExpireTime: {Run: cmd.AtMilli.Bind(httl)},
	command.HPersist:     {Run: hpersist},
	command.HGetDel:      {Run: hgetDel, Preview: hgetDel},
	command.HGetEx:       {Run: hgetEx, Preview: hgetEx, OOM: cmd.AllowOOM},
	command.HSetEx:       {Run: hsetEx},
}

func hset(tx *keyspace.Tx, args [][]byte) error {
	if len(args)%2 == 1 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	added := h.SetAll(args[2:])
	h.Changed("hset")
	if tx.Call.Spec == command.HMSet {
		tx.Out.OK()
	} else {
		tx.Out.Int(added)
	}
	return nil
}

func hsetNX(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	_, found := h.Get(args[2])
	if !found {
		h.Set(args[2], args[3])
		h.Changed("hset")
	}
	tx.Out.Flag(!found)
	return nil
}

func hget(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.ReadHash(tx, args[1])
	tx.Out.BulkOrNull(h.Get(args[2]))
	return err
}

func hmget(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.ReadHash(tx, args[1])
	tx.Out.Array(len(args) - 2)
	for _, field := range args[2:] {
		tx.Out.BulkOrNull(h.Get(field))
	}
	return err
}

func hgetAll(tx *keyspace.Tx, args [][]byte) error {
	h, living, err := value.ReadWholeHash(tx, args[1])
	tx.Out.Map(living)
	if from := h.Elements(); from.Table == nil && living == from.Count {
		cmd.WriteAll(tx, from.List)
		return err
	}
	if living > 0 {
		tx.Out.Expect(tx.Keyspace.BytesOf(h.Entry)) // a field's header and slot outweigh its framing
		defer tx.Out.EndExpected()
	}
	for field, value := range h.All {
		tx.Out.Bulk(field)
		tx.Out.Bulk(value)
	}
	return err
}

func hkeysOrValues(tx *keyspace.Tx, args [][]byte) error {
	h, living, err := value.ReadWholeHash(tx, args[1])
	tx.Out.Array(living)
	for field, value := range h.All {
		if tx.Call.Spec == command.HKeys {
			value = field
		}
		tx.Out.Bulk(value)
	}
	return err
}

func hlen(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.ReadHash(tx, args[1])
	tx.Out.Int(h.Len())
	return err
}

func hstrLen(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.ReadHash(tx, args[1])
	value, _ := h.Get(args[2])
	tx.Out.Int(len(value))
	return err
}

func hexists(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.ReadHash(tx, args[1])
	_, found := h.Get(args[2])
	tx.Out.Flag(found)
	return err
}

func hdel(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.EditHash(tx, args[1])
	deleted := cmd.Count(args[2:], h.Delete)
	if deleted > 0 {
		h.Changed("hdel")
	}
	tx.Out.Int(deleted)
	return err
}

func hincrBy(tx *keyspace.Tx, args [][]byte) error {
	by, err := cmd.ParseInt(args[3])
	if err != nil {
		return err
	}
	h, err := value.EditHash(tx, args[1])
	var n int64
	if old, found := h.Get(args[2]); found {
		n, err = cmd.ParseIntOr(old, "ERR hash value is not an integer")
	}
	if err == nil {
		n, err = cmd.AddInts(n, by)
	}
	if err != nil {
		return err
	}
	var scratch [20]byte
	h.Write(args[2], strconv.AppendInt(scratch[:0], n, 10), true)
	h.Changed("hincrby")
	tx.Out.Int64(n)
	return nil
}

func hincrByFloat(tx *keyspace.Tx, args [][]byte) error {
	by, ok := cmd.ParseLongDouble(args[3])
	if !ok {
		return resp.ErrNotFloat
	}
	if by.IsInf() {
		return resp.Error("ERR value is NaN or Infinity")
	}
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	old := new(big.Float)
	if text, found := h.Get(args[2]); found {
		old, ok = cmd.ParseLongDouble(text)
		if !ok {
			return resp.Error("ERR hash value is not a float")
		}
	}
	sum, err := cmd.AddLongDoubles(old, by)
	if err != nil {
		return err
	}
	h.Write(args[2], sum, true)
	h.Changed("hincrbyfloat")
	tx.Out.Bulk(sum)
	return nil
}

func hrandField(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.ParseRandMember(args[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := value.ReadHash(tx, args[1])
	if err != nil {
		return err
	}
	h.ExpireFields(math.MaxInt)
	return cmd.ReplyRandMembers(tx, p, h.Elements(), tx.Out.Bulk)
}

func hscan(tx *keyspace.Tx, args [][]byte) error {
	s, e, err := cmd.OpenScan(tx, args, keyspace.KindHash)
	if err != nil || !e.Exists() {
		return err
	}
	h, writeValue := value.HashIn(tx.DB, args[1], e), tx.Out.Bulk
	h.ExpireFields(math.MaxInt)
	if s.NoValues {
		writeValue = nil
	}
	cmd.ReplyScan(tx, s, h.Elements(), writeValue)
	return nil
}
