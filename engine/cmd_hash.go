package engine

import (
	"math"
	"math/big"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var hashCommands = family{
	command.HSet:         (*session).hset,
	command.HMSet:        (*session).hset,
	command.HSetNX:       (*session).hsetNX,
	command.HGet:         (*session).hget,
	command.HMGet:        (*session).hmget,
	command.HGetAll:      (*session).hgetAll,
	command.HKeys:        (*session).hkeysOrValues,
	command.HVals:        (*session).hkeysOrValues,
	command.HLen:         (*session).hlen,
	command.HStrLen:      (*session).hstrLen,
	command.HExists:      (*session).hexists,
	command.HDel:         (*session).hdel,
	command.HIncrBy:      (*session).hincrBy,
	command.HIncrByFloat: (*session).hincrByFloat,
	command.HRandField:   (*session).hrandField,
	command.HScan:        (*session).hscan,
}

func (c *session) hset(args [][]byte) error {
	if len(args)%2 == 1 {
		return resp.WrongArity(c.call.Spec.Name)
	}
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	added := h.setAll(args[2:])
	h.changed("hset")
	if c.call.Spec == command.HMSet {
		c.out.OK()
	} else {
		c.out.Int(added)
	}
	return nil
}

func (c *session) hsetNX(args [][]byte) error {
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	_, found := h.get(args[2])
	if !found {
		h.set(args[2], args[3])
		h.changed("hset")
	}
	c.out.Flag(!found)
	return nil
}

func (c *session) hget(args [][]byte) error {
	h, err := c.readHash(args[1])
	c.out.BulkOrNull(h.get(args[2]))
	return err
}

func (c *session) hmget(args [][]byte) error {
	h, err := c.readHash(args[1])
	c.out.Array(len(args) - 2)
	for _, field := range args[2:] {
		c.out.BulkOrNull(h.get(field))
	}
	return err
}

func (c *session) hgetAll(args [][]byte) error {
	h, living, err := c.readWholeHash(args[1])
	if c.out.Map(living); h.table == nil && living == h.len() {
		c.writeAll(h.packed().list())
		return err
	}
	for field, value := range h.all {
		c.out.Bulk(field)
		c.out.Bulk(value)
	}
	return err
}

func (c *session) hkeysOrValues(args [][]byte) error {
	h, living, err := c.readWholeHash(args[1])
	c.out.Array(living)
	for field, value := range h.all {
		if c.call.Spec == command.HKeys {
			value = field
		}
		c.out.Bulk(value)
	}
	return err
}

func (c *session) hlen(args [][]byte) error {
	h, err := c.readHash(args[1])
	c.out.Int(h.len())
	return err
}

func (c *session) hstrLen(args [][]byte) error {
	h, err := c.readHash(args[1])
	value, _ := h.get(args[2])
	c.out.Int(len(value))
	return err
}

func (c *session) hexists(args [][]byte) error {
	h, err := c.readHash(args[1])
	_, found := h.get(args[2])
	c.out.Flag(found)
	return err
}

func (c *session) hdel(args [][]byte) error {
	h, err := c.editHash(args[1])
	deleted := 0
	for _, field := range args[2:] {
		if h.delete(field) {
			deleted++
		}
	}
	if deleted > 0 {
		h.changed("hdel")
	}
	c.out.Int(deleted)
	return err
}

func (c *session) hincrBy(args [][]byte) error {
	by, err := parseInt(args[3])
	if err != nil {
		return err
	}
	h, err := c.editHash(args[1])
	var n int64
	if old, found := h.get(args[2]); found {
		n, err = parseIntOr(old, "ERR hash value is not an integer")
	}
	if err == nil {
		n, err = addInts(n, by)
	}
	if err != nil {
		return err
	}
	var scratch [20]byte
	h.write(args[2], strconv.AppendInt(scratch[:0], n, 10), true)
	h.changed("hincrby")
	c.out.Int64(n)
	return nil
}

func (c *session) hincrByFloat(args [][]byte) error {
	by, ok := parseLongDouble(args[3])
	if !ok {
		return resp.ErrNotFloat
	}
	if by.IsInf() {
		return resp.Error("ERR value is NaN or Infinity")
	}
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	old := new(big.Float)
	if text, found := h.get(args[2]); found {
		if old, ok = parseLongDouble(text); !ok {
			return resp.Error("ERR hash value is not a float")
		}
	}
	sum, err := addLongDoubles(old, by)
	if err != nil {
		return err
	}
	h.write(args[2], sum, true)
	h.changed("hincrbyfloat")
	c.out.Bulk(sum)
	return nil
}

func (c *session) hrandField(args [][]byte) error {
	p, err := parseRandMember(args[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := c.readHash(args[1])
	if err != nil {
		return err
	}
	h.expireFields(math.MaxInt)
	return c.replyRandMembers(p, h.elements(), c.out.Bulk)
}

func (c *session) hscan(args [][]byte) error {
	s, e, err := c.openScan(args, kindHash)
	if err != nil || !e.Exists() {
		return err
	}
	h, writeValue := c.db.hashIn(args[1], e), c.out.Bulk
	h.expireFields(math.MaxInt)
	if s.noValues {
		writeValue = nil
	}
	c.replyScan(s, h.elements(), writeValue)
	return nil
}
