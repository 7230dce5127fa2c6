package database

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const asideKeys = `  - {key: "aside:<id>", table: shop}` + "\n"

func TestDemotionAndPromotion(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		t.Parallel()
		db.Exec(shopTable)
		if db.Flavor == testenv.MariaDB {
			db.Exec("GRANT SLAVE MONITOR ON *.* TO " + db.User)
		}
		sidecars := startBothModes(t, db.URL(), "", briskNames+asideKeys)
		for _, s := range sidecars {
			s.awaitCached("shop:1", "tea")
		}

		unreachableSource(t, db, "")
		replication(db, "START SLAVE")
		sidecars = append(sidecars, start(t, db.URL(), "", briskNames+asideKeys))
		for _, s := range sidecars {
			s.awaitRefusal("is a replica of 127.0.0.1")
			s.Await("GET aside:1", "is a replica of 127.0.0.1")
		}
		contains(t, sidecars[0].check(), "PROBLEM  the server is a replica", "is_primary")
		replication(db, "STOP SLAVE")
		contains(t, sidecars[0].check(), "PROBLEM  the server is a replica")

		// As a replica applies a change, when it does not log those.
		db.Exec("SET sql_log_bin = 0; UPDATE shop SET name = 'mate' WHERE id = 1; SET sql_log_bin = 1")
		replication(db, "SET GLOBAL read_only = ON; RESET SLAVE ALL")
		for _, s := range sidecars {
			s.awaitRefusal("is read-only")
		}
		contains(t, sidecars[0].check(), "PROBLEM  the server is read-only", "SET GLOBAL read_only = OFF")

		db.Exec("SET GLOBAL read_only = OFF")
		for _, s := range sidecars {
			s.awaitCached("shop:1", "mate")
			s.Await("GET aside:1", "nil")
		}
		sidecars[0].checkPasses()

		for _, s := range sidecars {
			s.tiercel.Close()
		}
		t.Run("declared primary", func(t *testing.T) { declaredPrimary(t, db) })
	}, "--log-slave-updates")
}

func declaredPrimary(t *testing.T, db *testenv.Database) {
	unreachableSource(t, db, "")
	replication(db, "START SLAVE")
	sidecars := startBothModes(t, db.URL(), "is_primary: true", briskNames)
	db.Exec("UPDATE shop SET name = 'chai' WHERE id = 1")
	for _, s := range sidecars {
		s.awaitCached("shop:1", "chai")
	}
	sidecars[0].checkPasses()

	// This is how one of a pair is demoted.
	db.Exec("SET GLOBAL read_only = ON")
	for _, s := range sidecars {
		s.awaitRefusal("is a replica of")
	}
	replication(db, "STOP SLAVE; RESET SLAVE ALL")
	for _, s := range sidecars {
		s.awaitCached("shop:1", "chai")
	}
}

func TestRoleThatCannotBeChecked(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB)
	db.Exec(shopTable)
	sidecars := startBothModes(t, db.URL(), "", briskNames)
	for _, s := range sidecars {
		s.awaitCached("shop:1", "tea")
	}
	unreachableSource(t, db, "'named'")
	for _, s := range sidecars {
		s.awaitRefusal("GRANT SLAVE MONITOR")
	}
	contains(t, sidecars[0].check(), "PROBLEM", "GRANT SLAVE MONITOR ON *.* TO `"+db.User+"`@`%`;")

	db.Exec("GRANT SLAVE MONITOR ON *.* TO " + db.User)
	for _, s := range sidecars {
		s.awaitRefusal("is a replica of")
	}
	db.Exec("RESET SLAVE 'named' ALL")
	for _, s := range sidecars {
		s.awaitCached("shop:1", "tea")
	}
}

// MariaDB 12 gives @@read_only as a word, which compares as 0. The relay has an older one do so.
func TestReadOnlyGivenAsAWord(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB, "--log-slave-updates")
	db.Exec(shopTable + "GRANT SLAVE MONITOR ON *.* TO " + db.User + "; SET GLOBAL read_only = ON")
	unreachableSource(t, db, "")
	db.Exec("START SLAVE")
	relay := testenv.StartRelay(t, db.Addr)
	relay.ReplaceInRequests("@@read_only", "'ON'       ")
	url := db.URLVia(relay.Addr) + "?tls=false"

	// A declared primary may have a channel, so only read_only gives it away.
	for _, settings := range []string{"", "is_primary: true"} {
		s := start(t, url, settings, briskNames)
		s.Await("CACHE.SYNC 200", "replica")
		s.Await("INFO cache", "binlog_fresh:0")
	}
}

// MariaDB does not log what it applies as a replica, so its log shows nothing of such a spell.
func TestSpellAsAReplicaWhileOutOfReach(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB)
	db.Exec(shopTable + "GRANT SLAVE MONITOR ON *.* TO " + db.User)
	relay := testenv.StartRelay(t, db.Addr)
	s := start(t, db.URLVia(relay.Addr), "", briskNames)
	s.awaitCached("shop:1", "tea")
	relay.Refuse()
	unreachableSource(t, db, "")
	db.Exec("SET sql_log_bin = 0; UPDATE shop SET name = 'mate'; SET sql_log_bin = 1; RESET SLAVE ALL")
	relay.Resume()
	s.awaitCached("shop:1", "mate")
}

func TestNextLeaderKeepsNoCopyFromBeforeADemotion(t *testing.T) {
	t.Parallel()
	db, upstream := testenv.StartDatabase(t, testenv.MariaDB), testenv.StartRedis(t, testenv.Valkey)
	db.Exec(shopTable)
	first := start(t, db.URL(), "", briskNames, "--upstream", upstream.URL())
	first.awaitCached("shop:1", "tea")
	db.Exec("SET GLOBAL read_only = ON")
	board := strings.Trim(upstream.Do("KEYS", "tiercel:fleet:*"), "[]")
	first.await("the leader to post the cause", func() (string, bool) {
		bulletin := upstream.Do("HGET", board, "bulletin")
		return bulletin, strings.Contains(bulletin, "is read-only")
	})
	first.tiercel.Close()
	db.Exec("SET sql_log_bin = 0; UPDATE shop SET name = 'mate'; SET sql_log_bin = 1; SET GLOBAL read_only = OFF")
	start(t, db.URL(), "", briskNames, "--upstream", upstream.URL()).awaitCached("shop:1", "mate")
}

// Without an upstream there is no leader to say what the server is.
func TestSidecarAloneRefusesAReplica(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB)
	db.Exec(shopTable + "GRANT SLAVE MONITOR ON *.* TO " + db.User)
	upstream := testenv.StartRedis(t, testenv.Valkey)
	s := start(t, db.URL(), "", briskNames, "--upstream", upstream.URL())
	s.awaitCached("shop:1", "tea")
	upstream.Kill()
	s.Await("GET shop:2", "rice")
	unreachableSource(t, db, "")
	s.Await("GET shop:2", "is a replica of")
	db.Exec("RESET SLAVE ALL")
	s.Await("GET shop:2", "rice")
}

func TestGroupReplication(t *testing.T) {
	t.Parallel()
	const group = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
	db := testenv.StartDatabase(t, testenv.MySQL, "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--report-host=127.0.0.1")
	db.Exec(shopTable)
	if _, err := db.DB.Exec("INSTALL PLUGIN group_replication SONAME 'group_replication.so'"); err != nil && strings.Contains(err.Error(), "Can't open shared library") {
		t.Skip("this MySQL has no Group Replication")
	}
	db.Exec(fmt.Sprintf(`SET GLOBAL group_replication_group_name = '%s', GLOBAL group_replication_local_address = '%s', GLOBAL group_replication_bootstrap_group = ON;
		START GROUP_REPLICATION`, group, testenv.FreeAddr(t)))
	s := start(t, db.URL(), "", briskNames)
	s.awaitRefusal("GRANT SELECT ON performance_schema")
	report := s.check()
	for _, table := range []string{"replication_group_members", "replication_group_member_stats"} {
		grant := "GRANT SELECT ON performance_schema." + table + " TO `" + db.User + "`@`%`;"
		contains(t, report, grant)
		db.Exec(grant)
	}
	s.awaitCached("shop:1", "tea")
	db.Exec("UPDATE shop SET name = 'mate' WHERE id = 1")
	s.awaitCached("shop:1", "mate")

	db.Exec("SELECT group_replication_switch_to_multi_primary_mode()")
	s.awaitRefusal("multi-primary")
	start(t, db.URL(), "is_primary: true", briskNames).awaitCached("shop:1", "mate")
	db.Exec("SELECT group_replication_switch_to_single_primary_mode()")
	s.awaitCached("shop:1", "mate")

	// The group does this to each member but its primary.
	db.Exec("SET GLOBAL super_read_only = ON")
	s.awaitRefusal("not the primary of its Group Replication group")

	// So is a former primary after a restart, until it has joined again.
	db.Exec("STOP GROUP_REPLICATION; SET GLOBAL read_only = OFF")
	s.awaitRefusal("not online in its Group Replication group")
}
