package readthrough

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const loadedAndAside = shopNames + `  - {key: "aside:<id>", table: shop}` + "\nfill_window: 50ms\n"

func TestSortPatterns(t *testing.T) {
	each(t, shopTable, loadedAndAside, func(r *rig) {
		r.settle("aside:1")
		r.want("RPUSH ids 1 2", "2", "MSET aside:1 a aside:2 b shop:geo:1 mine", "OK", "SORT ids GET aside:* GET shop:geo:*", "[a mine b (nil)]")
		for _, sort := range []string{"SORT ids GET shop:*", "SORT_RO ids BY shop:*->name ALPHA"} {
			r.wantWithin(sort, "ERR SORT cannot load", "shop:<id>")
		}
		r.commit("UPDATE shop SET name = 'new' WHERE id = 1")
		r.want("SORT ids GET aside:*", "[(nil) b]")
	})
}

// Each key that a pattern makes is judged as a read of it would be.
func TestSortJudgesEachKey(t *testing.T) {
	each(t, shopTable, loadedAndAside, func(r *rig) {
		r.want("RPUSH ids 1", "1", "RPUSH names aside:1", "1", "RPUSH loaded shop:1", "1")
		r.equal("a value that is no copy", r.pipeline("SELECT 1", "SET aside:1 old", "MOVE aside:1 0", "SELECT 0"), "[OK OK 1 OK]")
		r.commit("UPDATE shop SET name = 'new' WHERE id = 1")
		r.want("SORT ids GET aside:*", "[(nil)]", "SORT names ALPHA GET *", "[(nil)]", "SORT ids BY aside:*", "[1]")
		r.wantWithin("SORT loaded ALPHA GET * STORE out", "ERR SORT cannot load", "shop:<id>")
		r.want("EXISTS out", "0")
	})
}

// A copy that was elsewhere while its row changed must not come back as a copy.
func TestCopiesThatTravel(t *testing.T) {
	each(t, shopTable, loadedAndAside, func(r *rig) {
		for _, trip := range [][2][]string{
			{{"SWAPDB 0 1"}, {"SWAPDB 0 1"}},
			{{"MOVE aside:1 1"}, {"SELECT 1", "MOVE aside:1 0", "SELECT 0"}},
			{{"COPY shop:1 shop:1 DB 1", "COPY aside:1 aside:1 DB 1"}, {"SELECT 1", "COPY shop:1 shop:1 DB 0", "COPY aside:1 aside:1 DB 0", "SELECT 0"}},
		} {
			r.commit("UPDATE shop SET name = 'old' WHERE id = 1")
			r.settle("aside:1")
			r.want("FLUSHALL", "OK", "GET shop:1", "old", "SET aside:1 old", "OK")
			r.pipeline(trip[0]...)
			r.commit("UPDATE shop SET name = 'new' WHERE id = 1")
			r.pipeline(trip[1]...)
			r.equal("after "+trip[0][0], r.do("MGET shop:1 aside:1"), "[new (nil)]")
		}
		r.settle("aside:1")
		r.want("SET draft a", "OK", "RENAME draft aside:2", "OK", "GET aside:2", "a", "SET aside:3 b", "OK", "RENAME aside:3 mine", "OK")
		r.commit("TRUNCATE shop")
		r.want("MGET aside:2 mine", "[(nil) b]")
	})
}

// eval is a command that runs a script on some keys.
func eval(script string, keys ...string) string {
	return fmt.Sprint("EVAL ", strings.ReplaceAll(script, " ", "~"), " ", len(keys), " ", strings.Join(keys, " "))
}

func TestScripts(t *testing.T) {
	const readKeys, readTwo = "return redis.call('MGET', unpack(KEYS))", "return redis.call('GET', 'shop:2')"
	each(t, shopTable, shopNames+`  - {key: "aside:<id>", table: shop}
  - {key: "kept:<id>", table: shop, load: value, columns: [name], writes: ignore}
  - {key: "name:<name>", table: shop, load: hash, columns: [id]}
`, func(r *rig) {
		r.equal("queries", r.queriesOf(func() { r.wantKept(eval(readKeys, "shop:1", "shop:4", "plain"), "[tea (nil) (nil)]") }), 1)
		r.want(eval("return redis.call('HGET', KEYS[1], 'id')", "name:RICE"), "2") // which is loaded and never stored
		contains(r.t, r.pipeline("MULTI", eval(readKeys, "shop:3"), "EXEC"), "[[salt]]")
		r.check(r.client.FunctionLoad(r.t.Context(), "#!lua name=shops\nredis.register_function('get', function(k) return redis.call('GET', k[1]) end)").Err())
		r.want("FCALL get 1 kept:3", "salt")

		r.wantWithin(eval(readTwo), "TRYAGAIN", "KEYS")
		r.wantWithin(eval("redis.call('DEL', KEYS[1]) "+readKeys, "shop:1"), "TRYAGAIN")
		r.want("GET shop:2", "rice", eval(readTwo), "rice")

		r.wantWithin(eval("return redis.call('SET', KEYS[1], 'x')", "shop:1"), "shop:<id>", "cannot be written")
		r.want(eval("redis.call('MSET', KEYS[1], 'x', 'aside:1', 'tea') "+readKeys, "kept:1"), "[tea]", "GET aside:1", "tea")
		r.wantLife("aside:1", 0, time.Minute) // it was written within the fill window of the start

		r.commit("UPDATE shop SET name = CONCAT('new', id); INSERT INTO shop VALUES (4, 'oil', 1)")
		r.wantWithin(eval(readTwo), "TRYAGAIN")
		r.want(eval(readKeys, "shop:1", "shop:4", "aside:1"), "[new1 oil (nil)]")

		r.commit("RENAME TABLE shop TO gone")
		r.wantWithin(eval("redis.call('SET', 'ran', 1) "+readKeys, "shop:1"), "TRYAGAIN")
		r.want("GET ran", null)
	})
}
