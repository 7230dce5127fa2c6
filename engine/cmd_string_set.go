package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var stringSetCommands = family{
	command.Set:    (*session).set,
	command.SetNX:  (*session).setNX,
	command.SetEx:  func(c *session, args [][]byte) error { return c.setEx(args, inSeconds) },
	command.PSetEx: func(c *session, args [][]byte) error { return c.setEx(args, inMillis) },
	command.GetSet: (*session).getSet,
	command.GetEx:  (*session).getEx,
	command.MSet:   (*session).mset,
	command.MSetNX: (*session).msetNX,
}

// setString replaces whatever a key holds, and announces it.
func (db *database) setString(key []byte, old hashtable.Entry, value []byte, expireAt int64) {
	db.putValue(key, old, hashtable.Shape{Kind: kindString, ExpireAt: expireAt}, value)
	db.changed(key, classString, "set")
}

// setExpiring is setString with an expiry time that the command gave, which may have passed.
func (db *database) setExpiring(key []byte, old hashtable.Entry, value []byte, expireAt int64) {
	if expireAt > db.engine.now {
		db.setString(key, old, value, expireAt)
		db.changed(key, classGeneric, "expire")
	} else if old.Exists() {
		db.delete(key, old)
	}
}

type setOptions struct {
	ifMissing, ifPresent, get bool
	comparison                comparison
	expiry                    expiryOption
}

func parseSetOptions(words [][]byte) (o setOptions, err error) {
	for len(words) > 0 {
		used := o.expiry.parse(words, "keepttl")
		switch word := words[0]; {
		case used > 0:
		case resp.Is(word, "nx") && !o.ifPresent:
			o.ifMissing = true
		case resp.Is(word, "xx") && !o.ifMissing:
			o.ifPresent = true
		case resp.Is(word, "get"):
			o.get = true
		case len(words) < 2 || o.ifMissing || o.ifPresent:
			return o, resp.ErrSyntax
		default:
			m := parseComparison(word, words[1])
			if m.test == noTest || o.comparison.test != noTest && m.test != o.comparison.test {
				return o, resp.ErrSyntax
			}
			o.comparison, used = m, 2
		}
		words = words[max(used, 1):]
	}
	return o, nil
}

func (c *session) set(args [][]byte) error {
	key, value := args[1], args[2]
	if len(args) == 3 {
		c.db.setString(key, c.db.edit(key), value, 0)
		c.out.OK()
		return nil
	}
	o, err := parseSetOptions(args[3:])
	if err != nil {
		return err
	}
	expireAt, err := c.expireAtFrom(o.expiry)
	if err != nil {
		return err
	}
	if o.get {
		if err := c.get(args); err != nil {
			return err
		}
	}
	old := c.db.edit(key)
	refused := o.ifMissing && old.Exists() || o.ifPresent && !old.Exists()
	if !refused && o.comparison.test != noTest {
		holds, err := o.comparison.holdsFor(old)
		if err != nil {
			return err
		}
		refused = !holds
	}
	switch {
	case refused:
	case o.expiry.plain:
		c.db.setString(key, old, value, keptExpireAt(old))
	case expireAt != 0:
		c.db.setExpiring(key, old, value, expireAt)
	default:
		c.db.setString(key, old, value, 0)
	}
	if !o.get && refused {
		c.out.Null()
	} else if !o.get {
		c.out.OK()
	}
	return nil
}

func (c *session) setNX(args [][]byte) error {
	old := c.db.edit(args[1])
	if !old.Exists() {
		c.db.setString(args[1], old, args[2], 0)
	}
	c.out.Flag(!old.Exists())
	return nil
}

func (c *session) setEx(args [][]byte, unit timeUnit) error {
	expireAt, err := c.expireAtFrom(expiryOption{unit: unit, amount: args[2]})
	if err != nil {
		return err
	}
	c.db.setExpiring(args[1], c.db.edit(args[1]), args[3], expireAt)
	c.out.OK()
	return nil
}

func (c *session) getSet(args [][]byte) error {
	if err := c.get(args); err != nil {
		return err
	}
	c.db.setString(args[1], c.db.edit(args[1]), args[2], 0)
	return nil
}

func (c *session) getEx(args [][]byte) error {
	key := args[1]
	var expiry expiryOption
	for words := args[2:]; len(words) > 0; {
		used := expiry.parse(words, "persist")
		if used == 0 {
			return resp.ErrSyntax
		}
		words = words[used:]
	}
	e, err := c.readAs(key, kindString)
	if c.replyString(e); !e.Exists() {
		return err
	}
	expireAt, err := c.expireAtFrom(expiry)
	if err != nil || len(args) == 2 {
		return err
	}
	if e = c.db.edit(key); e.Exists() && expiry.plain {
		c.db.persist(key, e)
	} else if e.Exists() {
		c.db.expireKey(key, e, expireAt)
	}
	return nil
}

func (c *session) mset(args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.WrongArity(c.call.Spec.Name)
	}
	c.setPairs(args[1:])
	c.out.OK()
	return nil
}

func (c *session) msetNX(args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.WrongArity(c.call.Spec.Name)
	}
	for i := 1; i < len(args); i += 2 {
		if c.db.find(args[i]).Exists() {
			c.out.Int(0)
			return nil
		}
	}
	c.setPairs(args[1:])
	c.out.Int(1)
	return nil
}

func (c *session) setPairs(pairs [][]byte) {
	c.prefetchKeys(pairs, 2)
	for i := 0; i < len(pairs); i += 2 {
		c.db.setString(pairs[i], c.db.edit(pairs[i]), pairs[i+1], 0)
	}
}
