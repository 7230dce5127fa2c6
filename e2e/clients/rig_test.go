package clients

import (
	"fmt"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	policies = `
mysql: {query_timeout: 30s}
policies:
  - {key: "shop:<id>", table: shop, load: json}
  - {key: "fields:<id>", table: shop, load: hash}
`
	bakery  = `{"id":1,"name":"Corner Bakery"}`
	renamed = `{"id":1,"name":"Renamed"}`
)

// A sidecar serves one shop row, as shop:1 and fields:1.
type sidecar struct {
	addr string
	db   *testenv.Database
}

func inBothModes(t *testing.T, body func(*testing.T, sidecar)) {
	t.Run("embedded", func(t *testing.T) { body(t, start(t, policies)) })
	t.Run("upstream", func(t *testing.T) {
		body(t, start(t, policies+"upstream: {timeout: 30s}", "--upstream", testenv.StartRedis(t, testenv.Redis).URL()))
	})
}

func start(t *testing.T, config string, flags ...string) sidecar {
	db := testenv.AnyDatabase(t)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name TEXT); INSERT INTO shop VALUES (1, 'Corner Bakery')")
	addr := apptest.Start(t, config, append(flags, "--mysql", db.URL())...).Addr
	resptest.Dial(t, addr).Await("CACHE.SYNC 5000", "OK")
	return sidecar{addr, db}
}

func (s sidecar) rename() { s.db.Exec("UPDATE shop SET name = 'Renamed'") }

// shows returns a check of a library's result and error: shows(t, "7")(client.Get(ctx, key).Result()).
func shows(t *testing.T, want string) func(any, error) {
	return func(got any, err error) {
		t.Helper()
		if err != nil {
			got = err
		}
		if fmt.Sprint(got) != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}
