package persistence

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
)

func TestChanceAndLayoutAreLoggedAsTheirEffects(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	running, c := start(t, dir)
	run(t, c, everyType+fieldDeadlines+filters+`
		SORT set:large BY missing:* ALPHA LIMIT 0 5 STORE ties
		SPOP set:large
		SPOP set:large 100
		SPOP set:narrow 10
		HELLO 3
		SPOP set:large 5
		EVAL "redis.call('SET', 'picked', redis.call('SPOP', 'set:large') .. redis.call('TIME')[2] .. math.random())" 0
		CONFIG SET stream-node-max-entries 7
		`+each(50, "XADD capped MAXLEN ~ 20 * n #\n")+each(50, "XADD trimmed #-1 n #\n")+`XTRIM trimmed MINID ~ 20
		XAUTOCLAIM stream readers carl 0 0 COUNT 2
		PFCOUNT sketch
		SET relative v EX 1000
		SWAPDB 0 2`)
	restarted, _ := start(t, imageOf(t, dir))
	resptest.ExpectSameKeyspace(t, running.Addr, restarted.Addr)
}

func TestExpiryIsReplayedAsItHappened(t *testing.T) {
	t.Parallel()
	var seconds atomic.Int64
	began, dir := time.Now(), t.TempDir()
	options := engine.Options{Clock: func() time.Time { return began.Add(time.Duration(seconds.Load()) * time.Second) }}
	c := resptest.Dial(t, startBare(t, options, persist.Options{Dir: dir}).addr)
	run(t, c, `
		SET extended v EX 10
		SET reborn 5 EX 10
		SET unread v EX 10
		SET doomed v EX 1000
		HSET h gone 1 counted 5 kept 1
		HEXPIRE h 10 FIELDS 3 gone counted kept
		SAVE
		PERSIST extended
		HPERSIST h FIELDS 1 kept`)
	seconds.Store(20)
	c.Play("INCR reborn => 1\nHINCRBY h counted 1 => 1")
	c.Await("DBSIZE", "4")

	for now, keys := range map[int64]string{0: "4", 2000: "3"} { // a clock that is set back brings nothing back
		later := engine.Options{Clock: func() time.Time { return began.Add(time.Duration(now) * time.Second) }}
		resptest.Dial(t, startBare(t, later, persist.Options{Dir: imageOf(t, dir)}).addr).Play(`
			DBSIZE => ` + keys + `
			MGET extended reborn unread => ["v" "1" nil]
			HMGET h gone counted kept => [nil "1" "1"]`)
	}
}

func TestEvictionIsLogged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	running, c := start(t, dir)
	run(t, c, "CONFIG SET maxmemory-policy volatile-random\nSET kept v\n"+each(20, "SET mortal# v EX 1000\n")+"CONFIG SET maxmemory 1")
	c.Await("KEYS *", `["kept"]`)
	running.Close()
	expectKept(t, dir, `KEYS * => ["kept"]`)
}

func TestCopiesOfRowsStayOffTheDisk(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20))")
		db.Exec("INSERT INTO shop VALUES (1, 'private'), (2, 'derived'), (3, 'private')")
		dir := t.TempDir()
		before, c := start(t, dir)
		c.Play("MSET shop:3 old aside:3 old => OK")
		before.Close()

		c = resptest.Dial(t, apptest.Start(t, `
max_lag: 1m # or a stall of the machine would drop the copies
policies:
  - {key: "shop:<id>", table: shop, load: hash}
  - {key: "aside:<id>", table: shop}`, "--dir", dir, "--mysql", db.URLVia(db.Addr)).Addr)
		c.Await("CACHE.SYNC", "OK")
		for _, id := range []string{"1", "2", "3"} {
			c.Await("HGET shop:"+id+" name", `"`)
		}
		run(t, c, `
			SET aside:1 private
			MSET aside:3 private own 1
			APPEND aside:1 private
			SET aside:2 derived
			RENAME aside:2 renamed
			SET moved away
			RENAME moved aside:4
			SADD aside:5 derived
			SUNIONSTORE united aside:5
			COPY shop:2 copied`)
		kept := `
			EXISTS shop:1 shop:2 aside:1 aside:2 aside:3 aside:4 aside:5 moved => 0
			MGET own renamed shop:3 => ["1" "derived" "old"]
			SMEMBERS united => ["derived"]
			HGET copied name => "derived"`
		for range 2 {
			expectKept(t, dir, kept)
			for name, data := range filesIn(t, dir) {
				if bytes.Contains(data, []byte("private")) {
					t.Errorf("%s holds a copy of a row", name)
				}
			}
			c.Play("SAVE => OK")
		}
	})
}
