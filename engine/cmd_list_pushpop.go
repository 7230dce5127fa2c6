package engine

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var listPushPopCommands = family{
	command.LPush:      (*session).pushList,
	command.RPush:      (*session).pushList,
	command.LPushX:     (*session).pushList,
	command.RPushX:     (*session).pushList,
	command.LPop:       (*session).popList,
	command.RPop:       (*session).popList,
	command.BLPop:      (*session).popListBlocking,
	command.BRPop:      (*session).popListBlocking,
	command.LMPop:      (*session).lmpop,
	command.BLMPop:     (*session).lmpop,
	command.LMove:      (*session).lmove,
	command.BLMove:     (*session).lmove,
	command.RPopLPush:  (*session).rpopLPush,
	command.BRPopLPush: (*session).rpopLPush,
}

func listPushEvent(last bool) string {
	if last {
		return "rpush"
	}
	return "lpush"
}

func listPopEvent(last bool) string {
	if last {
		return "rpop"
	}
	return "lpop"
}

func (c *session) pushList(args [][]byte) error {
	var l listValue
	if err := c.editList(&l, args[1]); err != nil {
		return err
	}
	if spec := c.call.Spec; l.len() > 0 || spec == command.LPush || spec == command.RPush {
		last := spec == command.RPush || spec == command.RPushX
		for _, element := range args[2:] {
			l.push(last, element)
		}
		l.changed(listPushEvent(last))
	}
	c.out.Int(l.len())
	return nil
}

// endRange is the indexes of count elements at one end.
func (l *listValue) endRange(last bool, count int) (from, to int) {
	if last {
		return l.len() - count, l.len()
	}
	return 0, count
}

// writePopped pops count elements, which the list has, and writes each.
func (c *session) writePopped(l *listValue, last bool, count int) {
	from, to := l.endRange(last, count)
	c.writeListRange(l, from, to, last)
	l.delete(from, to)
	l.changed(listPopEvent(last))
}

// replyPopped pops up to count elements, and writes them as an array.
func (c *session) replyPopped(l *listValue, last bool, count int) {
	count = min(count, l.len())
	if c.out.Array(count); count > 0 {
		c.writePopped(l, last, count)
	}
}

func (c *session) popList(args [][]byte) (err error) {
	count, counted, last := 1, len(args) == 3, c.call.Spec == command.RPop
	if len(args) > 3 {
		return resp.WrongArity(c.call.Spec.Name)
	}
	if counted {
		if count, err = parseAtLeast(args[2], 0, errNotPositive); err != nil {
			return err
		}
	}
	var l listValue
	switch err = c.editList(&l, args[1]); {
	case l.len() == 0 && counted:
		c.out.NullArray()
	case l.len() == 0:
		c.out.Null()
	case counted:
		c.replyPopped(&l, last, count)
	default:
		c.writePopped(&l, last, 1)
	}
	return err
}

func (c *session) popListBlocking(args [][]byte) error {
	p, err := c.parseBlockingPop(args, kindList, c.call.Spec == command.BRPop)
	if err != nil {
		return err
	}
	return c.popFirstList(p, false)
}

func (c *session) lmpop(args [][]byte) error {
	p, err := c.parseMultiPop(args, kindList, "left", "right")
	if err != nil {
		return err
	}
	return c.popFirstList(p, true)
}

func (c *session) popFirstList(p keyedPop, asArray bool) error {
	key, e, err := c.editFirst(p)
	if e.Exists() {
		var l listValue
		l.open(c.db, key, e)
		c.out.Array(2)
		if c.out.Bulk(key); asArray {
			c.replyPopped(&l, p.last, p.count)
		} else {
			c.writePopped(&l, p.last, 1)
		}
	}
	return err
}

func (c *session) lmove(args [][]byte) error {
	fromLast, err := parseEnd(args[3], "left", "right")
	if err != nil {
		return err
	}
	toLast, err := parseEnd(args[4], "left", "right")
	if err != nil {
		return err
	}
	return c.moveBetweenLists(args, fromLast, toLast)
}

func (c *session) rpopLPush(args [][]byte) error { return c.moveBetweenLists(args, true, false) }

func (c *session) moveBetweenLists(args [][]byte, fromLast, toLast bool) (err error) {
	b, blocking := blockSpec{keys: args[1:2], kind: kindList}, c.call.Spec.Is(command.Blocking)
	if blocking {
		if b.timeout, err = c.timeoutInSeconds(args[len(args)-1]); err != nil {
			return err
		}
	}
	var source, other listValue
	switch err = c.editList(&source, args[1]); {
	case err != nil:
		return err
	case source.len() > 0:
	case blocking && !c.nested:
		return c.block(b)
	default:
		c.out.Null()
		return nil
	}
	target := &source
	if !bytes.Equal(args[1], args[2]) {
		target = &other
		if err = c.editList(target, args[2]); err != nil {
			return err
		}
	}
	var element []byte
	from, to := source.endRange(fromLast, 1)
	source.walk(from, to, false, func(found quicklist.Item) bool {
		var scratch [20]byte
		element = c.echoBulk(found.Spell(scratch[:0]))
		return false
	})
	if target != &source || source.len() > 1 {
		source.delete(from, to)
		target.push(toLast, element)
	}
	target.changed(listPushEvent(toLast))
	source.changed(listPopEvent(fromLast))
	return nil
}
