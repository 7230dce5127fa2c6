package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestLoadedCollectionsStayWithinTheLimit(t *testing.T) {
	// A set of so many members is nearly as large as a value may be.
	const members = "56000"
	const settings = `
max_lag: 1m
mysql: {query_timeout: 1m}
policies:
  - {key: "set:<k>", load: set, query: "SELECT CONCAT('m', n) FROM n WHERE n > -<k>"}
  - {key: "zset:<k>", load: zset, query: "SELECT n, n AS score FROM n WHERE n > -<k> AND n % 2"}
`
	db, rounds := testenv.StartDatabase(t, testenv.MariaDB), 1
	db.Exec("CREATE TABLE n (n INT PRIMARY KEY); INSERT INTO n SELECT seq FROM seq_1_to_" + members)
	if *full {
		rounds = 8
	}
	for name, extra := range map[string]string{"engine": "", "upstream": "upstream: {timeout: 1m}"} {
		t.Run(name, func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "config.yaml")
			if err := os.WriteFile(config, []byte(settings+extra), 0o600); err != nil {
				t.Fatal(err)
			}
			flags := []string{"--config", config, "--mysql", db.URL()}
			if extra != "" {
				flags = append(flags, "--upstream", testenv.StartRedis(t, testenv.Redis).URL())
			}
			p := start(t, 128*megabyte, flags...)
			p.Await("CACHE.SYNC 60000", "OK")
			var reading sync.WaitGroup
			for i := range 8 {
				c := resptest.Dial(t, p.Addr)
				reading.Go(func() {
					for round := range rounds {
						k := round*8 + i
						c.Send(fmt.Sprint("SCARD set:", k), fmt.Sprint("ZCARD zset:", k), fmt.Sprint(`EVAL "return redis.call('SCARD', KEYS[1])" 1 set:`, k))
						for _, want := range []string{members, "28000", members} {
							if got := c.Next(); got != want && !strings.Contains(got, "OOM") && !strings.Contains(got, "maxmemory") {
								t.Errorf("got %.200s, want %s", got, want)
							}
						}
					}
				})
			}
			reading.Wait()
			p.Await("SCARD set:1000", members)
		})
	}
}
