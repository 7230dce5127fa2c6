package policies

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

const pageTables = `
CREATE TABLE brand (id INT PRIMARY KEY, name VARCHAR(20));
CREATE TABLE product (id INT PRIMARY KEY, category_id INT, brand_id INT, price INT, views INT DEFAULT 0, KEY (category_id));
INSERT INTO brand VALUES (1, 'ace'), (2, 'best');
INSERT INTO product (id, category_id, brand_id, price) VALUES (1, 1, 1, 10), (2, 1, 1, 20), (3, 2, 2, 30), (4, 2, 2, 40), (5, 3, 2, 50)`

const pagePolicies = `
policies:
  - key: "page:<category_id>:<offset>"
    load: list
    publish: changed
    query: >
      SELECT CONCAT(b.name, p.price) FROM product p JOIN brand b ON b.id = p.brand_id
      WHERE p.category_id = <category_id> ORDER BY p.price LIMIT 1 OFFSET <offset>
  - key: "gap:<a>:<b>"
    load: value
    query: SELECT x.price - y.price FROM product x, product y WHERE x.id = <a> AND y.id = <b>
  - key: "html:<a>:<b>:*"
    query: SELECT x.price, y.price FROM product x, product y WHERE x.id = <a> AND y.id = <b>
`

func TestAChangeDropsOnlyItsGroups(t *testing.T) {
	each(t, pageTables, pagePolicies, func(r *rig) {
		const first, second = `LRANGE page:1:0 0 -1 => ["ace10"]
			LRANGE page:1:1 0 -1 => ["ace20"]
			LRANGE page:1:2 0 -1 => []
		`, `LRANGE page:2:0 0 -1 => ["best30"]
			LRANGE page:2:1 0 -1 => ["best40"]
			MGET gap:3:4 gap:4:3 => ["-10" "10"]
			GET gap:3:3 => "0"
		`
		pairs := `GET gap:1:3 => "-20"
			GET gap:3:1 => "20"
		`
		r.wantKept(first + second + pairs)
		r.want(first + second + pairs) // so that L1 has them
		r.commit("UPDATE product SET views = views + 1")
		r.wantCached(first + second + pairs)

		r.commit("UPDATE product SET price = 25 WHERE id = 1")
		r.wantCached(second)
		r.want(`LRANGE page:1:0 0 -1 => ["ace20"]
			LRANGE page:1:1 0 -1 => ["ace25"]
			GET gap:1:3 => "-5"
			GET gap:3:1 => "5"`)

		r.commit("UPDATE brand SET name = 'top' WHERE id = 1; UPDATE product SET category_id = 1 WHERE id = 5")
		r.wantCached(second)
		r.wantKept(`LRANGE page:1:0 0 -1 => ["top20"]
			LRANGE page:1:2 0 -1 => ["best50"]`)
		r.commit("UPDATE brand SET name = 'new' WHERE id = 1")
		r.wantCached(second)
		r.want(`LRANGE page:1:0 0 -1 => ["new20"]`)

		explained := r.do("CACHE.EXPLAIN page:1:0")
		for _, part := range []string{`"drops" "page:<category_id>:*" "by" ["category_id"] "why"`, `.brand" "reads" [`, `"lookup" "SELECT `, `"missing_index"`} {
			if !strings.Contains(explained, part) {
				r.t.Errorf("CACHE.EXPLAIN lacks %s: %s", part, explained)
			}
		}
	})
}

// heard returns the messages that have been pushed to a client since it was last asked.
func heard(c *resptest.Client) (pushes string) {
	for reply := c.Do("PING"); reply != "PONG"; reply = c.Next() {
		pushes += reply
	}
	return pushes
}

func TestAGroupsChangeReachesWatchersTrackersAndSubscribers(t *testing.T) {
	each(t, pageTables, pagePolicies, func(r *rig) {
		dial := func(commands ...string) *resptest.Client {
			c := resptest.Dial(r.t, r.sidecars[len(r.sidecars)-1].Addr)
			for _, command := range commands {
				c.Do(command)
			}
			return c
		}
		r.wantKept("MGET gap:3:1 gap:3:4 => [\"20\" \"-10\"]\nLLEN page:1:0 => 1")
		watching, watchingOther := dial("WATCH gap:3:1"), dial("WATCH gap:3:4")
		tracking := dial("HELLO 3", "CLIENT TRACKING ON", "GET gap:3:1", "GET gap:3:4")
		broadcast, subscriber := dial("HELLO 3", "CLIENT TRACKING ON BCAST PREFIX gap:"), dial("SUBSCRIBE changed")
		r.commit("UPDATE product SET price = 11 WHERE id = 1")

		watching.Play("MULTI => OK\nEXEC => nil")
		watchingOther.Play("MULTI => OK\nEXEC => []")
		if pushes := heard(tracking); !strings.Contains(pushes, "gap:3:1") || strings.Contains(pushes, "gap:3:4") {
			r.t.Errorf("the tracking client heard %s", pushes)
		}
		if pushes := heard(broadcast); !strings.Contains(pushes, `"invalidate" nil`) {
			r.t.Errorf("the client in broadcast mode heard %s", pushes)
		}
		subscriber.Expect(`["message" "changed" "page:1:*"]`)
	})
}

func TestCacheAsideKeysInGroups(t *testing.T) {
	each(t, pageTables, pagePolicies, func(r *rig) {
		r.await("writes that are not provisional", func() bool {
			r.do("DEL html:1:3:en html:3:1:de html:3:4:en")
			r.wantOn(1, "MSET html:1:3:en a html:3:1:de b html:3:4:en c => OK")
			return strings.Contains(r.do("CACHE.EXPLAIN html:3:4:en"), `"cached"`)
		})
		r.want(`GET html:3:1:de => "b"`)
		r.commit("UPDATE product SET price = 11 WHERE id = 1")
		if explained := r.do("CACHE.EXPLAIN html:3:1:de"); !strings.Contains(explained, `"uncached"`) {
			r.t.Errorf("a dropped key is explained as %s", explained)
		}
		r.want(`GET html:1:3:en => nil
			GET html:3:1:de => nil
			GET html:3:4:en => "c"`)
	})
}
