package readthrough

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestFillFromAnOldTransaction(t *testing.T) {
	const window = 50 * time.Millisecond
	eachDeployment(t, testenv.MySQL, testenv.MariaDB, cartTable, func(d *deployment) {
		user := "watcher_" + d.db.Schema
		d.db.Exec("SET sql_log_bin = 0; CREATE USER " + user + " IDENTIFIED BY '" + d.db.Password + "';" +
			"GRANT PROCESS, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + user + "; GRANT SELECT ON " + d.db.Schema + ".* TO " + user + "; SET sql_log_bin = 1")
		d.url = strings.Replace(d.url, d.db.User, user, 1)
		r, _ := d.start("fill_window: " + window.String() + "\n" + stockPolicy)
		lasts := func(key string) bool {
			r.do("DEL " + key)
			r.want("SET "+key+" x", "OK")
			return strings.Contains(r.do("CACHE.EXPLAIN "+key), "state cached")
		}
		r.await("the first fill window to pass", func() bool { return lasts("stock:1") })
		r.wantLife("stock:1", 59*time.Minute, time.Hour)

		old, err := d.db.DB.BeginTx(d.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		r.check(err)
		var name string
		r.check(old.QueryRow("SELECT name FROM cart WHERE id = 1").Scan(&name))
		r.commit("UPDATE cart SET name = 'new' WHERE id = 1")
		time.Sleep(30 * window)
		r.check(old.QueryRow("SELECT name FROM cart WHERE id = 1").Scan(&name))
		r.equal("what the transaction reads", name, "one")
		r.equal("its fill lasts", lasts("stock:1"), false)
		r.equal("a fill of another row lasts", lasts("stock:2"), true)

		r.check(old.Commit())
		r.await("the fill window to pass", func() bool { return lasts("stock:1") })
	})
}
