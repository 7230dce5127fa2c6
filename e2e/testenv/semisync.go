package testenv

import (
	"fmt"
	"time"
)

var semiSyncPrefixes = map[Flavor]string{MySQL: "rpl_semi_sync_source", MariaDB: "rpl_semi_sync_master"}

// HoldNextCommit opens the gap between a commit's binlog events and its
// visibility: the next commit is sent to binlog readers at once, and becomes
// visible, and returns, only after hold. Call it again for each commit to hold.
// The database must be the test's own.
//
// It enables semi-synchronous replication with no replica to acknowledge. The
// server gives up on that after one timeout.
func (db *Database) HoldNextCommit(hold time.Duration) {
	db.t.Helper()
	db.Server()
	prefix := semiSyncPrefixes[db.Flavor]
	if db.Flavor == MySQL {
		var installed bool
		must(db.t, db.DB.QueryRow("SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name = ?", prefix).Scan(&installed))
		if !installed {
			db.Exec("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
		}
	}
	db.Exec(fmt.Sprintf(`SET GLOBAL %[1]s_enabled = OFF;
		SET GLOBAL %[1]s_wait_point = AFTER_SYNC;
		SET GLOBAL %[1]s_timeout = %[2]d;
		SET GLOBAL %[1]s_enabled = ON`, prefix, hold.Milliseconds()))
}

// ReleaseCommit ends the hold early. Any goroutine may call it; after a failure the hold runs its course.
func (db *Database) ReleaseCommit() {
	_, _ = db.DB.Exec("SET GLOBAL " + semiSyncPrefixes[db.Flavor] + "_enabled = OFF")
}
