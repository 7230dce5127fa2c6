package database

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestALockedTableCostsOnlyItsOwnPolicies(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		// The locked table's policies come first, so that the others are planned behind them.
		c := newCache(t, db, `  - {key: "aside:<id>", table: a}`+"\n", "a", "t", "u", "v")
		c.join(db.URL(), false)
		c.join(db.URL(), true)
		c.run("after DDL", lockedAfterDDL)
		c.run("at start-up", lockedAtStart)
		c.run("with a widened key", lockedAndWidened)
		c.run("with reads waiting", lockedWithReadsWaiting)
	})
}

// wantFollowed checks that a change of t is seen, and that its rows are kept.
func (c *cache) wantFollowed(name string) {
	c.t.Helper()
	c.keep("t:2", "rice")
	c.db.Exec("UPDATE t SET name = ? WHERE id = 1", name)
	c.want("t:1", name)
	c.keep("t:1", name)
	c.wantKept("t:2")
}

func lockedAfterDDL(c *cache) {
	c.keep("a:1", "tea")
	locker := c.session("LOCK TABLES a WRITE; ALTER TABLE a DISABLE KEYS; UPDATE a SET name = 'figs' WHERE id = 1")
	c.wantFollowed("salt")
	var readers []*resptest.Client
	for _, s := range c.sidecars {
		s.Await("CACHE.STATS", "table shop.a is locked")
		reader := resptest.Dial(c.t, s.tiercel.Addr)
		reader.Send("GET a:1")
		readers = append(readers, reader)
	}
	c.wantFollowed("corn")
	c.exec(locker, "ALTER TABLE a ENABLE KEYS; UNLOCK TABLES")
	for _, reader := range readers {
		reader.Expect(`"figs"`)
	}
	c.keep("a:1", "figs")
	c.db.Exec("UPDATE a SET name = 'tea' WHERE id = 1")
	c.want("a:1", "tea")
}

func lockedAtStart(c *cache) {
	locker := c.session("LOCK TABLES a WRITE; UPDATE a SET name = 'oats' WHERE id = 2")
	c.sidecars, c.upstream = nil, testenv.StartRedis(c.t, testenv.Valkey).URL()
	for _, inFleet := range []bool{false, true, true} {
		s := c.join(c.db.URL(), inFleet)
		s.await("readiness", func() (string, bool) {
			err := s.tiercel.ReadThrough.Ready()
			return fmt.Sprint(err), err == nil
		})
		contains(c.t, s.Do("GET a:2"), "TRYAGAIN", "table shop.a is locked")
	}
	c.wantFollowed("oil")
	c.exec(locker, "UNLOCK TABLES")
	c.keep("a:2", "oats")
}

// Until the definition can be read, a key that only the new type can spell would pass for the application's.
func lockedAndWidened(c *cache) {
	locker := c.session("LOCK TABLES u WRITE; ALTER TABLE u MODIFY id VARCHAR(9); INSERT INTO u VALUES ('x', 'figs')")
	for _, s := range c.sidecars {
		s.Await("CACHE.SYNC 500", "table shop.u is locked")
	}
	c.exec(locker, "UNLOCK TABLES")
	c.want("u:x", "figs")
}

func lockedWithReadsWaiting(c *cache) {
	const maxQueries = 8
	c.keep("v:1", "tea")
	c.session("LOCK TABLES v WRITE")
	for n, s := range c.sidecars {
		for i := range maxQueries { // one by one, so that they share no query
			resptest.Dial(c.t, s.tiercel.Addr).Send(fmt.Sprintf("GET v:%d", 100*(n+1)+i))
			s.await("the miss", func() (string, bool) {
				stats := s.tiercel.ReadThrough.Stats()
				return fmt.Sprintf("%+v", stats), stats.Running+stats.QueuedKeys > int64(i)
			})
		}
		s.Play(fmt.Sprintf("GET t:%d => nil", 100+n))
	}
}
