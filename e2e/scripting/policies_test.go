package scripting

import (
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func startOnShops(t *testing.T, db *testenv.Database) string {
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO shop VALUES (1, 'tea'), (2, 'rice')")
	const policies = `policies: [{key: "shop:<id>", table: shop, load: value, columns: [name]}]`
	addr := apptest.Start(t, policies, "--persistence", "none", "--mysql", db.URL()).Addr
	dial(t, addr).Play("CACHE.SYNC 30000 => OK") // from then on, what is loaded is stored
	return addr
}

func TestScriptsReadThroughPolicies(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		c := dial(t, startOnShops(t, db))
		c.Play(`
			EVAL "return redis.call('get','shop:2')" 0 => -TRYAGAIN ...
			EVAL "return redis.call('exists','shop:9')" 0 => -TRYAGAIN ...
			EVAL "return redis.call('mget',unpack(KEYS))" 2 shop:2 shop:9 => ["rice" nil]
			EVAL "return redis.call('set',KEYS[1],'x')" 1 shop:2 => -ERR ...
			GET shop:2 => "rice"`)

		// The script keeps the invalidation of the row that it reads waiting, so only max_lag can end it.
		c.Play("CONFIG SET busy-reply-threshold 1 => OK")
		c.send("EVAL", "while redis.call('get', KEYS[1]) == 'rice' do end", "1", "shop:2")
		time.Sleep(50 * time.Millisecond)
		db.Exec("UPDATE shop SET name = 'oats' WHERE id = 2")
		c.Play(`
			=> ...
			CACHE.SYNC 30000 => OK
			EVAL "return redis.call('get',KEYS[1])" 1 shop:2 => "oats"`)
	})
}
