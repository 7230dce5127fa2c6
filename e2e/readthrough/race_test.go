package readthrough

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	raceRows    = 4000
	idleRows    = 500
	raceWriters = 4

	// The second policy's queries dawdle after reading their row, so that changes overtake them.
	racePolicies = `
max_lag: 1s
fill_window: 2s
policies:
  - {key: "row:<id>", table: item, load: value, columns: [version]}
  - {key: "slow:<id>", table: item, load: value, query: "SELECT version + SLEEP(0.002) FROM item WHERE id = <id>"}
  - {key: "aside:<id>", table: item}
`
)

var heldRows = flag.Int("held", 60, "how many rows TestRace updates with their commits held back")

// TestRace updates each of 4,000 rows once while readers hammer it, through Tiercel's loads and
// through an application's cache-aside code. Then it does so with the commits held back.
func TestRace(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		rows := raceRows + *heldRows
		db.Exec("CREATE TABLE item (id INT PRIMARY KEY, version INT); INSERT INTO item SELECT n, 0 FROM " + numbers(rows+idleRows))
		r := start(t, db, db.URL(), racePolicies)
		idle := keys("row:", rows+1, rows+idleRows)
		r.getAll(idle)

		r.race(1, raceRows, func() {})
		r.race(raceRows+1, rows, func() { db.HoldNextCommit(25 * time.Millisecond) })

		r.sync()
		r.equal("queries for rows that nobody changed", r.queriesOf(func() { r.getAll(idle) }), 0)
		r.equal("stale loaded keys", r.countStale(keys("row:", 1, rows)), 0)
		r.equal("stale slowly loaded keys", r.countStale(keys("slow:", 1, rows)), 0)
		time.Sleep(time.Second) // max_lag, for which a late write may be served
		r.equal("stale cache-aside keys", r.countStale(keys("aside:", 1, rows)), 0)
	})
}

// countStale counts the keys that hold a row's first version, among those that are cached.
func (r *rig) countStale(names []string) (stale int) {
	cached := map[string]bool{}
	for _, name := range r.client.Keys(r.t.Context(), names[0][:3]+"*").Val() {
		cached[name] = true
	}
	for _, name := range names {
		if cached[name] && r.do("GET "+name) == "0" {
			stale++
		}
	}
	r.t.Logf("%s*: %d keys cached, %d stale", names[0][:3], len(cached), stale)
	return stale
}

// race updates rows first to last, while each writer's readers follow the row that it is at.
func (r *rig) race(first, last int, beforeCommit func()) {
	var next atomic.Int64
	next.Store(int64(first))
	var all sync.WaitGroup
	for writer := range raceWriters {
		var at atomic.Int64
		at.Store(int64(first))
		all.Go(func() {
			defer at.Store(0)
			for id := next.Add(1) - 1; id <= int64(last); id = next.Add(1) - 1 {
				if writer == 0 { // the others' commits queue behind its own
					beforeCommit()
				}
				at.Store(id)
				if _, err := r.db.DB.Exec(fmt.Sprint("UPDATE item SET version = 1 WHERE id = ", id)); err != nil {
					r.t.Error(err)
					return
				}
			}
		})
		for _, read := range []func(id string) error{r.reader("row:"), r.reader("slow:"), r.readAside} {
			all.Go(func() {
				for id := at.Load(); id != 0; id = at.Load() {
					if err := read(strconv.FormatInt(id, 10)); err != nil {
						r.t.Error(err)
						return
					}
				}
			})
		}
	}
	all.Wait()
}

func (r *rig) reader(prefix string) func(id string) error {
	return func(id string) error { return r.client.Get(r.t.Context(), prefix+id).Err() }
}

func (r *rig) readAside(id string) error {
	if err := r.reader("aside:")(id); !errors.Is(err, redis.Nil) {
		return err
	}
	var version int
	began := time.Now()
	if err := r.db.DB.QueryRow("SELECT version FROM item WHERE id = " + id).Scan(&version); err != nil {
		return err
	}
	if err := r.client.Set(r.t.Context(), "aside:"+id, version, 0).Err(); err != nil || time.Since(began) < 2*time.Second {
		return err
	}
	return r.client.Del(r.t.Context(), "aside:"+id).Err() // the promise ends with the fill window
}

// gatedQuery reads its row, and then waits for as long as the test holds a lock named after the schema.
const gatedQuery = `
max_lag: 1m
mysql: {query_timeout: 1m}
policies:
  - key: "shop:<id>"
    table: shop
    load: value
    query: SELECT IF(name = 'tea' AND GET_LOCK(DATABASE(), 60) + RELEASE_LOCK(DATABASE()) < 0, '', name) FROM shop WHERE id = <id>
`

// TestOvertakenLoad holds a query that has read the old row until after the row's invalidation.
func TestOvertakenLoad(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"binlog": func(r *rig) { r.commit("UPDATE shop SET name = 'new' WHERE id = 1") },
		"DEL": func(r *rig) {
			r.commitUnlogged("UPDATE shop SET name = 'new' WHERE id = 1")
			r.equal("a pipeline", r.pipeline("DEL shop:1", "GET shop:1"), "[0 new]")
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, shopTable, gatedQuery, func(r *rig) {
				gate, err := r.db.DB.Conn(r.t.Context())
				r.check(err)
				defer gate.Close()
				_, err = gate.ExecContext(r.t.Context(), "DO GET_LOCK(DATABASE(), 60)")
				r.check(err)
				early := r.later("GET shop:1")
				r.await("the query to reach the gate", func() bool { return r.serverRuns("DB = DATABASE() AND STATE = 'User lock'") == 1 })
				change(r)
				r.want("GET shop:1", "new")
				_, err = gate.ExecContext(r.t.Context(), "DO RELEASE_LOCK(DATABASE())")
				r.check(err)
				contains(r.t, "tea new", early())
				r.wantKept("GET shop:1", "new")
			})
		})
	}
}
