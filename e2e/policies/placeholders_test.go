package policies

import "testing"

func TestAPlaceholderNeedNotFitAnOptionalColumn(t *testing.T) {
	each(t, `CREATE TABLE a (id BIGINT PRIMARY KEY, code CHAR(6), kind ENUM('a', 'b'), p DECIMAL(4,2), q DECIMAL(10,1), y INT, m TINYINT);
		CREATE TABLE b (id INT PRIMARY KEY, kind ENUM('b', 'c', 'a'));
		CREATE TABLE tr (id BIGINT, loc VARCHAR(5), t VARCHAR(9), PRIMARY KEY (id, loc));
		INSERT INTO a VALUES (1234567, 'abc', 'a', 1.25, 500, 2024, 1); INSERT INTO b VALUES (2, 'c');
		INSERT INTO tr VALUES (1234567, 'en', 'tea'), (1234567, 'fi', 'tee')`, `
policies:
  - {key: "either:<x>", load: value, query: "SELECT code FROM a WHERE id = <x> OR code = <x>"}
  - {key: "kind:<k>", load: value, query: "SELECT id FROM a WHERE kind = <k> UNION ALL SELECT id FROM b WHERE kind = <k>"}
  - {key: "price:<x>", load: value, query: "SELECT code FROM a WHERE p = <x> OR q = <x>"}
  - {key: "all:<x>", load: value, query: "SELECT code FROM a WHERE <x> IN ('all', kind)"}
  - {key: "in:<loc>", load: value, query: "SELECT MAX(t) FROM tr WHERE loc IN (<loc>, 'en')"}
  - key: "tr:<id>:<loc>"
    load: value
    query: >
      SELECT COALESCE(own.t, en.t) FROM a LEFT JOIN tr own ON own.id = a.id AND own.loc = <loc>
      LEFT JOIN tr en ON en.id = a.id AND en.loc = 'en' WHERE a.id = <id>
  - {key: "month:<y>-<m>", load: value, query: "SELECT code FROM a WHERE y = <y> AND m = <m>", invalidate_on: [{table: a, all: true}]}
  - {key: "mixed:<y>-<m>", load: value, query: "SELECT code FROM a WHERE y = <y> AND m = <m>", invalidate_on: [{table: b, all: true}]}
  - {key: "cast:<y>-<m>", load: value, query: "SELECT code FROM a WHERE y = <y> AND m = CAST(<m> AS SIGNED)"}
`, func(r *rig) {
		r.wantKept(`
			MGET either:1234567 either:abc => ["abc" "abc"]
			MGET kind:a kind:c => ["1234567" "2"]
			MGET price:500.00 price:1.25 => ["abc" "abc"]
			GET all:all => "abc"
			GET in:zh-Hant-TW => "tea"
			MGET tr:1234567:zh-Hant-TW tr:1234567:fi tr:1234567:SV => ["tea" "tee" "tea"]
			MGET month:2024-01 mixed:2024-01 cast:2024-01 => ["abc" "abc" "abc"]`)
		r.commit("INSERT INTO tr VALUES (1234567, 'sv', 'te'); UPDATE a SET code = 'xyz'")
		r.want(`
			MGET tr:1234567:SV either:1234567 either:abc price:500.00 => ["te" "xyz" nil "xyz"]
			MGET month:2024-01 mixed:2024-01 cast:2024-01 => ["xyz" "xyz" "xyz"]`)
	})
}

func TestTextIsComparedWithNumbersAsANumber(t *testing.T) {
	each(t, `CREATE TABLE n (id BIGINT PRIMARY KEY, a INT, j JSON);
		INSERT INTO n VALUES (1, 9, '{"n": 9, "s": "x"}'), (9007199254740992, 10, '{"n": 10}'), (9007199254740993, 100, '{"n": 100}')`, `
policies:
  - {key: "having:<n>", load: value, query: "SELECT COUNT(*) FROM n HAVING COUNT(*) < <n>"}
  - {key: "sum:<n>", load: value, query: "SELECT COUNT(*) FROM n WHERE a + 1 > <n>"}
  - {key: "big:<n>", load: value, query: "SELECT COUNT(*) FROM n WHERE id + 0 = <n>"}
  - {key: "least:<n>", load: value, query: "SELECT LEAST(a, <n>) + 0 FROM n WHERE id = 1"}
  - {key: "default:<n>", load: value, query: "SELECT COUNT(*) FROM n WHERE COALESCE(a, 0) >= <n>"}
  - {key: "number:<n>", load: value, query: "SELECT COUNT(*) FROM n WHERE JSON_EXTRACT(j, '$.n') >= CAST(<n> AS SIGNED)"}
  - {key: "string:<s>", load: value, query: "SELECT id FROM n WHERE JSON_EXTRACT(j, '$.s') = CAST(<s> AS CHAR)"}
  - {key: "after:<s>", load: value, query: "SELECT id FROM n WHERE JSON_UNQUOTE(JSON_EXTRACT(j, '$.s')) > CAST(<s> AS CHAR)"}
  - {key: "plain:<s>", load: value, query: "SELECT id FROM n WHERE JSON_UNQUOTE(JSON_EXTRACT(j, '$.s')) = <s>"}
`, func(r *rig) {
		r.want(`
			GET having:10 => "3"
			GET sum:10 => "2"
			GET sum:9.5 => "3"
			GET big:9007199254740993 => "1"
			GET least:10 => "9"
			GET default:10 => "2"
			GET number:10 => "2"
			MGET string:x after:a plain:x => ["1" "1" "1"]`)
	})
}

func TestAnAmbiguousComparisonWithJSONIsRefused(t *testing.T) {
	each(t, "CREATE TABLE msg (id INT PRIMARY KEY, j JSON)", `
policies:
  - {key: "k:<n>", load: list, query: "SELECT id FROM msg WHERE JSON_EXTRACT(j, '$.n') = <n>"}
`, func(r *rig) {
		r.wantError("LLEN k:10", "CAST(<n> AS SIGNED)", "CAST(<n> AS CHAR)")
	})
}

func TestColumnsOfOneName(t *testing.T) {
	each(t, orders, `
policies:
  - {key: "map:<id>", load: map, query: "SELECT o.id, c.id FROM orders o JOIN customer c ON c.id = o.customer_id WHERE c.id = <id>"}
  - key: "top:<id>"
    load: zset
    query: >
      WITH o AS (SELECT * FROM orders) SELECT o.id, c.id FROM o JOIN customer c ON c.id = o.customer_id
      WHERE c.id = <id> ORDER BY total LIMIT 1
`, func(r *rig) {
		r.wantKept(`
			HGET map:1 10 => "1"
			ZCARD top:2 => 1`)
		r.commit("UPDATE orders SET customer_id = 1")
		r.want(`
			HGET map:1 20 => "1"
			ZCARD top:2 => 0`)
	})
}

func TestTheLatestRowOfEachParent(t *testing.T) {
	each(t, orders, `
policies:
  - key: "latest:<id>"
    load: value
    query: SELECT o.total FROM customer c JOIN orders o ON o.id = (SELECT MAX(id) FROM orders WHERE customer_id = c.id) WHERE c.id = <id>
`, func(r *rig) {
		r.wantKept(`GET latest:2 => "7"`)
		for _, step := range [][2]string{
			{"INSERT INTO orders VALUES (30, 1, 1)", `"1"`},
			{"UPDATE orders SET total = 2 WHERE id = 30", `"2"`},
			{"DELETE FROM orders WHERE id = 30", `"5"`},
		} {
			r.commit(step[0])
			r.wantCached(`GET latest:2 => "7"`)
			r.wantKept("GET latest:1 => " + step[1])
		}
	})
}
