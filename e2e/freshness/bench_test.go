package freshness

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/testenv"
)

const userPolicy = `
mysql: {url: "%s"}
max_lag: %s
policies: [{key: "user:<id>", table: user, load: json}]
`

// A bench is a table of users, and a Tiercel that is connected straight to its database.
type bench struct {
	*testenv.Database
	client *client
}

func eachBench(b *testing.B, rows int, maxLag string, body func(*testing.B, *bench)) {
	binary := build(b, "")
	for _, flavor := range testenv.Databases {
		b.Run(string(flavor), func(b *testing.B) {
			db := testenv.StartDatabase(b, flavor)
			db.Exec(`CREATE TABLE user (id BIGINT PRIMARY KEY, email VARCHAR(60), name VARCHAR(60), price DECIMAL(10,2), at DATETIME, n INT);
				INSERT INTO user VALUES (0, 'someone@example.com', REPEAT('n', 30), 1.5, NOW(), 0)`)
			for have := 1; have < rows; have *= 2 {
				db.Exec("INSERT INTO user SELECT id + ?, email, name, price, at, n FROM user WHERE id < ?", have, rows-have)
			}
			c := &client{sidecar: startSidecar(b, binary, fmt.Sprintf(userPolicy, db.URL(), maxLag))}
			b.Cleanup(c.close)
			mustCall(b, c, "CACHE.SYNC", "15000")
			body(b, &bench{db, c})
		})
	}
}

func mustCall(b *testing.B, c *client, args ...string) string {
	reply, err := c.call(args...)
	must(b, err)
	return string(reply)
}

func userKey(id int) string { return "user:" + strconv.Itoa(id) }

// getUsers pipelines a GET for each of count ids, and returns how many found a value.
func getUsers(b *testing.B, c *client, first, count int) (found int) {
	for id := first; id < first+count; id++ {
		c.queue("GET", userKey(id))
	}
	replies, err := c.flush()
	must(b, err)
	for _, reply := range replies {
		if must(b, replyError(reply)); !isNil(reply) {
			found++
		}
	}
	return found
}

// BenchmarkCommitToFreshRead has one writer update a cached row, and then read it until it is new.
// It times that from the commit's return to the reply that has the new row.
func BenchmarkCommitToFreshRead(b *testing.B) {
	const rows = 1000
	eachBench(b, rows, "2s", func(b *testing.B, db *bench) {
		var waits []time.Duration
		for id := 0; b.Loop(); id = (id + 1) % rows {
			old := mustCall(b, db.client, "GET", userKey(id)) // its last change is long visible, so this caches it
			db.Exec("UPDATE user SET n = n + 1 WHERE id = ?", id)
			committed := now()
			for mustCall(b, db.client, "GET", userKey(id)) == old {
				if now()-committed > patience {
					b.Fatal("the row stayed stale")
				}
			}
			waits = append(waits, now()-committed)
		}
		slices.Sort(waits)
		b.ReportMetric(waits[len(waits)/2].Seconds()*1e3, "p50-ms")
		b.ReportMetric(waits[len(waits)*99/100].Seconds()*1e3, "p99-ms")
	})
}

var namedKeys = regexp.MustCompile(`invalidations=(\d+)`)

// BenchmarkFollowAndDrop freezes Tiercel while cached rows are updated, 1,000 to a transaction,
// and times its catching up: from thawing until CACHE.SYNC returns. Use -benchtime 1x.
func BenchmarkFollowAndDrop(b *testing.B) {
	const rows, perCommit = 200_000, 1000
	eachBench(b, rows, "1m", func(b *testing.B, db *bench) {
		for b.Loop() {
			b.StopTimer()
			for id := 0; id < rows; id += perCommit {
				getUsers(b, db.client, id, perCommit)
			}
			db.client.sidecar.Pause()
			for id := 0; id < rows; id += perCommit {
				db.Exec("UPDATE user SET n = n + 1 WHERE id >= ? AND id < ?", id, id+perCommit)
			}
			b.StartTimer()
			db.client.sidecar.Resume()
			mustCall(b, db.client, "CACHE.SYNC", "15000")
		}
		if named := namedKeys.FindStringSubmatch(mustCall(b, db.client, "INFO", "cache")); named[1] != strconv.Itoa(rows*b.N) {
			b.Fatalf("%s keys were dropped by name, want %d", named[1], rows*b.N)
		}
		b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
	})
}

// BenchmarkColdReads reads rows that are not cached, a batch at a time on one connection: pipelined
// through Tiercel, and by two cache-aside clients of Valkey. The three take turns.
func BenchmarkColdReads(b *testing.B) {
	const rows, perTurn = 20_000, 2000
	eachBench(b, rows, "2s", func(b *testing.B, db *bench) {
		valkey := &client{sidecar: &sidecar{Server: testenv.StartRedis(b, testenv.Valkey).Server}}
		defer valkey.close()
		pool, err := sql.Open("mysql", db.DSN())
		must(b, err)
		defer func() { _ = pool.Close() }()
		for _, depth := range []int{16, 100} {
			b.Run(fmt.Sprint(depth), func(b *testing.B) {
				single, batched := asideReader(b, valkey, pool, 1), asideReader(b, valkey, pool, depth)
				readers := []struct {
					name  string
					cache *client
					step  int
					read  func(first int) (found int)
					took  time.Duration
				}{
					{name: "tiercel", cache: db.client, step: depth, read: func(first int) int { return getUsers(b, db.client, first, depth) }},
					{name: "one-by-one", cache: valkey, step: 1, read: single},
					{name: "batching", cache: valkey, step: depth, read: batched},
				}
				for first := 0; b.Loop(); first = (first + perTurn) % rows {
					for i := range readers {
						r := &readers[i]
						mustCall(b, r.cache, "FLUSHALL")
						began := now()
						for id := first; id < first+perTurn; id += r.step {
							if r.read(id) != r.step {
								b.Fatalf("%s missed a row", r.name)
							}
						}
						r.took += now() - began
					}
				}
				for _, r := range readers {
					b.ReportMetric(float64(perTurn*b.N)/r.took.Seconds(), r.name+"-reads/s")
				}
			})
		}
	})
}

// asideReader returns a client that reads count cold rows with a pipeline of GETs, a prepared SELECT and a pipeline of SETs.
func asideReader(b *testing.B, cache *client, pool *sql.DB, count int) func(first int) (found int) {
	query, err := pool.Prepare("SELECT * FROM user WHERE id IN (?" + strings.Repeat(",?", count-1) + ")")
	must(b, err)
	b.Cleanup(func() { _ = query.Close() })
	ids := make([]any, count)
	return func(first int) (found int) {
		if getUsers(b, cache, first, count) > 0 {
			b.Fatal("a row was not cold")
		}
		for i := range ids {
			ids[i] = first + i
		}
		rows, err := query.Query(ids...)
		must(b, err)
		defer func() { _ = rows.Close() }()
		for ; rows.Next(); found++ {
			var user struct {
				ID, N                  int
				Email, Name, Price, At string
			}
			must(b, rows.Scan(&user.ID, &user.Email, &user.Name, &user.Price, &user.At, &user.N))
			value, err := json.Marshal(&user)
			must(b, err)
			cache.queue("SET", userKey(user.ID), string(value), "EX", "3600")
		}
		must(b, rows.Err())
		_, err = cache.flush()
		must(b, err)
		return found
	}
}
