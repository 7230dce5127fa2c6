package upstream

import (
	"slices"
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// While a slot moves, a value and its record may be on different nodes.
func TestOnlyCopiesAreDroppedWhileASlotMoves(t *testing.T) {
	t.Parallel()
	cluster, db := testenv.StartCluster(t, testenv.Redis), testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO shop VALUES (1, 'old'), (2, 'old')")
	s := shops{t, db, cluster.URL()}.join(` [{key: "{k}:<id>", table: shop, load: value, columns: [name]}]`)
	c := s.dial()
	s.warm(c, "GET {k}:1", `"old"`)
	s.warm(c, "GET {k}:2", `"old"`)

	shard, number := cluster.ShardOf("k")
	from, to, slot := shard.Primary, cluster.Shards[(slices.Index(cluster.Shards, shard)+1)%len(cluster.Shards)].Primary, strconv.Itoa(number)
	from.Do("SET", "{k}:2", "mine", "KEEPTTL")
	to.Await("OK", "CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Await("OK", "CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do("CLUSTER", "MYID"))
	from.Await("OK", "MIGRATE", "127.0.0.1", strconv.Itoa(to.Port), "", "0", "60000", "KEYS", "{k}:1", "{k}:2")

	db.Exec("UPDATE shop SET name = 'new'")
	c.Play(`
		CACHE.SYNC 60000 => OK
		MGET {k}:1 {k}:2 => ["new" "new"]`)
	resptest.Dial(t, to.Addr).Play(`
		ASKING    => OK
		GET {k}:1 => nil
		ASKING    => OK
		GET {k}:2 => "mine"`)
}
