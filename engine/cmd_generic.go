package engine

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var keyCommands = family{
	command.Del:       (*session).del,
	command.Unlink:    (*session).del,
	command.Exists:    func(c *session, args [][]byte) error { return c.countKeys(args[1:], c.inspect) },
	command.Touch:     func(c *session, args [][]byte) error { return c.countKeys(args[1:], c.read) },
	command.Type:      (*session).keyType,
	command.Rename:    (*session).rename,
	command.RenameNX:  (*session).renameNX,
	command.Copy:      (*session).copyKey,
	command.Move:      (*session).moveKey,
	command.RandomKey: (*session).randomKey,
}

const errSameObject resp.Error = "ERR source and destination objects are the same"

func (c *session) del(args [][]byte) error {
	c.prefetchKeys(args[1:], 1)
	deleted, deps := 0, c.call.Dependencies
	for _, key := range args[1:] {
		hides := false
		if len(deps) > 0 && bytes.Equal(deps[0].Key, key) { // they come in the order of the keys
			hides, deps = deps[0].Hooks.Hides(), deps[1:]
			c.db.announceNegative(key)
		}
		if hides && c.db.dropCopy(key) || !hides && c.db.drop(key) {
			deleted++
		}
	}
	c.out.Int(deleted)
	return nil
}

func (c *session) countKeys(keys [][]byte, lookUp func([]byte) hashtable.Entry) error {
	c.prefetchKeys(keys, 1)
	found := 0
	for _, key := range keys {
		if lookUp(key).Exists() {
			found++
		}
	}
	c.out.Int(found)
	return nil
}

func (c *session) keyType(args [][]byte) error {
	if e := c.inspect(args[1]); e.Exists() {
		c.out.Status(kindNames[e.Kind()])
	} else {
		c.out.Status("none")
	}
	return nil
}

func (c *session) rename(args [][]byte) error {
	_, err := c.renameKey(args[1], args[2], true)
	c.out.OK()
	return err
}

func (c *session) renameNX(args [][]byte) error {
	renamed, err := c.renameKey(args[1], args[2], false)
	c.out.Flag(renamed)
	return err
}

func (c *session) renameKey(from, to []byte, replace bool) (renamed bool, err error) {
	source := c.db.edit(from)
	if !source.Exists() {
		return false, errNoSuchKey
	}
	if bytes.Equal(from, to) || !c.db.vacate(to, replace) {
		return false, nil
	}
	c.db.adopt(to, source)
	c.db.keys.Remove(source)
	c.db.changed(from, classGeneric, "rename_from")
	c.db.changed(to, classGeneric, "rename_to")
	return true, nil
}

// vacate reports whether a key is free to take, removing what it holds if replace is set.
func (db *database) vacate(key []byte, replace bool) bool {
	e := db.edit(key)
	if e.Exists() && replace {
		db.remove(e)
	}
	return !e.Exists() || replace
}

// adopt gives a missing key the value and expiry time of an entry. If that is boxed, both then refer
// to one object, so the caller takes the entry out of its table.
func (db *database) adopt(key []byte, source hashtable.Entry) {
	db.putValue(key, hashtable.Entry{}, untagged(source), source.Value())
}

// untagged is an entry's shape under another name, where it is no policy's copy.
func untagged(e hashtable.Entry) hashtable.Shape {
	shape := e.Shape()
	shape.Tag = 0
	return shape
}

func (c *session) copyKey(args [][]byte) (err error) {
	from, to, target, replace := args[1], args[2], c.db, false
	for i := 3; i < len(args); i++ {
		switch {
		case resp.Is(args[i], "replace"):
			replace = true
		case resp.Is(args[i], "db") && i+1 < len(args):
			i++
			if target, err = c.engine.databaseNamed(args[i]); err != nil {
				return err
			}
		default:
			return resp.ErrSyntax
		}
	}
	if target == c.db && bytes.Equal(from, to) {
		return errSameObject
	}
	source := c.read(from)
	copied := source.Exists() && target.vacate(to, replace)
	if c.out.Flag(copied); !copied {
		return nil
	}
	if source.Boxed() {
		target.putObject(to, hashtable.Entry{}, untagged(source), c.engine.objects.of(source).clone())
	} else {
		target.adopt(to, source)
	}
	target.changed(to, classGeneric, "copy_to")
	return nil
}

func (c *session) moveKey(args [][]byte) error {
	key := args[1]
	target, err := c.engine.databaseNamed(args[2])
	if err != nil {
		return err
	}
	if target == c.db {
		return errSameObject
	}
	source := c.db.edit(key)
	moved := source.Exists() && target.vacate(key, false)
	if moved {
		target.adopt(key, source)
		c.db.keys.Remove(source)
		c.db.changed(key, classGeneric, "move_from")
		target.changed(key, classGeneric, "move_to")
	}
	c.out.Flag(moved)
	return nil
}

func (c *session) randomKey([][]byte) error {
	e := c.db.keys.Random()
	for tries := 100; tries > 0 && e.Exists() && c.engine.isDead(e); {
		if c.spares(e) {
			tries-- // all may be dead, and then Redis too names one
		} else {
			c.db.deleteExpired(e)
		}
		e = c.db.keys.Random()
	}
	if e.Exists() {
		c.out.Bulk(e.Key())
	} else {
		c.out.Null()
	}
	return nil
}
