package policies

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// undeclared runs a command in a script that names no key.
func undeclared(command string) string {
	return `EVAL "return redis.call(unpack(ARGV))" 0 ` + command
}

func TestOtherSpellingsFindTheirRow(t *testing.T) {
	const uuid = "123e4567-e89b-12d3-a456-426614174000"
	uuids := []string{uuid, strings.ToUpper(uuid), strings.ReplaceAll(uuid, "-", "")}
	type column struct {
		kind, value string
		keys        []string
	}
	eachUnstarted(t, func(r *rig) {
		columns := []column{
			{"BINARY(16)", "x'" + uuids[2] + "'", uuids},
			{"BOOLEAN", "TRUE", []string{"1", "true", "True"}},
			{"DECIMAL(8,2)", "9.5", []string{"9.50", "9.5", "9.500", "0.95e1"}},
			{"DOUBLE", "1e7", []string{"10000000", "10000000.0", "1.0E7"}},
			{"DATE", "'2024-02-29'", []string{"2024-02-29", "20240229", "2024-02-29T00:00:00Z"}},
			{"DATETIME(3)", "'2024-02-29 12:00'", []string{"2024-02-29 12:00:00.000", "2024-02-29T12:00", "2024-02-29T12:00:00+08:00", "2024-02-29T04:00:00.000Z"}},
			{"TIMESTAMP NULL", "FROM_UNIXTIME(1709179200)", []string{"2024-02-29 04:00:00", "2024-02-29T04:00:00Z", "2024-02-29 12:00:00 +0800"}},
			{"ENUM('open', 'shut')", "'open'", []string{"open", "OPEN"}},
		}
		if r.db.Flavor == testenv.MariaDB {
			columns = append(columns, column{"UUID", "'" + uuid + "'", uuids})
		}
		settings := "mysql: {query_timeout: 30s, time_zone: '+08:00'}\npolicies:\n"
		var definitions, values, loaded, aside []string
		for i, c := range columns {
			definitions, values = append(definitions, fmt.Sprintf("c%d %s UNIQUE", i, c.kind)), append(values, c.value)
			settings += strings.ReplaceAll(`
  - {key: "row#:<c#>", table: t, load: value, columns: [v]}
  - {key: "query#:<c#>", load: value, query: "SELECT v FROM t WHERE c# = <c#>"}
  - {key: "aside#:<c#>", table: t}`, "#", fmt.Sprint(i))
			for _, key := range c.keys {
				loaded, aside = append(loaded, fmt.Sprintf(`"row%d:%s" "query%[1]d:%s"`, i, key, key)), append(aside, fmt.Sprintf(`"aside%d:%s"`, i, key))
			}
		}
		all := func(value string) string {
			return "MGET " + strings.Join(loaded, " ") + " => [" + strings.TrimSpace(strings.Repeat(value+" ", 2*len(loaded))) + "]"
		}
		r.db.Exec("CREATE TABLE t (v VARCHAR(9), " + strings.Join(definitions, ", ") + ")")
		r.start(settings)
		r.wantKept(all("nil"))
		for _, change := range [][2]string{
			{"INSERT INTO t VALUES ('old', " + strings.Join(values, ", ") + ")", `"old"`}, {"UPDATE t SET v = 'new'", `"new"`}, {"DELETE FROM t", "nil"},
		} {
			r.wantOn(1, "MSET "+strings.Join(aside, " x ")+" x => OK")
			r.want(fmt.Sprintf("EXISTS %s => %d", strings.Join(aside, " "), len(aside)))
			r.commit(change[0])
			r.want("EXISTS " + strings.Join(aside, " ") + " => 0")
			r.wantKept(all(change[1]))
		}
		r.wantError(undeclared("SET row1:true x"))
		r.wantOn(0, "MSET row1:yes x row2:09.5 x row4:20240230 x => OK")
	})
}

func TestALaterPolicyKeepsItsKeys(t *testing.T) {
	each(t, `CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(40)); INSERT INTO u VALUES (7, 'ann', 'a@x');
		CREATE TABLE o (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO o VALUES (1, 'ann')`, `
policies:
  - {key: "u:<name>", table: u, load: value, columns: [id]}
  - {key: "u:<name>:orders", table: o, load: rows, columns: [id]}
  - {key: "u:<name>:page:*", table: o}
  - {key: "u:<id>", table: u, load: value, columns: [name]}
  - {key: "u:<email>", table: u, load: json}
`, func(r *rig) {
		r.wantKept(`
			GET u:ann => "7"
			GET u:7 => "ann"
			GET u:ann:orders => '[{"id":1}]'`)
		r.wantOn(0, "SET u:ann:page:1 x => OK")
		r.wantOn(0, undeclared("EXISTS u:bob:page:1")+" => 0")
		r.commit("INSERT INTO o VALUES (2, 'ann')")
		r.want(`
			GET u:ann:orders => '[{"id":1},{"id":2}]'
			GET u:ann:page:1 => nil`)
		if got := r.do("CACHE.STATS"); !strings.Contains(got, "its keys look the same as those of") {
			r.t.Errorf("u:<email> is not refused: %s", got)
		}
	})
}

func TestValuesThatHoldTheSeparator(t *testing.T) {
	each(t, `CREATE TABLE perm (role VARCHAR(60), action VARCHAR(60), level INT, v VARCHAR(9), PRIMARY KEY (role, action));
		INSERT INTO perm VALUES ('org:admin', 'read', 5, 'one'), ('guest', 'file:read', 6, 'two')`, `
policies:
  - {key: "perm:<role>:<action>", table: perm, load: value, columns: [v], bloom: true}
  - {key: "level:<role>:<level>", table: perm, load: set, columns: [action]}
  - {key: "query:<role>:<action>", load: value, query: "SELECT v FROM perm WHERE role = <role> AND action = <action>"}
  - {key: "aside:<role>:<level>", table: perm}
  - {key: "pages:<role>:*", table: perm}
`, func(r *rig) {
		r.wantKept(`
			MGET perm:org:admin:read perm:guest:file:read perm:no:such:row => ["one" "two" nil]
			MGET query:org:admin:read query:guest:file:read query:no:such:row => ["one" "two" nil]
			SMEMBERS level:org:admin:5 => ["read"]`)
		r.wantOn(1, "MSET aside:org:admin:5 x pages:org:admin:1 x pages:guest:a:b x => OK")
		r.wantError(undeclared("SADD level:org:admin:5 x"))

		r.commit("UPDATE perm SET v = 'new' WHERE level = 5; INSERT INTO perm VALUES ('no:such', 'row', 7, 'three')")
		r.wantKept(`
			MGET perm:org:admin:read perm:no:such:row query:org:admin:read query:no:such:row => ["new" "three" "new" "three"]
			MGET aside:org:admin:5 pages:org:admin:1 pages:guest:a:b => [nil nil "x"]`)

		r.commit("INSERT INTO perm VALUES ('org', 'admin:read', 8, 'other')")
		r.wantError("GET perm:org:admin:read", "admin:read", "org:admin", "use a separator")
		r.wantError("GET query:org:admin:read", "use a separator")
		r.wantError("GET query:a"+strings.Repeat(":a", 20), "too many separators")
	})
}
