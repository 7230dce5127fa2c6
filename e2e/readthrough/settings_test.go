package readthrough

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// The clocks of Central Europe went back at 01:00 UTC on 27 October 2024, so events 3 and 4 both read 02:30 there.
const eventTable = `
	CREATE TABLE event (id INT PRIMARY KEY, at TIMESTAMP NULL, wall DATETIME, KEY (at));
	SET time_zone = '+00:00';
	INSERT INTO event VALUES (1, '2024-01-15 12:00:00', '2024-01-15 12:00:00'), (2, '2024-07-15 12:00:00', '2024-07-15 12:00:00'),
		(3, '2024-10-27 00:30:00', NULL), (4, '2024-10-27 01:30:00', '2099-07-15 12:00:00');
	SET time_zone = DEFAULT;
	CREATE VIEW recent AS SELECT id, at FROM event;`

const eventPolicies = `
policies:
  - {key: "json:<id>", table: event, load: json, columns: [at, wall]}
  - {key: "hash:<id>", table: event, load: hash, columns: [at, wall]}
  - {key: "at:<at>", table: event, load: value, columns: [id], bloom: true}
  - {key: "query:<at>", table: event, load: value, query: "SELECT id FROM event WHERE at = <at>"}
  - {key: "late", table: event, load: rows, query: "SELECT at FROM event WHERE id > 2 ORDER BY id DESC"}
  - {key: "hour:<id>", table: event, load: json, ttl: 1h, query: "SELECT HOUR(at) h, at FROM recent WHERE id = <id>", invalidate_on: [{table: event, via: [recent]}]}
  - {key: "ahead", table: event, load: value, ttl: 1h, query: "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())"}
`

// These change global settings, so they share a server of their own.
func TestServerSettings(t *testing.T) {
	t.Setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3") // the server's SYSTEM zone
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(eventTable)
		for _, test := range []struct {
			name string
			run  func(t *testing.T, db *testenv.Database, store string)
		}{
			{"system zone", systemZone}, {"zone without tables", zoneWithoutTables}, {"changed zone", changedZone}, {"other globals", otherGlobals},
			{"init_connect", initConnect},
		} {
			t.Run(test.name, func(t *testing.T) {
				engineAndFleet(t, func(t *testing.T, store string) { test.run(t, db, store) })
			})
		}
		t.Run("zone tables", func(t *testing.T) { zoneTables(t, db) })
		t.Run("unlike sidecars", func(t *testing.T) { unlikeSidecars(t, db) })
	})
}

func wantCentralEurope(r *rig) {
	r.t.Helper()
	r.wantKept(
		"MGET json:1 json:2 json:3 json:4", `[{"at":"2024-01-15T12:00:00Z","wall":"2024-01-15T12:00:00+01:00"} `+
			`{"at":"2024-07-15T12:00:00Z","wall":"2024-07-15T12:00:00+02:00"} {"at":"2024-10-27T00:30:00Z","wall":null} `+
			`{"at":"2024-10-27T01:30:00Z","wall":"2099-07-15T12:00:00+02:00"}]`,
		"HGETALL hash:1", "[at 2024-01-15 13:00:00 wall 2024-01-15 12:00:00]",
		"HGET hash:2 at", "2024-07-15 14:00:00",
		"HGET hash:4 at", "2024-10-27 02:30:00",
		"GET late", `[{"at":"2024-10-27T01:30:00Z"},{"at":"2024-10-27T00:30:00Z"}]`,
	)
	for _, prefix := range []string{"at:", "query:"} {
		r.want(fmt.Sprintf("MGET %s2024-01-15~12:00:00 %[1]s2024-07-15~12:00:00 %[1]s2024-10-27~00:30:00 %[1]s2024-10-27~01:30:00 %[1]s2024-10-27~02:30:00", prefix),
			"[1 2 3 4 (nil)]")
	}
	r.commit("UPDATE event SET id = 5 WHERE id = 4")
	r.want("MGET at:2024-10-27~01:30:00 query:2024-10-27~01:30:00 at:2024-10-27~00:30:00", "[5 5 3]")
	r.commit("UPDATE event SET id = 4 WHERE id = 5")
	if ahead := r.do("GET ahead"); ahead != "60" && ahead != "120" {
		r.t.Errorf("NOW() is %s minutes ahead of UTC", ahead)
	}
}

func systemZone(t *testing.T, db *testenv.Database, store string) {
	r := start(t, db, db.URL(), store+eventPolicies)
	wantCentralEurope(r)
	r.want("MGET hour:1 hour:3 hour:4", `[{"h":13,"at":"2024-01-15T12:00:00Z"} {"h":2,"at":"2024-10-27T00:30:00Z"} {"h":2,"at":"2024-10-27T01:30:00Z"}]`)
}

func zoneWithoutTables(t *testing.T, db *testenv.Database, store string) {
	r := start(t, db, db.URL(), store+"mysql: {query_timeout: 1m, time_zone: Europe/Berlin}"+eventPolicies)
	wantCentralEurope(r)
	r.wantWithin("GET hour:1", "must know the zone Europe/Berlin", "zone tables")
}

func zoneTables(t *testing.T, db *testenv.Database) {
	db.Exec(`INSERT INTO mysql.time_zone VALUES (1, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Office', 1);
		INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, -12600, 0, 'W'), (1, 1, -9000, 1, 'S');
		INSERT INTO mysql.time_zone_transition VALUES (1, 1, 0), (1, 1721053800, 1), (1, 1730000000, 0);
		SET GLOBAL time_zone = 'Office'`)
	defer db.Exec("SET GLOBAL time_zone = SYSTEM")
	start(t, db, db.URL(), eventPolicies).want(
		"GET json:1", `{"at":"2024-01-15T12:00:00Z","wall":"2024-01-15T12:00:00-03:30"}`,
		"GET json:2", `{"at":"2024-07-15T12:00:00Z","wall":"2024-07-15T12:00:00-02:30"}`, // the very second of the change
		"GET hour:1", `{"h":8,"at":"2024-01-15T12:00:00Z"}`,
	)
}

func changedZone(t *testing.T, db *testenv.Database, store string) {
	defer db.Exec("SET GLOBAL time_zone = SYSTEM")
	db.Exec("SET GLOBAL time_zone = '+08:00'")
	sidecars := []*rig{start(t, db, db.URL(), store+eventPolicies), start(t, db, db.URL(), store+eventPolicies)}
	want := func(offset, stamp, ahead string) {
		t.Helper()
		for _, r := range sidecars {
			r.sync()
			r.wantKept("GET json:1", `{"at":"2024-01-15T12:00:00Z","wall":"2024-01-15T12:00:00`+offset+`"}`, "HGET hash:1 at", stamp, "GET ahead", ahead)
			r.want("GET at:2024-01-15~12:00:00", "1")
		}
	}
	want("+08:00", "2024-01-15 20:00:00", "480")
	db.Exec("SET GLOBAL time_zone = '-05:30'")
	want("-05:30", "2024-01-15 06:30:00", "-330")

	// Nobody watches as it changes back, and nobody asks for a proof afterwards.
	for _, r := range sidecars {
		r.Close()
	}
	db.Exec("SET GLOBAL time_zone = '+08:00'")
	r := start(t, db, db.URL(), store+"max_lag: 2s"+eventPolicies)
	r.want("HGET hash:1 at", "2024-01-15 20:00:00")
	db.Exec("SET GLOBAL time_zone = '+00:00'")
	r.awaitReply("HGET hash:1 at", "2024-01-15 12:00:00")
}

// Where the global zone cannot be set, init_connect gives each session its own.
func initConnect(t *testing.T, db *testenv.Database, store string) {
	defer db.Exec("SET GLOBAL init_connect = ''")
	db.Exec(`SET GLOBAL init_connect = "SET time_zone = '+08:00', sql_mode = 'PIPES_AS_CONCAT'"`)
	settings := store + eventPolicies + `  - {key: "joined", table: event, load: value, query: "SELECT 1 || 2"}`
	sidecars := []*rig{start(t, db, db.URL(), settings), start(t, db, db.URL(), settings)}
	for _, r := range sidecars {
		r.wantKept("HGET hash:1 at", "2024-01-15 20:00:00", "GET ahead", "480", "GET joined", "12")
	}
	db.Exec(`SET GLOBAL init_connect = "SET time_zone = '-05:30'"`)
	for _, r := range sidecars {
		r.sync()
		r.wantKept("HGET hash:1 at", "2024-01-15 06:30:00", "GET ahead", "-330", "GET joined", "1")
	}
}

func unlikeSidecars(t *testing.T, db *testenv.Database) {
	store := inFleet(t)
	utc := start(t, db, db.URL(), store+"mysql: {query_timeout: 1m, time_zone: UTC}"+eventPolicies)
	east := start(t, db, db.URL(), store+"mysql: {query_timeout: 1m, time_zone: '+08:00'}"+eventPolicies)
	for range 2 {
		utc.want("HGET hash:1 at", "2024-01-15 12:00:00")
		east.want("HGET hash:1 at", "2024-01-15 20:00:00")
	}
}

func otherGlobals(t *testing.T, db *testenv.Database, store string) {
	db.Exec(`DROP TABLE IF EXISTS doc; CREATE TABLE doc (code CHAR(5) PRIMARY KEY, body JSON, note VARCHAR(9));
		INSERT INTO doc VALUES ('ab', '{"a": 1}', ''), ('cd', '[]', 'é')`)
	globals := []string{
		"sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH'", "sql_select_limit = 1", "character_set_results = latin1", "group_concat_max_len = 4",
		"autocommit = 0", "div_precision_increment = 1", "lc_time_names = de_DE", "default_week_format = 3", "sql_quote_show_create = 0",
		"max_allowed_packet = 1048576",
	}
	if db.Flavor == testenv.MariaDB {
		globals[0] = "sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH,EMPTY_STRING_IS_NULL'"
		globals = append(globals, "max_recursive_iterations = 2", "default_regex_flags = EXTENDED")
	}
	admin, err := db.DB.Conn(t.Context()) // whose own session keeps the defaults
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	exec := func(statement string) {
		t.Helper()
		if _, err := admin.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	exec("SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
	defer exec("SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	for _, global := range globals {
		exec("SET GLOBAL " + global)
		defer exec("SET GLOBAL " + strings.Fields(global)[0] + " = DEFAULT")
	}
	r := start(t, db, db.URL(), store+`
policies:
  - {key: "doc:<code>", table: doc, load: json}
  - {key: "quoted:<code>", table: doc, load: value, query: 'SELECT "code" || ''!'' FROM "doc" WHERE code = <code>'}
  - {key: "long:<n>", load: value, query: "SELECT LEFT(REPEAT(MAX(code), <n>), 3) FROM doc", invalidate_on: [{table: doc, all: true}]}
  - key: "all"
    table: doc
    load: json
    query: >
      WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 9)
      SELECT GROUP_CONCAT(code ORDER BY code) codes, (SELECT COUNT(*) FROM n) n, 1 / 3 third, MONTHNAME('2024-03-01') m,
        WEEK('2023-01-01') w, '' IS NULL blank, 'a b' REGEXP 'a b' found FROM doc
`)
	exec("BEGIN; UPDATE doc SET note = 'undone'")
	r.wantKept(
		"MGET doc:ab doc:cd", `[{"code":"ab","body":{"a": 1},"note":""} {"code":"cd","body":[],"note":"é"}]`,
		"GET quoted:ab", "ab!",
		"GET all", `{"codes":"ab,cd","n":9,"third":0.3333,"m":"March","w":1,"blank":0,"found":1}`,
	)
	contains(t, r.pipeline("GET long:2", "GET long:600000"), "[cdc ERR", "max_allowed_packet")
	exec("ROLLBACK; UPDATE doc SET note = 'new'")
	r.sync()
	r.want("GET doc:ab", `{"code":"ab","body":{"a": 1},"note":"new"}`)
}
