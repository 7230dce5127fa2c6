package upstream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestMigrateMovesOnlyTheApplicationsKeys(t *testing.T) {
	t.Parallel()
	server, target := testenv.StartRedis(t, testenv.Redis), testenv.StartRedis(t, testenv.Redis)
	c := newShops(t, testenv.MariaDB, server.URL()).join(`
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
  - {key: "kept:<id>", table: shop, load: value, columns: [name], writes: ignore}
  - {key: "aside:<id>", table: shop}`).dial()
	c.Play(`
		MGET shop:1 kept:1           => ["old1" "old1"]
		MSET aside:1 v a 1 b 2 c 3   => OK`)
	c.Do(`SCRIPT LOAD "return 1"`)
	migrate := fmt.Sprintf("MIGRATE 127.0.0.1 %d ", target.Port)
	script := quoted("EVAL", fmt.Sprintf("return redis.call('MIGRATE', '127.0.0.1', %d, ARGV[1], 0, 5000)", target.Port), "0")
	own := strings.Fields(strings.Trim(c.Do("KEYS tiercel:*"), "[]"))
	if len(own) < 3 {
		t.Fatalf("the fleet's own keys are %q", own)
	}
	const refused = " => -ERR MIGRATE cannot move..."
	for _, key := range append(own, "shop:1", "kept:1", "aside:1") {
		c.Play(migrate + key + " 0 5000 COPY" + refused)
		c.Play(migrate + `"" 0 5000 KEYS a ` + key + refused)
		c.Play(script + key + refused)
		c.Do("MULTI")
		c.Do(migrate + key + " 0 5000")
		c.Play("EXEC => -EXECABORT...")
	}
	c.Play(migrate + "a 0 5000 => OK")
	c.Play(migrate + `"" 0 5000 COPY KEYS b => OK`)
	c.Play(script + "c => OK")
	c.Play(`MGET a b c => [nil "2" nil]`)
	resptest.Dial(t, target.Addr).Play("DBSIZE => 3")
}
