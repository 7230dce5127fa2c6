package readthrough

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	ownedUsers = `CREATE TABLE team (id INT PRIMARY KEY); INSERT INTO team VALUES (1);
		CREATE TABLE user (id MEDIUMINT UNSIGNED PRIMARY KEY, email VARBINARY(40) UNIQUE, n INT, team INT,
			FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
		INSERT INTO user VALUES (9000000, 'a@b', 0, 1)`
	userPolicies = `
policies:
  - {key: "id:<id>", table: user, load: value, columns: [n]}
  - {key: "email:<email>", table: user, load: value, columns: [n]}
`
	bothKeys = "MGET id:9000000 email:a@b"
)

// awaitCached waits until a read gives a reply without a query, which after DDL takes a new plan.
func (r *rig) awaitCached(line, reply string) {
	r.t.Helper()
	r.await(line+" to be cached", func() bool { return r.queriesOf(func() { r.want(line, reply) }) == 0 || r.t.Failed() })
}

// Each way of logging a change must reach both of a row's keys, in each of two sidecars.
func TestEveryWayToChangeARow(t *testing.T) {
	eachDatabase(t, ownedUsers, func(t *testing.T, db *testenv.Database) {
		sidecars := []*rig{start(t, db, db.URL(), userPolicies), start(t, db, db.URL(), userPolicies)}
		conn, err := db.DB.Conn(t.Context())
		sidecars[0].check(err)
		defer conn.Close()
		with := func(variable, value string, n int) string {
			return fmt.Sprintf("SET %[1]s = %[2]s; UPDATE user SET n = %[3]d; SET %[1]s = DEFAULT", variable, value, n)
		}
		prepare := func(n int) string {
			return fmt.Sprintf("XA START 'x'; UPDATE user SET n = %d; XA END 'x'; XA PREPARE 'x'", n)
		}
		compressed := "UPDATE user SET n = 3"
		if db.Flavor == testenv.MySQL {
			compressed = with("binlog_transaction_compression", "ON", 3)
		}
		for _, step := range [][2]string{
			{"DO 0", "0"},
			{with("binlog_row_image", "MINIMAL", 1), "1"},
			{with("binlog_format", "STATEMENT", 2), "2"},
			{compressed, "3"},
			{prepare(4), "3"}, {"XA COMMIT 'x'", "4"},
			{prepare(5), "4"}, {"XA ROLLBACK 'x'", "4"},
			{"DELETE FROM team", null},
			{"CREATE TABLE next LIKE user; INSERT INTO next VALUES (9000000, 'a@b', 6, NULL); RENAME TABLE user TO old, next TO user", "6"},
			{"TRUNCATE user", null},
		} {
			_, err := conn.ExecContext(t.Context(), step[0])
			sidecars[0].check(err)
			for _, r := range sidecars {
				r.sync()
				r.awaitCached(bothKeys, "["+step[1]+" "+step[1]+"]")
			}
		}
		for _, r := range sidecars {
			r.equal("reconnections", r.ReadThrough.Stats().Follower.Reconnects, 0)
		}
	})
}

func TestChangeBeforeDDLWhileStalled(t *testing.T) {
	eachRelayed(t, ownedUsers, userPolicies, func(r *rig) {
		r.wantKept(bothKeys, "[0 0]")
		r.relay.Stall()
		r.db.Exec("UPDATE user SET n = 1; ALTER TABLE user MODIFY n INT FIRST")
		r.relay.Resume()
		r.sync()
		r.awaitCached(bothKeys, "[1 1]")
	})
}
