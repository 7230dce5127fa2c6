package readthrough

import (
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// settle waits until writes are no longer limited by the changes so far.
func (r *rig) settle(key string) {
	r.t.Helper()
	r.await("the fill window to pass", func() bool {
		before := r.stats().TTLCapped
		r.want("SET "+key+" x", "OK")
		r.do("DEL " + key)
		return r.stats().TTLCapped == before
	})
}

func (r *rig) wantLife(key string, least, most time.Duration) {
	r.t.Helper()
	if life := r.client.PTTL(r.t.Context(), key).Val(); life < least || life > most {
		r.t.Errorf("%s lives %v, want %v to %v", key, life, least, most)
	}
}

func TestCacheAside(t *testing.T) {
	each(t, shopTable, `
fill_window: 100ms
policies:
  - {key: "shop:<id>", table: shop}
  - {key: "list::<type_id>:*", table: shop}
  - {key: "name:<name>", table: shop}
  - {key: "capped:<id>", table: shop, ttl: 100s}
  - {key: "spread:<id>", table: shop, jitter: 50%}
`, func(r *rig) {
		r.settle("shop:1")
		r.wantCached(
			"GET shop:1", null, "SET shop:1 a", "OK", "HSET shop:2 f b", "1", "SET shop:3 c EX 1000", "OK", "SET shop:lock:1 mine", "OK",
			"MSET list::10:page1 a list::10:page2 b list::20:page1 c name:TEA d name:salt e", "OK",
			"GET shop:1", "a", "HGET shop:2 f", "b",
			"SET capped:1 a", "OK", "SET capped:2 a EX 1000", "OK", "SET capped:3 a EX 50", "OK",
		)
		r.wantLife("shop:1", 59*time.Minute, time.Hour)
		r.wantLife("shop:3", 970*time.Second, 1000*time.Second)
		r.wantLife("capped:1", 70*time.Second, 100*time.Second)
		r.wantLife("capped:2", 70*time.Second, 100*time.Second)
		r.wantLife("capped:3", 20*time.Second, 50*time.Second)
		shortest := time.Hour
		for _, key := range keys("spread:", 1, 50) {
			r.want("SET "+key+" a EX 1000", "OK")
			r.wantLife(key, 470*time.Second, 1000*time.Second)
			shortest = min(shortest, r.client.TTL(r.t.Context(), key).Val())
		}
		r.equal("some lifetime is shortened", shortest < 800*time.Second, true)
		contains(r.t, r.pipeline("MULTI", "SET shop:4 d", "APPEND shop:4 e", "GET shop:4", "EXEC"), "[OK 2 de]")

		r.commit("UPDATE shop SET name = 'new' WHERE id < 3")
		r.want("EXISTS shop:1 shop:2 list::10:page1 list::10:page2 name:TEA", "0", "MGET shop:3 list::20:page1 name:salt", "[c c e]")
		r.commit("TRUNCATE shop")
		r.want("MGET shop:3 shop:4 list::20:page1 shop:lock:1", "[(nil) (nil) (nil) mine]", "KEYS shop:*", "[shop:lock:1]")
		r.awaitReply("DBSIZE", "1")
	})
}

func TestTextThatHoldsTheSeparator(t *testing.T) {
	t.Parallel()
	each(t, shopTable, "fill_window: 1s\npolicies: [{key: 'pages:<name>:*', table: shop}]", func(r *rig) {
		r.commit("UPDATE shop SET name = 'tea:green' WHERE id = 1")
		r.settle("pages:tea:green:1")
		r.want("SET pages:tea:green:1 old", "OK")
		r.commit("UPDATE shop SET type_id = type_id + 1 WHERE id = 1")
		r.want("GET pages:tea:green:1", null)
	})
}

func TestLateWriteIsDefused(t *testing.T) {
	t.Parallel()
	each(t, shopTable, "max_lag: 1s\nfill_window: 1s\npolicies: [{key: 'shop:<id>', table: shop}]", func(r *rig) {
		r.settle("shop:1")
		r.await("writes that come within the fill window", func() bool {
			r.commit("UPDATE shop SET type_id = type_id + 1 WHERE id < 3")
			before := r.stats().TTLCapped
			replies := r.pipeline("DEL shop:3", "SET shop:1 tea EX 1000", "GET shop:1", "HSET shop:2 name rice", "SET shop:3 salt")
			return strings.HasSuffix(replies, " OK tea 1 OK]") && r.stats().TTLCapped == before+2
		})
		// No later command may lift the limit.
		r.await("the old reads to go", func() bool {
			return r.pipeline("PERSIST shop:1", "EXPIRE shop:2 1000", "EXISTS shop:1 shop:2") == "[0 0 0]"
		})
		r.wantLife("shop:3", 59*time.Minute, time.Hour)
		r.settle("shop:1")
		r.want("SET shop:1 new", "OK")
		r.wantLife("shop:1", 59*time.Minute, time.Hour)
	})
}

// The fill window must start when the commit becomes visible, however long after its event that is.
func TestWriteBeforeTheCommitIsVisible(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(shopTable)
		r := start(t, db, db.URL(), `
fill_window: 50ms
policies:
  - {key: "aside:<id>", table: shop}
  - {key: "shop:<id>", table: shop, load: value, columns: [name], publish: changed}
`)
		r.settle("aside:1")
		announced := r.subscribe("changed")
		db.HoldNextCommit(patience)
		committed := make(chan error, 1)
		go func() {
			_, err := db.DB.Exec("UPDATE shop SET name = 'new' WHERE id = 1")
			committed <- err
		}()
		r.await("the row event", func() bool { return r.stats().Invalidations > 0 })
		time.Sleep(200 * time.Millisecond)
		r.want("GET shop:1", "tea", "SET aside:1 tea", "OK")
		r.wantLife("aside:1", 0, time.Minute)
		defer time.AfterFunc(100*time.Millisecond, db.ReleaseCommit).Stop() // an early announcement would come first
		r.equal("the announcement", announced(), "shop:1")
		r.want("GET shop:1", "new")
		r.check(<-committed)
	})
}

func TestCoalesce(t *testing.T) {
	each(t, shopTable, `
policies:
  - {key: "shop:<id>", table: shop, coalesce: 1m}
  - {key: "brief:<id>", table: shop, coalesce: 50ms}
`, func(r *rig) {
		rebuilder := r.client.Conn()
		defer rebuilder.Close()
		for range 2 { // it never waits for itself
			r.equal("the first miss", show(rebuilder.Get(r.t.Context(), "shop:1").Result()), null)
		}
		contains(r.t, r.pipeline("MULTI", "GET shop:1", "EXEC"), "[(nil)]]")
		before := r.stats()
		first, second := r.later("GET shop:1"), r.later("MGET shop:1")
		r.await("the readers", func() bool { return r.stats().Hits == before.Hits+2 })
		time.Sleep(20 * time.Millisecond)
		r.check(rebuilder.Set(r.t.Context(), "shop:1", "built", 0).Err())
		r.equal("the waiters", first()+second(), "built[built]")

		r.equal("the first miss", show(rebuilder.Get(r.t.Context(), "brief:1").Result()), null)
		r.want("GET brief:1", null)
	})
}
