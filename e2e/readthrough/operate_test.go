package readthrough

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// subscribe returns a function that waits for the channel's next message.
func (r *rig) subscribe(channel string) (next func() string) {
	r.t.Helper()
	subscription := r.client.Subscribe(r.t.Context(), channel)
	r.t.Cleanup(func() { subscription.Close() })
	_, err := subscription.ReceiveTimeout(r.t.Context(), patience)
	r.check(err)
	return func() string {
		r.t.Helper()
		received, err := subscription.ReceiveTimeout(r.t.Context(), patience)
		r.check(err)
		return received.(*redis.Message).Payload
	}
}

func TestPublish(t *testing.T) {
	each(t, shopTable, shopNames+`    publish: shops
  - {key: "list:<type_id>:*", table: shop, publish: lists}
`, func(r *rig) {
		shops, lists := r.subscribe("shops"), r.subscribe("lists")
		r.commit("UPDATE shop SET id = 4 WHERE id = 1")
		r.equal("a changed key", shops()+" "+shops()+" "+lists(), "shop:1 shop:4 list:10:*")
		r.want("CACHE.INVALIDATE shop:2", "0")
		r.equal("an operator's drop", shops(), "shop:2")
		r.commit("TRUNCATE shop")
		r.equal("all keys", shops()+" "+lists(), "shop:* list:*:*")
	})
}

// track connects a tracking client. exchange sends commands, and returns all that has arrived by the time that they have run.
func (r *rig) track() (exchange func(commands string) (heard string)) {
	link, err := net.Dial("tcp", r.Addr)
	r.check(err)
	r.t.Cleanup(func() { link.Close() })
	r.check(link.SetDeadline(time.Now().Add(patience)))
	input := bufio.NewScanner(link)
	exchange = func(commands string) (heard string) {
		_, err := io.WriteString(link, commands+"\r\nPING\r\n")
		r.check(err)
		for input.Scan() && input.Text() != "+PONG" {
			heard += input.Text() + " "
		}
		return heard
	}
	exchange("HELLO 3\r\nCLIENT TRACKING ON")
	return exchange
}

func TestTrackingClientsHearOfDoubt(t *testing.T) {
	t.Parallel()
	eachRelayed(t, shopTable, "max_lag: 300ms"+shopNames, func(r *rig) {
		exchange := r.track()
		r.await("a tracked read", func() bool { return exchange("GET shop:1") == "$3 tea " })
		r.relay.Stall()
		r.await("the flush", func() bool { return strings.Contains(exchange(""), "invalidate _") })
	})
}

func TestTrackingClientsHearOfEveryDrop(t *testing.T) {
	each(t, shopTable, shopNames+`  - {key: "name:<name>", table: shop, load: value, columns: [id]}`, func(r *rig) {
		exchange := r.track()
		for _, step := range [][3]string{
			{"shop:1", "UPDATE shop SET name = 'mint' WHERE id = 1", "shop:1"},
			{"shop:4", "INSERT INTO shop VALUES (4, 'oil', 1)", "shop:4"},
			{"name:DILL", "INSERT INTO shop VALUES (5, 'dill', 1)", "name:DILL"},
			{"shop:6", "TRUNCATE shop", "invalidate _"},
		} {
			heard := exchange("GET " + step[0])
			r.commit(step[1])
			contains(r.t, heard+exchange(""), "invalidate", step[2])
		}
	})
}

func TestReload(t *testing.T) {
	t.Parallel()
	const aside = `  - {key: "aside:<id>", table: shop}` + "\n"
	const types = `  - {key: "type:<id>", table: shop_type, load: value, columns: [name]}` + "\n"
	each(t, joinedTables, shopNames+aside, func(r *rig) {
		// As Kubernetes swaps a ConfigMap: the file is a link through a link to a directory.
		dir := filepath.Dir(r.ConfigFile)
		link := func(target, name string) {
			r.check(os.Symlink(target, name+".new"))
			r.check(os.Rename(name+".new", name))
		}
		swap := func(settings string) {
			version := r.t.TempDir()
			r.check(os.WriteFile(filepath.Join(version, "config.yaml"), []byte(patient(settings)), 0o600))
			link(version, filepath.Join(dir, "..data"))
		}
		swap(shopNames + aside)
		link("..data/config.yaml", r.ConfigFile)
		r.want("GET shop:1", "tea", "SET aside:1 a", "OK", "SET type:10 mine", "OK", "SET type:geo mine", "OK")

		swap(shopNames + types)
		r.awaitReply("GET type:10", "food")
		r.wantCached("GET shop:1", "tea", "MGET aside:1 type:geo", "[(nil) mine]")
		r.commit("UPDATE shop_type SET name = 'meal'; UPDATE shop SET name = 'new'")
		r.wantKept("MGET type:10 shop:1", "[meal new]")

		for settings, want := range map[string]string{
			"policies: [":               "config.yaml",
			shopNames + "    ttl: 30\n": "policies[0].ttl",
			`policies: [{key: "x:<id>", table: a.b.c, load: json}]`: "is not a table name",
		} {
			swap(settings)
			contains(r.t, fmt.Sprint(r.Reload(r.t.Context())), want)
			r.wantCached("MGET type:10 shop:1", "[meal new]")
		}

		r.check(os.WriteFile(r.ConfigFile, []byte(patient(`policies: [{key: "shop:<id>", table: shop, load: hash, columns: [name]}]`)), 0o600))
		r.awaitReply("HGET shop:1 name", "new")
		r.want("GET type:10", "mine", "SET type:10 ours", "OK")
	})
}

func TestInvalidateAndVerify(t *testing.T) {
	each(t, shopTable, shopNames+`  - {key: "hash:<id>", table: shop, load: hash}`, func(r *rig) {
		const all = "MGET shop:1 shop:2 shop:3 shop:4"
		r.want(all, "[tea rice salt (nil)]", "EXISTS hash:1 hash:2", "2", "SET shop:geo mine", "OK")
		r.want("CACHE.VERIFY", "[checked 6 mismatched 0 keys []]", "CACHE.VERIFY COUNT 2", "[checked 2 mismatched 0 keys []]")
		r.commitUnlogged("UPDATE shop SET name = 'new' WHERE id = 1; DELETE FROM shop WHERE id = 3; INSERT INTO shop VALUES (4, 'oil', 1)")
		r.want(
			all, "[tea rice salt (nil)]",
			"CACHE.VERIFY MATCH hash:*", "[checked 2 mismatched 1 keys [hash:1]]",
			"CACHE.VERIFY", "[checked 5 mismatched 3 keys [shop:1 shop:3 shop:4]]",
			all, "[new rice (nil) oil]",
			"CACHE.VERIFY COUNT 0", "ERR COUNT must be from 1 to 100000",
		)
		r.commitUnlogged("UPDATE shop SET name = 'x'")
		r.want(
			"CACHE.INVALIDATE shop:1", "1", all, "[x rice (nil) oil]",
			"CACHE.INVALIDATE shop:[23]", "2", all, "[x x (nil) oil]",
			"CACHE.INVALIDATE shop:<id>", "4", all, "[x x (nil) x]",
			"CACHE.INVALIDATE shop:geo", "0", "CACHE.INVALIDATE *", "5", "KEYS *", "[shop:geo]",
		)
	})
}

func TestReports(t *testing.T) {
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		r := &rig{Tiercel: apptest.Start(t, patient(shopNames+`  - key: "config:*"`), "--mysql", db.URL(), "--admin", "127.0.0.1:0"), t: t, db: db}
		r.client = r.connect()
		r.sync()
		r.wantWithin("CACHE.EXPLAIN shop:1", "policy shop:<id>", "mode load value", "`id` IN (?)", "placeholders [id 1]", "tables [shop]", "state uncached", "fresh 1")
		r.want("GET shop:1", "tea", "GET shop:1", "tea", "GET shop:4", null)
		r.wantWithin("CACHE.EXPLAIN shop:1", "state cached ttl_ms 3")
		r.wantWithin("CACHE.EXPLAIN shop:4", "state null")
		r.want("CACHE.EXPLAIN shop:01", "[policy (nil)]", "CACHE.EXPLAIN config:a", "[policy config:* mode l1-only]")
		r.wantWithin("CACHE.STATS", "binlog_fresh 1", "mysql_queries 2", "policies [[key shop:<id> db 0 fresh 1 hits 1 misses 2 queries 2")
		r.wantWithin("INFO", "# Cache", "binlog_fresh:1", "policy0:key=shop:<id>,db=0,fresh=1,hits=1,misses=2")
		r.wantWithin("CACHE.SYNC soon", "ERR timeout")

		response, err := http.Get("http://" + r.AdminAddr + "/metrics")
		r.check(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		r.check(err)
		contains(t, string(page), `tiercel_policy_misses_total{db="0",policy="shop:<id>"} 2`, "tiercel_binlog_fresh 1")
	})
}
