package policies

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestAChangeDropsOnlyThePagesThatItCanAlter(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE item (id INT PRIMARY KEY, shelf INT, price INT, listed BOOL DEFAULT TRUE);
			INSERT INTO item (id, shelf, price) VALUES (1, 1, 10), (2, 1, 20), (3, 1, 30), (4, 1, 40), (5, 1, 50)`)
		r, relay := &rig{t: t, db: db}, testenv.StartRelay(t, db.Addr)
		r.url = db.URLVia(relay.Addr)
		r.start(`
policies:
  - {key: "page:<shelf>:<offset>", load: list, query: "SELECT price FROM item WHERE shelf = <shelf> ORDER BY price LIMIT <offset>, 2"}
  - {key: "listed:<shelf>:<offset>", load: list, query: "SELECT price FROM item WHERE shelf = <shelf> AND listed ORDER BY price LIMIT <offset>, 1"}
  - {key: "top:<shelf>", load: map, query: "SELECT CONCAT('item', 'id', id), price FROM item WHERE shelf = <shelf> ORDER BY price DESC LIMIT 1"}
`)
		page := func(offset int, prices string) string {
			return fmt.Sprintf("LRANGE page:1:%d 0 -1 => [%s]\n", offset, prices)
		}
		first, second, last, top := page(0, `"10" "20"`), page(2, `"30" "40"`), page(4, `"51"`), `HVALS top:1 => ["51"]`
		// A group's first change drops all of it.
		r.commit("UPDATE item SET price = 51 WHERE id = 5; INSERT INTO item (id, shelf, price) VALUES (0, 2, 1)")
		r.wantKept(first + second + last + top)

		r.commit("UPDATE item SET price = 31 WHERE id = 3")
		r.wantCached(first + last + top)
		r.wantKept(page(2, `"31" "40"`))

		r.commit("INSERT INTO item (id, shelf, price) VALUES (6, 1, 35)")
		r.wantCached(first + top)
		r.wantKept(page(2, `"31" "35"`) + page(4, `"40" "51"`) + `LINDEX listed:1:2 0 => "31"`)

		r.commit("UPDATE item SET listed = FALSE WHERE id = 1")
		r.want(`LINDEX listed:1:2 0 => "35"`)

		r.commit("UPDATE item SET shelf = 2 WHERE id = 1")
		r.wantCached(top)
		r.wantKept(page(0, `"20" "31"`) + page(2, `"35" "40"`) + page(4, `"51"`))

		r.commit("INSERT INTO item (id, shelf, price) VALUES (7, 1, 60)")
		r.wantKept(page(4, `"51" "60"`) + `HVALS top:1 => ["60"]`)

		// A load is overtaken by a change that the last copy of its key would not have shown.
		r.commit("DELETE FROM item WHERE price > 35")
		release, slow := relay.HoldReplyWith("itemid6"), resptest.Dial(t, r.sidecars[0].Addr)
		slow.Send("HVALS top:1")
		r.await("the load's answer", relay.IsHolding)
		r.commit("UPDATE item SET price = 36 WHERE id = 2")
		release()
		slow.Expect(`["35"]`)
		r.want(`HVALS top:1 => ["36"]`)
	})
}

func TestAPageIsPlacedByItsStoredDates(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		r.db.Exec(`SET SESSION sql_mode = ''; CREATE TABLE film (id INT PRIMARY KEY, genre INT, released DATE);
			INSERT INTO film VALUES (1, 1, '2024-02-00'), (2, 1, '2030-01-01'); SET SESSION sql_mode = DEFAULT`)
		r.start(`
policies:
  - {key: "first:<genre>", load: map, query: "SELECT id, released FROM film WHERE genre = <genre> ORDER BY released LIMIT 1"}
`)
		r.commit("UPDATE film SET released = '2031-01-01' WHERE id = 2")
		r.wantKept(`HKEYS first:1 => ["1"]`)
		r.commit("INSERT INTO film VALUES (3, 1, '2020-01-01')")
		r.want(`HKEYS first:1 => ["3"]`)
	})
}
