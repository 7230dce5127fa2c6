package upstream

import (
	"fmt"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestKeysThatCannotBeJudged(t *testing.T) {
	t.Parallel()
	f := newShops(t, testenv.MariaDB, testenv.StartRedis(t, testenv.Redis).URL())
	relay := testenv.StartRelay(t, f.db.Addr)
	s := start(t, f.url, fmt.Sprintf(`
mysql: {url: %q}
max_lag: 1s
policies:
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
  - {key: "named:<name>", table: shop}
  - {key: "aside:<id>", table: shop}`, f.db.URLVia(relay.Addr)))
	await(t, "readiness", func() bool { return s.Ready() == nil })
	c := s.dial()
	c.Play(`
		MSET shop:geo:1 a shop:6000000000 b => OK
		RPUSH ids 1                         => 1
		SORT ids GET shop:geo:*             => ["a"]
		SORT ids GET aside:*:weight         => [nil]
		SORT ids GET aside:*                => [nil]
		SORT ids GET aside:-*               => [nil]
		SORT ids GET as*0                   => [nil]
		SORT ids BY *_weight                => ["1"]
		SORT ids GET user_*->name           => [nil]
		SORT ids GET named:t*_weight        => [nil]
		SORT ids GET n*_weight              => [nil]
		SORT_RO ids BY *                    => ["1"]`)

	relay.Stall()
	f.db.Exec("ALTER TABLE shop MODIFY id BIGINT; INSERT INTO shop VALUES (5000000000, 'oil')")
	time.Sleep(time.Second)
	c.Send("GET shop:5000000000", "MGET shop:6000000000 shop:geo:2", "MULTI", "GET shop:6000000000", "EXEC")
	c.Expect("-TRYAGAIN ...", `["b" nil]`, "OK", "QUEUED", `["b"]`)
	relay.Resume()
	c.Await("GET shop:5000000000", `"oil"`)
}
