package engine

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var setCommands = family{
	command.SAdd:        func(c *session, args [][]byte) error { return c.changeSet(args, "sadd") },
	command.SRem:        func(c *session, args [][]byte) error { return c.changeSet(args, "srem") },
	command.SCard:       (*session).scard,
	command.SIsMember:   (*session).sisMember,
	command.SMIsMember:  (*session).sisMember,
	command.SMembers:    (*session).smembers,
	command.SMove:       (*session).smove,
	command.SPop:        (*session).spop,
	command.SRandMember: (*session).srandMember,
	command.SScan:       (*session).sscan,
}

func (c *session) changeSet(args [][]byte, event string) error {
	s, err := c.editSet(args[1])
	if err != nil {
		return err
	}
	changes, adding := 0, c.call.Spec == command.SAdd
	for _, member := range args[2:] {
		if adding && s.add(member) || !adding && s.delete(member) {
			changes++
		}
	}
	if changes > 0 {
		s.changed(event)
	}
	c.out.Int(changes)
	return nil
}

func (c *session) scard(args [][]byte) error {
	s, err := c.readSet(args[1])
	c.out.Int(s.len())
	return err
}

func (c *session) sisMember(args [][]byte) error {
	s, err := c.readSet(args[1])
	if c.call.Spec == command.SMIsMember {
		c.out.Array(len(args) - 2)
	}
	for _, member := range args[2:] {
		c.out.Flag(s.has(member))
	}
	return err
}

func (c *session) smembers(args [][]byte) error {
	s, err := c.readSet(args[1])
	c.replySet(&s)
	return err
}

func (c *session) replySet(s *setValue) {
	c.out.Set(s.len())
	if s.isIntegers() {
		integers := s.integers()
		for i := range integers.len() {
			c.out.BulkInt(integers.at(i))
		}
		return
	}
	if s.table == nil {
		c.writeAll(s.texts())
		return
	}
	for member := range s.members {
		c.out.Bulk(member)
	}
}

func (c *session) smove(args [][]byte) error {
	source, err := c.editSet(args[1])
	if source.isEmpty() {
		c.out.Int(0)
		return err
	}
	target, err := c.editSet(args[2])
	if err != nil {
		return err
	}
	member := args[3]
	found := source.has(member)
	if found && !bytes.Equal(args[1], args[2]) {
		source.delete(member)
		source.changed("srem")
		if target.add(member) {
			target.changed("sadd")
		}
	}
	c.out.Flag(found)
	return nil
}

func (c *session) spop(args [][]byte) (err error) {
	count, counted := 1, len(args) == 3
	if len(args) > 3 {
		return resp.ErrSyntax
	}
	if counted {
		if count, err = parseAtLeast(args[2], 0, errNotPositive); err != nil {
			return err
		}
	}
	s, err := c.editSet(args[1])
	switch {
	case !counted && s.isEmpty():
		c.out.Null()
		return err
	case !counted:
		c.popMembers(&s, 1)
	case s.isEmpty() || count == 0:
		c.out.Set(0)
		return err
	case count >= s.len():
		c.replySet(&s)
		s.value, s.table = nil, nil // changed frees them with the key
	default:
		c.out.Set(count)
		c.popMembers(&s, count)
	}
	s.changed("spop")
	return nil
}

// popMembers removes count members, which the set has, and writes each.
// It is the only change to a set that depends on chance.
func (c *session) popMembers(s *setValue, count int) {
	if s.table == nil && count > 1 {
		from, w := s.elements(), elementWriter{out: c.out}
		chosen := choose(make(choice, 0, 8), count, from.count)
		w.writeChosen(&from, chosen)
		s.deleteChosen(&from, chosen)
		return
	}
	var scratch [20]byte
	defer c.putBackIfAborted(s, c.out.Len())
	for range count {
		s.delete(c.echoBulk(s.random(scratch[:0])))
	}
}

func (c *session) srandMember(args [][]byte) error {
	if len(args) > 3 {
		return resp.ErrSyntax
	}
	p, err := parseRandMember(args[2:], "")
	if err != nil {
		return err
	}
	s, err := c.readSet(args[1])
	if err != nil {
		return err
	}
	return c.replyRandMembers(p, s.elements(), nil)
}

func (c *session) sscan(args [][]byte) error {
	options, e, err := c.openScan(args, kindSet)
	if err == nil && e.Exists() {
		c.replyScan(options, c.db.setIn(args[1], e).elements(), nil)
	}
	return err
}
