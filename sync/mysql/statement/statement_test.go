package statement

import (
	"testing"

	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
)

func TestClassify(t *testing.T) {
	for statement, want := range map[string]Effect{
		"BEGIN": OpensTransaction, "COMMIT": EndsTransaction, "ROLLBACK": EndsTransaction,
		"ROLLBACK TO `s`": ChangesNothing, "XA COMMIT X'61',X'',1": ControlsXA,
		"/* app */ -- why\n# not\n insert into t values (1)": ChangesAnyRow,
		"SELECT `shop`.`writes`()":                           ChangesAnyRow,
		"/*!40000 ALTER TABLE t DISABLE KEYS */":             ChangesNamedTables,
		"/*M!100100 TRUNCATE*/ t":                            ChangesNamedTables,
		"DROP /*!40005 TEMPORARY */ TABLE t":                 ChangesNamedTables,
		"create or replace unique index i on t (n)":          ChangesNamedTables,
		"CREATE TABLE selection (id INT)":                    ChangesNamedTables,
		"CREATE TABLE t AS SELECT writes()":                  ChangesAnything,
		"DROP SCHEMA shop":                                   ChangesNamedDatabase,
		"CREATE USER 'a'@'%'":                                ChangesNothing,
		"SET PASSWORD FOR a = 'b'":                           ChangesNothing,
		"CREATE DEFINER=`a table`@`%` TRIGGER x":             ChangesTrigger,
		"CREATE DEFINER=`a trigger`@`%` FUNCTION f()":        ChangesViewOrRoutine,
		"ALTER ALGORITHM=UNDEFINED VIEW v AS SELECT 1":       ChangesViewOrRoutine,
		"SET STATEMENT lock_wait_timeout=1 FOR TRUNCATE t":   ChangesAnything,
		"ANALYZE TABLE t":                                    ChangesNothing, "optimize tables t": ChangesNamedTables, "RELEASE SAVEPOINT s": ChangesNothing,
		"ANALYZE UPDATE t SET n = 1": ChangesAnything, "ANALYZE FORMAT=JSON DELETE FROM t": ChangesAnything,
		"ANALYZE (SELECT writes())": ChangesAnything, "BEGIN NOT ATOMIC DELETE FROM t; END": ChangesAnything,
		"DROP PROCEDURE p":                    ChangesViewOrRoutine,
		"CREATE TABLE t AS VALUES (writes())": ChangesAnything, "CREATE TABLE t TABLE v": ChangesAnything,
		"CREATE TABLE t (`values` INT) COMMENT 'a table' PARTITION BY RANGE (n) (PARTITION p VALUES LESS THAN (1))": ChangesNamedTables,
		"CREATE AGGREGATE FUNCTION f RETURNS REAL SONAME 'f.so'":                                                    ChangesAnything,
		"(SELECT 1)": ChangesAnything, "/* open": ChangesAnything, "": ChangesAnything,
	} {
		if got := Classify([]byte(statement)); got != want {
			t.Errorf("%q has effect %d, want %d", statement, got, want)
		}
	}
}

func TestMentions(t *testing.T) {
	for _, c := range []struct {
		statement, name string
		want            bool
	}{
		{"TRUNCATE `db`.`Shop`", "shop", true},
		{"TRUNCATE /*!50000shop*/", "Shop", true},
		{"DROP TABLE shops, _shop_old, shop", "shop", true},
		{"DROP TABLE shops, _shop_old, workshop", "shop", false},
		{"TRUNCATE caf\xe9", "café", true},
		{"TRUNCATE cafe", "café", false},
		{"TRUNCATE `a``b`", "a`b", true},
	} {
		if got := Mentions(FoldASCII([]byte(c.statement)), c.name); got != c.want {
			t.Errorf("%q mentions %q: %t", c.statement, c.name, got)
		}
	}
}

func FuzzCountedAs(f *testing.F) {
	for _, seed := range []string{"CREATE ALGORITHM=MERGE DEFINER=`a`@`b` SQL SECURITY INVOKER VIEW v AS SELECT 1", "DROP ALGORITHM", "ALTER USER a DEFAULT ROLE b"} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, statement []byte, mariaDB bool) {
		SetsDefaultRole(statement)
		if kind, _ := CountedAs(statement, mariaDB); kind >= unlogged.Kinds {
			t.Errorf("got kind %d", kind)
		}
	})
}
