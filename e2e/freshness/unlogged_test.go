package freshness

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// binlogFilter is given to every database. It leaves out DDL from a session in another schema.
const binlogFilter = "--binlog-do-db=shop"

// unloggedQuiet outlasts the time after an unlogged write in which Tiercel takes any write for another, and drops the table.
const unloggedQuiet = 2*time.Second + maxLag

func unlogged(statements string) string {
	return "SET sql_log_bin = 0; " + statements + "; SET sql_log_bin = 1"
}

// alterUnlogged swaps two columns of one type, so that the logged rows still fit the old definition.
func (r *run) alterUnlogged(*sidecar) {
	r.unlogged = true
	r.db.Exec("ALTER TABLE item MODIFY id INT FIRST, MODIFY place INT NOT NULL AFTER id")
	time.Sleep(maxLag / 2)
	r.db.Exec(unlogged("ALTER TABLE item MODIFY place INT NOT NULL FIRST"))
}

// restore fills the table in parts, long after it was created, and meanwhile the application writes too.
func (r *run) restore(*sidecar) {
	const parts = 4
	r.unlogged = true
	release := r.db.ownAll()
	must(r.t, r.db.commit(r.db.DB, unlogged("DROP TABLE item; CREATE TABLE item "+itemColumns), r.db.removeAll()...))
	// The rows that are still to come belong to the restore.
	for id := range items {
		r.db.items[id].writing.Lock()
	}
	release()
	for part := range parts {
		time.Sleep(time.Duration(r.random.Int64N(int64(maxLag))))
		var rows []string
		var changes []change
		for id := part; id < items; id += parts {
			values, c := r.db.nextValues(id)
			rows, changes = append(rows, values), append(changes, c)
		}
		must(r.t, r.db.commit(r.db.DB, unlogged("INSERT INTO item (id, place, owner, shelf, code, tag) VALUES "+strings.Join(rows, ", ")), changes...))
		for _, c := range changes {
			c.writing.Unlock()
		}
	}
}

// truncateFiltered leaves the table empty until the writers have come to each row.
func (r *run) truncateFiltered(*sidecar) {
	r.unlogged = true
	release := r.db.ownAll()
	must(r.t, r.db.commit(r.db.DB, "USE mysql; TRUNCATE shop.item; USE shop", r.db.removeAll()...))
	release()
	time.Sleep(2 * maxLag)
	for id := range items {
		_, err := r.db.writeItem(id)
		must(r.t, err)
	}
}

// demote makes the primary a writable replica that lags by a day. Every row differs on the new
// primary, while mysql.url goes on leading to the old one.
func (r *run) demote(s *sidecar) {
	old, next := r.db.Database, r.standbyServer()
	defer r.db.ownAll()()
	host, port, _ := net.SplitHostPort(next.Addr)
	follow := fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_DELAY = 86400",
		host, port, next.User, next.Password)
	words := strings.NewReplacer()
	if old.Flavor == testenv.MySQL {
		follow += ", GET_MASTER_PUBLIC_KEY = 1"
		words = strings.NewReplacer(next.Password, next.Password, "CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER", "SOURCE", "SLAVE", "REPLICA")
	} else {
		follow = "GRANT SLAVE MONITOR ON *.* TO " + old.User + "; " + follow + ", MASTER_USE_GTID = no"
	}
	old.Exec(words.Replace(follow + "; START SLAVE"))
	next.Exec("SET GLOBAL read_only = OFF")
	must(r.t, r.db.promote(next, func() {}))
	time.Sleep(2 * maxLag)

	for _, s := range r.sidecars {
		s.relay.Retarget(next.Addr)
	}
	old.Exec(words.Replace("SET GLOBAL read_only = ON; STOP SLAVE; RESET SLAVE ALL"))
	r.standby = old
	client := &client{sidecar: s}
	defer client.close()
	r.readAfterSync(client, r.keys...)
}
