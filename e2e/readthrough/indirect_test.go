package readthrough

import "testing"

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
