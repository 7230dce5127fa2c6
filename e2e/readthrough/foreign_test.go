package readthrough

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A deployment is a database and the place that keeps Tiercel's data, which outlast a restart.
type deployment struct {
	t        *testing.T
	db       *testenv.Database
	url      string
	store    string // as settings
	upstream *testenv.RedisServer
}

// eachDeployment runs a test on the embedded engine and before an upstream.
func eachDeployment(t *testing.T, embedded, fleet testenv.Flavor, tables string, body func(*deployment)) {
	t.Helper()
	for name, flavor := range map[string]testenv.Flavor{"embedded": embedded, "fleet": fleet} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := &deployment{t: t, db: testenv.SharedDatabase(t, flavor), store: fmt.Sprintf("engine: {dir: %q}\n", t.TempDir())}
			if d.url = d.db.URL(); name == "fleet" {
				d.upstream = testenv.StartRedis(t, testenv.Redis)
				d.store = fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n", d.upstream.URL())
			}
			d.db.Exec(tables)
			body(d)
		})
	}
}

func (d *deployment) start(settings string) (*rig, *resptest.Client) {
	d.t.Helper()
	r := start(d.t, d.db, d.url, d.store+settings)
	return r, resptest.Dial(d.t, r.Addr)
}

func (d *deployment) reload(r *rig, settings string) {
	d.t.Helper()
	r.check(os.WriteFile(r.ConfigFile+".new", []byte(patient(d.store+settings)), 0o600))
	r.check(os.Rename(r.ConfigFile+".new", r.ConfigFile))
	r.check(r.Reload(d.t.Context()))
	r.sync()
}

// ownKeys describes the keys that begin with cart: or line:.
func (d *deployment) ownKeys(r *rig) resptest.Keyspace {
	all := resptest.ReadKeyspace(d.t, r.Addr)
	for name := range all {
		if !strings.HasPrefix(name, `0 "cart:`) && !strings.HasPrefix(name, `0 "line:`) {
			delete(all, name)
		}
	}
	return all
}

const (
	cartTable    = `CREATE TABLE cart (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO cart VALUES (1, 'one'), (2, 'two'), (3, ''), (6, 'six')`
	otherPolicy  = `policies: [{key: "other:<id>", table: cart, load: json}]`
	cartPolicies = `policies:
  - {key: "cart:<id>", table: cart, load: value, columns: [name], warm: true}
  - {key: "line:<id>", table: cart, load: hash}
`
)

func TestForeignValuesAreHiddenAndKept(t *testing.T) {
	eachDeployment(t, testenv.MySQL, testenv.MariaDB, cartTable, func(d *deployment) {
		r, c := d.start(otherPolicy)
		c.Play(`
			SET cart:1 one         => OK
			HSET cart:2 tea 1      => 1
			RPUSH cart:3 a b       => 2
			SET cart:4 mine EX 999 => OK
			XADD cart:5 1-1 a b    => "1-1"
			SET cart:6 untouched   => OK
			HSET line:2 tea 2      => 1
			SADD line:4 a          => 1`)
		before := d.ownKeys(r)

		d.reload(r, cartPolicies)
		reads := []string{"MGET cart:1 cart:2 cart:3 cart:4", "[one two  (nil)]", "TYPE cart:2", "string",
			"HMGET line:2 id name tea", "[2 two (nil)]", "EXISTS line:4 cart:4 cart:5", "0"}
		r.await("the rows to be cached", func() bool { return r.queriesOf(func() { r.want(reads...) }) == 0 })
		c.Play(`
			MULTI                => OK
			MGET cart:2 cart:2   => QUEUED
			HLEN line:2          => QUEUED
			EXISTS cart:4        => QUEUED
			EXEC                 => [["two" "two"] 2 0]
			EVAL "return {redis.call('GET', KEYS[1]), redis.call('EXISTS', KEYS[2])}" 2 cart:2 line:4 => ["two" 0]
			EVAL "redis.call('DEL', KEYS[1], KEYS[2]) return 0" 2 cart:1 cart:2 => 0
			MGET cart:1 cart:2   => ["one" "two"]
			EVAL "return redis.call('TTL', KEYS[1]) > 3000" 1 cart:1 => 1
			COPY cart:2 plain    => 1
			EXPIRE plain 3000 LT => 1
			XREAD BLOCK 1 STREAMS cart:5 0 => nil
			XREAD BLOCK 1 STREAMS cart:2 0 => -WRONGTYPE...
			MGET cart:2 cart:4   => ["two" nil]
			SET other x          => OK
			DEL cart:2 other cart:2 cart:4 cart:6x => 2
			UNLINK cart:2        => 0
			MULTI                => OK
			DEL cart:3 line:2    => QUEUED
			EXEC                 => [2]`)
		r.want(reads...)
		r.commit("UPDATE cart SET name = 'new' WHERE id = 2; DELETE FROM cart WHERE id = 1; INSERT INTO cart VALUES (4, 'four')")
		r.wantKept("MGET cart:1 cart:2 cart:4", "[(nil) new four]", "HGET line:4 name", "four")
		r.wantWithin("CACHE.VERIFY", "mismatched 0")
		r.want("CACHE.INVALIDATE cart:2", "1", "GET cart:2", "new", "CACHE.INVALIDATE line:<id>", "1")
		r.commit("TRUNCATE cart")
		r.want("MGET cart:1 cart:2 cart:4", "[(nil) (nil) (nil)]")
		r.commit("INSERT INTO cart VALUES (2, 'again')")

		// The log is replayed at the first restart, and a snapshot is read at the second.
		for _, last := range []string{"PING", "SAVE"} {
			r.want("GET cart:2", "again", "HGET line:2 name", "again")
			r.do(last)
			r.Close()
			r, _ = d.start(cartPolicies)
		}
		r.want("GET cart:2", "again")
		d.reload(r, otherPolicy)
		r.equal("the application's keys", d.ownKeys(r), before)
	})
}

func TestIgnoredWritesMakeEveryValueACopy(t *testing.T) {
	eachDeployment(t, testenv.MariaDB, testenv.MySQL, cartTable, func(d *deployment) {
		r, _ := d.start(otherPolicy)
		r.want("MSET cart:1 old cart:2 old", "OK")
		d.reload(r, `policies: [{key: "cart:<id>", table: cart, load: value, columns: [name], writes: ignore}]`)
		r.await("the row to be cached", func() bool { return r.queriesOf(func() { r.want("GET cart:1", "one") }) == 0 })
		r.want("DEL cart:1 cart:2", "2")
		d.reload(r, otherPolicy)
		r.want("EXISTS cart:1 cart:2", "0")
	})
}

func TestValueWrittenOverACopyIsKept(t *testing.T) {
	db, server := testenv.SharedDatabase(t, testenv.MariaDB), testenv.StartRedis(t, testenv.Valkey)
	db.Exec(cartTable)
	r, direct := start(t, db, db.URL(), fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n", server.URL())+cartPolicies+
		`  - {key: "aside:<id>", table: cart}`), resptest.Dial(t, server.Addr)
	// Under cache-aside it is a copy by declaration, and one that nothing vouches for.
	r.want("SET aside:1 checked", "OK")
	direct.Play(`SET aside:1 unchecked => OK`)
	r.want("GET aside:1", null)

	r.wantKept("MGET cart:1 cart:2 cart:3 cart:4 cart:6", "[one two  (nil) six]", "HLEN line:1", "2", "HLEN line:2", "2")
	direct.Play(`
		SET cart:1 one          => OK
		SET cart:2 mine KEEPTTL => OK
		SET cart:4 mine EX 60   => OK
		HSET line:1 note mine   => 1`)
	r.commit("UPDATE cart SET name = 'new'; INSERT INTO cart VALUES (4, 'new')")
	direct.Play(`EXISTS cart:3 cart:6 line:2 => 0`)
	r.wantKept("MGET cart:1 cart:2 cart:4 cart:6", "[new new new new]", "HMGET line:1 name note", "[new (nil)]")
	r.commit("TRUNCATE cart")
	direct.Await("KEYS tiercel:[0-9a-f][0-9a-f]*:c*", "[]") // not tiercel:fleet:NAME, whose name may start with a c
	direct.Play(`
		MGET cart:1 cart:2 cart:4 cart:6 => ["one" "mine" "mine" nil]
		TTL cart:1                       => -1
		HGET line:1 note                 => "mine"`)
}
