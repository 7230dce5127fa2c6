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

func itemKeys(first, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint("i:", first+i)
	}
	return keys
}

func TestColdReadsStayWithinTheLimit(t *testing.T) {
	const keys, sessions = 400, 200
	const settings = `
max_lag: 1m
mysql: {query_timeout: 1m}
policies: [{key: "i:<id>", load: json, table: item}]
`
	db := testenv.StartDatabase(t, testenv.MariaDB)
	db.Exec(fmt.Sprint("CREATE TABLE item (id INT PRIMARY KEY, body TEXT); INSERT INTO item SELECT seq, REPEAT('v', 200) FROM seq_1_to_", 2*80*keys))
	for name, extra := range map[string]string{"engine": "engine: {eviction: allkeys-lru}", "upstream": "upstream: {timeout: 1m}"} {
		t.Run(name, func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "config.yaml")
			if err := os.WriteFile(config, []byte(settings+extra), 0o600); err != nil {
				t.Fatal(err)
			}
			flags := []string{"--config", config, "--mysql", db.URL()}
			var upstream *testenv.RedisServer
			clients := 80
			if name == "upstream" {
				clients, upstream = 30, testenv.StartRedis(t, testenv.Redis) // each key takes longer
				flags = append(flags, "--upstream", upstream.URL())
			}
			p := start(t, small, flags...)
			p.Await("CACHE.SYNC 60000", "OK")
			for i := range sessions {
				p.Play(fmt.Sprintf("SET session:%d %s => OK", i, strings.Repeat("v", 10_000)))
			}
			readAtOnce(t, p, readPipelined, 1, clients, keys)
			readAtOnce(t, p, readTogether, 1+clients*keys, clients, keys)
			if upstream != nil { // many clients wait for rows that L1 lacks
				resptest.Dial(t, upstream.Addr).Play("CLIENT PAUSE 300 => OK")
				readAtOnce(t, p, readTogether, 1, 100, 200)
			}
			if got := readTogether(p.Client, itemKeys(1_000_000, 30_000)); !strings.Contains(got, "OOM") {
				t.Errorf("an MGET that cannot fit got %.200s", got)
			}
			for i := range sessions {
				p.Play(fmt.Sprintf("EXISTS session:%d => 1", i))
			}
		})
	}
}

// readAtOnce has each client read so many keys of its own.
func readAtOnce(t *testing.T, p *process, read func(*resptest.Client, []string) string, first, clients, keys int) {
	var reading sync.WaitGroup
	for i := range clients {
		c := resptest.Dial(t, p.Addr)
		reading.Go(func() {
			defer c.Close()
			if got := read(c, itemKeys(first+i*keys, keys)); strings.Count(got, "body") != keys {
				t.Errorf("from key %d on: got %d of %d rows: %.200s", first+i*keys, strings.Count(got, "body"), keys, got)
			}
		})
	}
	reading.Wait()
}

func readPipelined(c *resptest.Client, keys []string) string {
	b, replies := new(batch), make([]string, len(keys))
	for _, key := range keys {
		b.add("GET", key)
	}
	c.SendRaw(string(b.Buf))
	for i := range replies {
		replies[i] = c.Next()
	}
	return strings.Join(replies, " ")
}

func readTogether(c *resptest.Client, keys []string) string {
	b := new(batch)
	b.add(append([]string{"MGET"}, keys...)...)
	c.SendRaw(string(b.Buf))
	return c.Next()
}
