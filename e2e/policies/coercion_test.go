package policies

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// MariaDB finds b and MySQL d by the start of any text, and without a warning.
const coerced = `CREATE TABLE t (id INT PRIMARY KEY, b INT, price DECIMAL(6,2), d DATE, code VARCHAR(9), KEY (b));
	INSERT INTO t VALUES (0, 0, 0, '2020-01-01', 'zero'), (1, 1, 9.5, '2024-02-29', 'one'), (2, 2, 2, '2022-01-01', '1a');
	CREATE FUNCTION same(n INT) RETURNS INT DETERMINISTIC RETURN n`

// The parser takes no query with this.
const unparsed = `, JSON_TABLE('[1]', '$[*]' COLUMNS (n INT PATH '$')) j`

func coercedPolicy(name, from, condition string) string {
	return fmt.Sprintf("  - {key: \"%s:<x>\", load: value, query: \"SELECT GROUP_CONCAT(code ORDER BY id) FROM t%s WHERE %s\"}\n", name, from, condition)
}

func TestTextIsNotCutShortToANumberOrATime(t *testing.T) {
	cases := []struct{ from, condition, one string }{ // one is the text that finds that row
		{unparsed, "id = <x>", "1"},
		{unparsed, "b = <x>", "01"},
		{unparsed, "<x> IN (SELECT u.b FROM t u WHERE u.id = t.id)", "1"},
		{unparsed, "id = 1 AND n IN (7, <x>)", "1"},
		{unparsed, "d = <x>", "2024-02-29"},
		{"", "b = TRIM(<x>)", "1"},
		{"", "COALESCE(b, 0) = <x>", "1"},
		{"", "id = <x> - 1", "2"},
		{"", "id = CAST(<x> AS SIGNED)", "01"},
		{"", "id = same(<x>)", "1"},
		{"", "price > <x>", "9.25"},
		{"", "d >= <x>", "2024-01-01"},
		{"", "YEAR(d) = YEAR(<x>)", "2024-01-01T10:00:00"},
		{"", "d = '2024-02-28' + INTERVAL <x> DAY", "1"},
		{"", "code = LEFT('ones', <x>)", "3"},
	}
	settings := "policies:\n"
	for i, c := range cases {
		settings += coercedPolicy(fmt.Sprint("k", i), c.from, c.condition)
	}
	for i, condition := range []string{
		"b = <x> OR code = <x>", "<x> = 'all' OR b = <x>", "<x> IN ('all', id)", "id = COALESCE(NULLIF(<x>, 'all'), id)",
		"id = CONV(<x>, 16, 10) - 9", "id = SUBSTRING(<x>, 4)",
	} {
		settings += coercedPolicy(fmt.Sprint("text", i), "", condition)
	}
	settings += coercedPolicy("text6", unparsed, "b = <x> OR code = <x>")
	eachUnstarted(t, func(r *rig) {
		r.db.Exec(coerced + "; GRANT EXECUTE ON * TO " + r.db.User)
		r.start(strings.Replace(settings, `same(<x>)"`, `same(<x>)", ttl: 1h, invalidate_on: [{table: t, all: true, via: [same]}]`, 1))
		for i, c := range cases {
			r.wantOn(0, fmt.Sprintf(`
				GET k%[1]d:%[2]s => "one"
				MGET k%[1]d:%[2]s:coupon k%[1]d:none k%[1]d: => [nil nil nil]
				SET k%[1]d:%[2]s:coupon mine => OK
				GET k%[1]d:%[2]s:coupon => "mine"`, i, c.one))
		}
		r.want("GET k1:1.4 => nil")

		// These are also used as text, which must still find its rows.
		r.want(`
			MGET text0:1 text0:one text0:1a text0:1:coupon => ["one" "one" "1a" nil]
			MGET text6:1 text6:one text6:1a text6:1:coupon => ["one" "one" "1a" nil]
			MGET text1:1 text1:all text1:1:coupon text1:none => ["one" "zero,one,1a" nil nil]
			MGET text2:1 text2:all text2:1:coupon text2:none => ["one" "zero,one,1a" nil nil]
			MGET text3:1 text3:all text3:1:coupon text3:none => ["one" "zero,one,1a" nil nil]
			MGET text4:a text5:sku1 => ["one" "one"]`)
	})
}

func TestPlanningMakesRoomForItsConnection(t *testing.T) {
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(coerced + "; ALTER USER " + db.User + " WITH MAX_USER_CONNECTIONS 20")
		r := &rig{t: t, db: db}
		r.start("policies:\n" + coercedPolicy("k", "", "price > <x>"))
		r.want(`GET k:9 => "one"`)
		others, err := sql.Open("mysql", db.DSN())
		if err != nil {
			t.Fatal(err)
		}
		defer others.Close()
		for conn, err := others.Conn(t.Context()); err == nil; conn, err = others.Conn(t.Context()) {
			defer conn.Close()
		}
		r.commit("ALTER TABLE t MODIFY price DECIMAL(7,3)")
		r.want(`GET k:9 => "one"`)
	})
}
