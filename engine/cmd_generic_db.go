package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var databaseCommands = family{
	command.DBSize:   (*session).dbSize,
	command.Select:   (*session).selectDB,
	command.SwapDB:   (*session).swapDB,
	command.FlushDB:  func(c *session, args [][]byte) error { return c.flush(args, c.db) },
	command.FlushAll: func(c *session, args [][]byte) error { return c.flush(args, c.engine.dbs[:]...) },
}

const errNoSuchDB resp.Error = "ERR DB index is out of range"

func (c *session) dbSize([][]byte) error {
	c.out.Int(c.db.keys.Len())
	return nil
}

func (e *Engine) databaseNamed(arg []byte) (*database, error) {
	number, err := parseIntIn(arg, math.MinInt32, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if number < 0 || number >= store.Databases {
		return nil, errNoSuchDB
	}
	return e.dbs[number], nil
}

func (c *session) selectDB(args [][]byte) error {
	db, err := c.engine.databaseNamed(args[1])
	if err != nil {
		return err
	}
	c.use(db)
	c.out.OK()
	return nil
}

func (c *session) swapDB(args [][]byte) error {
	for i, ordinal := range [...]string{"first", "second"} {
		if _, err := parseIntIn(args[1+i], math.MinInt32, math.MaxInt32); err != nil {
			return resp.Errorf("ERR invalid %s DB index", ordinal)
		}
	}
	a, errA := c.engine.databaseNamed(args[1])
	b, errB := c.engine.databaseNamed(args[2])
	if errA != nil || errB != nil {
		return errNoSuchDB
	}
	if a != b {
		a.willReplaceAll(b)
		b.willReplaceAll(a)
		for i, table := range a.tables() {
			*table, *b.tables()[i] = *b.tables()[i], *table
		}
		c.engine.invalidateAll()
		c.engine.generations.invalidateAll() // no invalidation would find a copy in another database
		a.replacedAll()
		b.replacedAll()
	}
	c.out.OK()
	return nil
}

func (c *session) flush(args [][]byte, dbs ...*database) error {
	if len(args) > 2 || len(args) == 2 && !resp.Is(args[1], "sync") && !resp.Is(args[1], "async") {
		return resp.ErrSyntax
	}
	for _, db := range dbs {
		db.flush()
	}
	c.engine.invalidateAll()
	c.out.OK()
	return nil
}
