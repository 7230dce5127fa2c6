package freshness

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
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
	command := program(b, "", false)
	for _, flavor := range testenv.Databases {
		b.Run(string(flavor), func(b *testing.B) {
			db := testenv.StartDatabase(b, flavor)
			db.CreateUsers(rows)
			c := &client{sidecar: startSidecar(b, command, fmt.Sprintf(userPolicy, db.URL(), maxLag))}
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

// getUsers pipelines a GET for each of count ids.
func getUsers(b *testing.B, c *client, first, count int) {
	for id := first; id < first+count; id++ {
		c.queue("GET", userKey(id))
	}
	replies, err := c.flush()
	must(b, err)
	for _, reply := range replies {
		must(b, replyError(reply))
	}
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
