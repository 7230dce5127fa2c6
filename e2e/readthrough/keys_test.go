package readthrough

import (
	"testing"
	"time"
)

// A key that the old column could not hold was the application's, and read as nil.
func TestSyncCoversAWidenedKeyColumn(t *testing.T) {
	each(t, joinedTables, `
policies:
  - key: "shop:<id>"
    table: shop
    load: value
    query: SELECT shop.name FROM shop, region WHERE id = <id>
    invalidate_on: [{table: region, all: true}]
`, func(r *rig) {
		unlock := r.lockTable("region") // which keeps the policy from being fitted to the new column
		r.db.Exec("ALTER TABLE shop MODIFY id BIGINT; INSERT INTO shop VALUES (5000000000, 'oil', 10)")
		time.AfterFunc(300*time.Millisecond, unlock)
		r.equal("a read after SYNC", r.pipeline("CACHE.SYNC 30000", "GET shop:5000000000"), "[OK oil]")
	})
}

// Without word of the columns, a key that a wider one could hold is not known to be absent.
func TestWidenedKeyColumnOnAStalledLink(t *testing.T) {
	t.Parallel()
	eachRelayed(t, shopTable, "max_lag: 500ms"+shopNames, func(r *rig) {
		r.want("SET shop:6000000000 mine", "OK")
		r.relay.Stall()
		r.db.Exec("ALTER TABLE shop MODIFY id BIGINT; INSERT INTO shop VALUES (5000000000, 'oil', 10)")
		time.Sleep(500 * time.Millisecond)
		r.wantWithin("GET shop:5000000000", "TRYAGAIN", "shop:<id>")
		r.want("MGET shop:6000000000 shop:geo:1", "[mine (nil)]")
		r.relay.Resume()
		r.awaitReply("GET shop:5000000000", "oil")
	})
}

// No column gives these placeholders a type, so any text reaches the server, which refuses some.
func TestKeysThatTheServerRefuses(t *testing.T) {
	each(t, `CREATE TABLE sale (day DATE PRIMARY KEY, town VARCHAR(20) CHARACTER SET latin1);
		INSERT INTO sale VALUES ('2024-02-29', 'Metz')`, `
policies:
  - {key: "day:<day>", load: value, query: "SELECT town FROM sale WHERE day = <day>", invalidate_on: [{table: sale, all: true}]}
  - {key: "town:<town>", load: value, query: "SELECT day FROM sale WHERE town = <town>", invalidate_on: [{table: sale, all: true}]}
  - {key: "like:<town>", load: value, query: "SELECT day FROM sale WHERE town REGEXP <town>", invalidate_on: [{table: sale, all: true}]}
`, func(r *rig) {
		for _, c := range []struct{ bad, good, value string }{
			{"day:2024-02-30", "day:2024-02-29", "Metz"},
			{"town:東京", "town:Metz", "2024-02-29"},
			{"town:\xff", "town:Metz", "2024-02-29"},
			{"like:(", "like:^M", "2024-02-29"},
		} {
			r.do("DEL " + c.good)
			contains(r.t, r.pipeline("GET "+c.bad, "GET "+c.good), " "+c.value+"]")
			for range 10 { // enough to open the circuit breaker
				r.do("GET " + c.bad)
			}
			r.want("DEL "+c.good, "1", "GET "+c.good, c.value)
		}
	})
}

func TestCopyAndMoveBetweenDatabases(t *testing.T) {
	each(t, shopTable, shopNames, func(r *rig) {
		r.want("SET draft mine", "OK", "COPY draft shop:1 DB 1", "1")
		for _, write := range []string{"MOVE shop:1 0", "COPY shop:1 shop:2 DB 0"} {
			contains(r.t, r.pipeline("SELECT 1", write, "GET shop:1", "SELECT 0"), "cannot be written", " mine OK]")
		}
		r.want("MGET shop:1 shop:2", "[tea rice]")
	})
}

// A vote leads to its keys through a review, and both through a shop. Links that change together must lose no key.
func TestChainedKeysQueries(t *testing.T) {
	each(t, joinedTables+`
		CREATE TABLE vote (id INT PRIMARY KEY, review_id INT, KEY (review_id));
		INSERT INTO review VALUES (1, 1), (2, 3);`, `
max_lag: 1m
mysql: {query_timeout: 1m}
policies:
  - key: "votes:<type_id>"
    load: value
    query: SELECT COUNT(*) FROM vote v JOIN review r ON r.id = v.review_id JOIN shop s ON s.id = r.shop_id WHERE s.type_id = <type_id>
    invalidate_on:
      - table: shop
      - {table: review, keys: SELECT type_id FROM shop WHERE id = <shop_id>}
      - {table: vote, keys: SELECT type_id FROM shop s JOIN review r ON s.id = r.shop_id WHERE r.id = <review_id>}
`, func(r *rig) {
		const all = "MGET votes:10 votes:20 votes:30"
		r.wantKept(all, "[0 0 0]")
		drops := r.stats().WholeDrops
		for _, step := range [][2]string{
			{"INSERT INTO vote VALUES (1, 1), (2, 1), (3, 2)", "[2 1 0]"},
			{"UPDATE vote SET review_id = 2 WHERE id = 1", "[1 2 0]"},
			{"BEGIN; DELETE FROM vote WHERE id = 2; UPDATE review SET shop_id = 3 WHERE id = 1; COMMIT", "[0 2 0]"},
			{"BEGIN; DELETE FROM vote WHERE id = 1; UPDATE review SET shop_id = 2; UPDATE shop SET type_id = 30 WHERE id > 1; COMMIT", "[0 0 1]"},
			{"DELETE FROM vote; DELETE FROM review; DELETE FROM shop", "[0 0 0]"},
		} {
			r.commit(step[0])
			r.wantKept(all, step[1])
		}
		r.equal("drops of every key", r.stats().WholeDrops, drops)
	})
}
