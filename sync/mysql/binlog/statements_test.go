package binlog

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestHarmlessDDL(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow + `; CREATE UNIQUE INDEX old ON t (n, id); CREATE VIEW v AS SELECT id FROM t; CREATE TABLE via (id INT);
			CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)`)
		h := prepare(t, db, db.URL(), options{}, "t:id", "child:id", "v", "via", "later")
		(*h.watches.Load())[3].Indirect = true
		t.Cleanup(h.start())
		h.expect("everything", "t defined", "child defined", "v defined", "via defined", "later problem…")
		h.run("CREATE TABLE IF NOT EXISTS later (id INT)", "later defined")
		for _, harmless := range []string{
			"ALTER TABLE t ADD INDEX i (n)", "DROP INDEX i ON t", "ALTER TABLE t COMMENT 'a', ENGINE = InnoDB", "OPTIMIZE TABLE t",
			"CREATE DATABASE IF NOT EXISTS " + db.Schema,
			"CREATE TABLE copy LIKE t", "ALTER TABLE copy ADD t INT", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1",
		} {
			h.run(harmless+"; UPDATE t SET n = n + 1", "t 1>1")
		}
		if db.Flavor == testenv.MySQL { // MariaDB does not log it
			h.run("CREATE TABLE IF NOT EXISTS t (other TEXT)")
		}
		h.run("DROP INDEX old ON t", "t defined", "child defined")
		h.run("ALTER TABLE t ADD UNIQUE new (n)")
		h.run("ALTER TABLE t DROP INDEX new", "t defined", "child defined")

		h.run("CREATE VIEW w AS SELECT t.id FROM t, v", "via defined")
		h.run("ALTER VIEW v AS SELECT n FROM t", "v defined", "via defined")
		h.run("RENAME TABLE w TO x", "via defined")
		h.run("CREATE FUNCTION f() RETURNS INT READS SQL DATA RETURN (SELECT n FROM t)", "via defined")
	})
}

// Logged DDL moves a table's statistics, and must not hide that unlogged DDL did too.
func TestUnloggedDDLBesideHarmlessDDL(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		h := follow(t, db, db.URL(), "t:id")
		r := h.currentSession().reader
		settle := func() {
			h.eventually("the table's statistics are current and a second old", func() bool {
				h.sync()
				r.mu.Lock()
				defer r.mu.Unlock()
				r.statsAt = -patience
				state := r.tables[source.TableName{Database: db.Schema, Table: "t"}]
				return !state.Stats.JustCreated && state.RebuiltAt == 0
			})
		}
		settle()
		db.Exec("ALTER TABLE t FORCE")
		settle()
		h.expect()

		func() {
			r.mu.Lock() // so that no check comes between them
			defer r.mu.Unlock()
			db.Exec("SET sql_log_bin = 0; DROP TABLE t; " + oneRow + "; SET sql_log_bin = 1; ALTER TABLE t FORCE")
		}()
		h.sync()
		if got := h.take(); len(got) == 0 || got[0] != "t defined" {
			t.Errorf("the sink got %q", got)
		}
	})
}

func TestDMLAsStatements(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		expand := strings.NewReplacer("SHOP", db.Schema, "READER", db.User).Replace
		db.Exec(expand(oneRow + `; CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE plain (n INT);
			CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
			CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
			CREATE DATABASE tool; CREATE TABLE tool.sums (n BIGINT); CREATE TABLE tool.hooked (n INT); CREATE DATABASE remote; CREATE TABLE remote.top (id INT PRIMARY KEY);
			CREATE TRIGGER tool.hook AFTER INSERT ON tool.hooked FOR EACH ROW UPDATE SHOP.t SET n = n + 1;
			CREATE FUNCTION tool.bump() RETURNS INT DETERMINISTIC BEGIN UPDATE SHOP.t SET n = n + 1; RETURN 1; END;
			CREATE VIEW tool.writable AS SELECT n FROM SHOP.t; CREATE VIEW tool.calling AS SELECT tool.bump() AS n;
			CREATE TABLE far (id INT, FOREIGN KEY (id) REFERENCES remote.top (id) ON DELETE CASCADE);
			GRANT SELECT ON tool.* TO READER; GRANT SELECT ON remote.* TO READER`))
		h := follow(t, db, db.URL(), "t:id", "child:id", "far:id")
		run := func(statements string, want ...string) {
			t.Helper()
			h.runWith("binlog_format", "STATEMENT", expand(statements), want...)
		}
		const checksum = "REPLACE INTO tool.sums SELECT BIT_XOR(CRC32(CONCAT_WS('#', id, n))) FROM t"
		indirect := func() {
			t.Helper()
			for _, statement := range []string{
				"INSERT INTO tool.hooked VALUES (1)", "LOCK TABLES tool.hooked WRITE; INSERT INTO tool.hooked VALUES (1); UNLOCK TABLES",
				"UPDATE tool.writable SET n = n + 1", "INSERT INTO tool.sums SELECT n FROM tool.calling",
				"USE tool; INSERT INTO sums VALUES (bump()); USE SHOP", "USE tool; DO bump(); USE SHOP",
				"INSERT INTO mysql.rds_heartbeat2 VALUES (2, tool.bump()) ON DUPLICATE KEY UPDATE value = 1",
			} {
				run(statement, "everything")
			}
		}
		run("INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1700000000000) ON DUPLICATE KEY UPDATE value = 1700000000000")
		if db.Flavor == testenv.MySQL {
			run("INSERT INTO tool.sums VALUES (1)")
		} else {
			run("INSERT INTO tool.sums VALUES (1)", "everything")
		}
		run(checksum, "everything")
		run("DELETE FROM remote.top", "everything")
		indirect()

		h.run(expand("GRANT TRIGGER ON *.* TO READER"))
		run(checksum)
		run("INSERT INTO plain VALUES (1); DELETE FROM tool.sums")
		run("UPDATE t SET n = 0", "t whole")
		run("DELETE FROM parent", "child whole")
		run("DELETE FROM remote.top", "far whole")
		indirect()
		h.run("SET sql_log_bin = 0; CREATE TRIGGER quiet AFTER UPDATE ON plain FOR EACH ROW UPDATE t SET n = 5; SET sql_log_bin = 1")
		run("UPDATE plain SET n = 2", "everything")

		// The follower asks only when the trigger has gone.
		func() {
			r := h.currentSession().reader
			h.run("DROP TRIGGER quiet; CREATE TRIGGER brief AFTER UPDATE ON plain FOR EACH ROW UPDATE t SET n = 6")
			r.mu.Lock()
			defer r.mu.Unlock()
			db.Exec("SET binlog_format = STATEMENT; UPDATE plain SET n = 3; SET binlog_format = DEFAULT; DROP TRIGGER brief")
		}()
		h.expect("everything")
	})
}

func TestDDLOnParent(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE parent (id INT PRIMARY KEY, n INT, m INT); INSERT INTO parent VALUES (1, 7, 7), (2, 7, 7), (3, 7, 7);
			CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE); INSERT INTO child VALUES (1), (2), (3)`)
		h := follow(t, db, db.URL(), "child:id")
		h.run("ALTER TABLE parent MODIFY n BIGINT")
		h.run("ALTER TABLE parent MODIFY m INT FIRST; DELETE FROM parent WHERE id = 1", "child 1>>")

		// The first statement finds the definition that the second leaves, and the delete between them is read by that.
		func() {
			r := h.currentSession().reader
			r.mu.Lock()
			defer r.mu.Unlock()
			db.Exec("ALTER TABLE parent MODIFY m INT FIRST; DELETE FROM parent WHERE id = 2; ALTER TABLE parent MODIFY m INT AFTER id")
		}()
		h.expect("child 7>>", "child defined")

		h.run("SET foreign_key_checks = 0; TRUNCATE parent; SET foreign_key_checks = 1")
		h.run("ALTER TABLE parent RENAME COLUMN id TO code", "child defined")
		h.run("RENAME TABLE parent TO elder", "child defined")
		h.run("SET foreign_key_checks = 0; DROP TABLE elder; SET foreign_key_checks = 1", "child defined")
		h.run("CREATE TABLE elder (code INT PRIMARY KEY)", "child defined")
		h.run("INSERT INTO elder SELECT id FROM child; DELETE FROM elder", "child 3>>") // none of that has touched the child's row
	})
}

// A new column must not hide unlogged DDL that leaves the same definition.
func TestUnloggedDDLBesideNewColumn(t *testing.T) {
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		h := prepare(t, db, db.URL(), options{}, "t:id/n")
		(*h.watches.Load())[0].Queries = "SELECT n FROM t"
		t.Cleanup(h.start())
		h.started().run("ALTER TABLE t ADD a INT FIRST; UPDATE t SET a = 5; UPDATE t SET n = 1", "t 1>1")
		func() {
			r := h.currentSession().reader
			r.mu.Lock() // so that no check comes between them
			defer r.mu.Unlock()
			db.Exec("SET sql_log_bin = 0; CREATE TABLE u LIKE t; DROP TABLE t; RENAME TABLE u TO t; SET sql_log_bin = 1; ALTER TABLE t ADD b INT")
		}()
		h.sync()
		if got := h.take(); len(got) == 0 || got[0] != "t defined" {
			t.Errorf("the sink got %q", got)
		}
	})
}
