package policies

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/cache"
)

const variantTables = `
CREATE TABLE product (id INT PRIMARY KEY);
CREATE TABLE colour (id INT PRIMARY KEY);
CREATE TABLE variant (
  id INT PRIMARY KEY, product_id INT NOT NULL, colour_id INT, sku VARCHAR(10) UNIQUE, stock INT,
  FOREIGN KEY (product_id) REFERENCES product (id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (colour_id) REFERENCES colour (id) ON DELETE SET NULL);
INSERT INTO product VALUES (1), (2), (3), (4), (9);
INSERT INTO colour VALUES (1), (2);
INSERT INTO variant VALUES (1, 1, 1, 'a', 10), (2, 2, 1, 'b', 20), (3, 3, 2, 'c', 30), (4, 4, NULL, 'd', 40)`

// variants returns a transcript from pairs of an id and a reply.
func variants(pairs ...any) string {
	var transcript strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&transcript, "HMGET variant:%v product_id colour_id => %v\n", pairs[i], pairs[i+1])
	}
	return transcript.String()
}

func TestACascadeDropsOnlyItsParentsCopies(t *testing.T) {
	each(t, variantTables, `
policies:
  - {key: "variant:<id>", table: variant, load: hash}
  - {key: "stock:<sku>", table: variant, load: value, columns: [stock]}
`, func(r *rig) {
		const none = "[nil nil]"
		all := variants(1, `["1" "1"]`, 2, `["2" "1"]`, 3, `["3" "2"]`, 4, `["4" nil]`, 5, none) + "MGET stock:a stock:b stock:z => [\"10\" \"20\" nil]"
		r.wantKept(all)
		r.commit("DELETE FROM product WHERE id = 9")
		r.wantCached(all)

		r.commit("DELETE FROM product WHERE id = 1")
		r.wantCached(variants(2, `["2" "1"]`, 3, `["3" "2"]`, 4, `["4" nil]`, 5, none) + `GET stock:b => "20"`)
		r.want(variants(1, none) + "GET stock:a => nil")

		r.commit("DELETE FROM colour WHERE id = 1")
		r.wantCached(variants(3, `["3" "2"]`, 4, `["4" nil]`))
		r.wantKept(variants(2, `["2" nil]`) + `GET stock:b => "20"`)

		r.commit("UPDATE product SET id = 30 WHERE id = 3")
		r.wantCached(variants(2, `["2" nil]`, 4, `["4" nil]`))
		r.want(variants(3, `["30" "2"]`))

		// The value does not show the new parent, but its copy must know it.
		r.commit("UPDATE variant SET product_id = 4 WHERE id = 2")
		r.wantKept(`GET stock:b => "20"`)
		r.commit("DELETE FROM product WHERE id = 4")
		r.want("GET stock:b => nil\n" + variants(4, none))
	})
}

func TestACascadeDropsOnlyItsParentsResults(t *testing.T) {
	each(t, variantTables, `
policies:
  - key: "label:<id>"
    load: value
    query: SELECT CONCAT(v.sku, p.id) FROM variant v JOIN product p ON p.id = v.product_id WHERE v.id = <id>
  - {key: "plain:<id>", load: value, query: "SELECT stock FROM variant WHERE id = <id> AND colour_id IS NULL"}
  - {key: "total:<id>", load: list, query: "SELECT SUM(stock) FROM variant WHERE id = <id> GROUP BY sku WITH ROLLUP"}
`, func(r *rig) {
		r.wantKept(`MGET label:1 label:2 label:3 plain:2 plain:4 => ["a1" "b2" "c3" nil "40"]
			LRANGE total:1 0 -1 => ["10" "10"]`)
		r.commit("DELETE FROM product WHERE id IN (1, 9)")
		r.wantCached(`MGET label:2 label:3 plain:4 => ["b2" "c3" "40"]`)
		r.wantKept("MGET label:1 plain:2 => [nil nil]\nLLEN total:1 => 0")
		r.commit("DELETE FROM colour WHERE id = 1")
		r.wantCached(`GET label:3 => "c3"`)
		r.want(`GET plain:2 => "20"`)
	})
}

// No copy of the new key has the old parent.
func TestACascadeThatMovesAKeyDropsItsNegativeEntry(t *testing.T) {
	each(t, `
CREATE TABLE product (id INT PRIMARY KEY);
CREATE TABLE price (product_id INT, size INT, cents INT, PRIMARY KEY (product_id, size),
  FOREIGN KEY (product_id) REFERENCES product (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO product VALUES (1), (2), (3);
INSERT INTO price VALUES (1, 1, 100), (2, 1, 200), (3, 1, 300)`, `
policies:
  - {key: "price:<product_id>:<size>", table: price, load: value, columns: [cents]}
`, func(r *rig) {
		r.wantKept(`MGET price:1:1 price:2:1 price:3:1 price:7:1 => ["100" "200" "300" nil]`)
		r.commit("DELETE FROM product WHERE id = 3")
		r.wantCached(`MGET price:1:1 price:2:1 price:7:1 => ["100" "200" nil]`)
		r.commit("UPDATE product SET id = 7 WHERE id = 1")
		r.want(`MGET price:1:1 price:2:1 price:3:1 price:7:1 => [nil "200" nil "100"]`)
	})
}

// A load learns the parent's token only after its query, by when a cascade may have replaced it.
func TestAFleetRefusesAFillThatACascadeOvertook(t *testing.T) {
	r := newRig(t, testenv.Databases[0], true)
	r.db.Exec(variantTables)
	r.start(`policies: [{key: "variant:<id>", table: variant, load: json}]`)
	member := r.sidecars[1].Member
	p := member.Invalidator.Policies()[0]
	for id, overtaken := range []bool{false, true} {
		name := fmt.Sprint("variant:", id+1)
		plan, key := p.Plan(), p.Key(name)
		scope := plan.ScopeOf([]byte(name))
		key.Groups = scope.Groups
		leases, _ := member.Store.Lease(t.Context(), []cache.Key{key})
		loaded := plan.Load(t.Context(), []string{name})[0]
		if overtaken {
			r.commit("DELETE FROM product WHERE id = ?", id+1)
		}
		leases[0].Key.Groups, loaded.Value.TTL = plan.GroupsOfCopy(scope, &loaded), time.Hour
		if stored, err := member.Store.Fill(t.Context(), []cache.Fill{{Lease: leases[0], Value: loaded.Value}}); err != nil || stored[0] == overtaken {
			t.Errorf("overtaken %v: stored %v, %v", overtaken, stored, err)
		}
	}
	r.want("GET variant:2 => nil")
}
