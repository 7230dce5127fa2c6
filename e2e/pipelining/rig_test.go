package pipelining

import (
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const tables = `CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(40), shelf INT, KEY (shelf));
	INSERT INTO item VALUES (1, 'tea', 1), (2, 'FLUSHALL', 1), (3, NULL, 2)`

// The limits are long, so that nothing expires or falls behind on a slow machine.
const settings = `
max_lag: 10m
fill_window: 10m
mysql: {query_timeout: 1m}
password: secret
users:
  - {name: limited, password: secret, rules: "~plain:1 ~json:* %R~hash:* ~ignored:* ~aside:* +@all -flushall -hset -mget"}
policies:
  - {key: "json:<id>", table: item, load: json, bloom: true}
  - {key: "hash:<id>", table: item, load: hash, refresh: true}
  - {key: "value:<id>", table: item, load: value, columns: [name], null_value: "none"}
  - {key: "rows:<shelf>", load: rows, query: "SELECT id FROM item WHERE shelf = <shelf> ORDER BY id", invalidate_on: [{table: item}]}
  - {key: "ignored:<id>", table: item, load: value, columns: [name], writes: ignore}
  - {key: "ignoredjson:<id>", table: item, load: json, writes: ignore}
  - {key: "ignoredhash:<id>", table: item, load: hash, writes: ignore}
  - {key: "ignoredrows:<shelf>", table: item, load: rows, writes: ignore}
  - {key: "aside:<id>", table: item}
  - {key: "pages:<id>:*", table: item, ttl: 1h}
  - {key: "once:<id>", table: item, coalesce: 1ms}
  - {key: "near:*"}
`

// eachMode runs body on the embedded engine and before an upstream, with the address of a ready sidecar.
func eachMode(t *testing.T, body func(t *testing.T, addr string)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		body(t, start(t, settings))
	})
	t.Run("upstream", func(t *testing.T) {
		t.Parallel()
		body(t, start(t, settings+"upstream: {timeout: 1m, url: "+testenv.StartRedis(t, testenv.Redis).URL()+"}"))
	})
}

func start(t *testing.T, yaml string) (addr string) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec(tables)
	running := apptest.Start(t, yaml, "--mysql", db.URL())
	for deadline := time.Now().Add(time.Minute); running.Ready() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(running.Ready())
		}
	}
	dial(t, running.Addr).Play("CACHE.SYNC 60000 => OK")
	return running.Addr
}

func dial(t *testing.T, addr string) *resptest.Client {
	c := resptest.Dial(t, addr)
	c.Play("AUTH secret => OK")
	return c
}
