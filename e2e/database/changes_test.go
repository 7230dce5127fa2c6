package database

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// These engines let a reader past a row that is logged, until its writer gives up its lock.
func TestInsertThatIsLoggedBeforeItIsVisible(t *testing.T) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec(shopTable)
	sidecars := startBothModes(t, db.URL(), "", patientNames)
	for _, engine := range []string{"Aria", "MyISAM"} {
		db.Exec("DELETE FROM shop WHERE id = 3; ALTER TABLE shop ENGINE = " + engine)
		for _, s := range sidecars {
			s.Play("CACHE.SYNC 25000 => OK")
			s.Await("GET shop:1", "tea")
		}
		writer, err := db.DB.Conn(t.Context())
		must(t, err)
		_, err = writer.ExecContext(t.Context(), "LOCK TABLES shop WRITE CONCURRENT; INSERT INTO shop VALUES (3, 'salt')")
		must(t, err)
		for _, s := range sidecars {
			s.Do("CACHE.SYNC 5000")
			s.Do("GET shop:3")
		}
		_, err = writer.ExecContext(t.Context(), "UNLOCK TABLES")
		must(t, err)
		must(t, writer.Close())
		for _, s := range sidecars {
			s.Play("CACHE.SYNC 25000 => OK\nGET shop:3 => \"salt\"")
		}
	}
}

func TestTableAlteredToAnUnsafeEngine(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(shopTable + "CREATE TABLE stock (id INT PRIMARY KEY, n INT) ENGINE = MEMORY; INSERT INTO stock VALUES (1, 5)")
		sidecars := startBothModes(t, db.URL(), "", patientNames+`  - {key: "stock:<id>", table: stock, load: value, columns: [n]}`)
		for _, s := range sidecars {
			s.awaitCached("shop:1", "tea")
		}
		db.Exec("ALTER TABLE shop ENGINE = MyISAM")
		for _, s := range sidecars {
			s.Play("CACHE.SYNC 25000 => OK")
			s.Await("CACHE.EXPLAIN shop:1", "uses engine MyISAM")
			s.awaitCached("stock:1", "5")
			if s.Do("GET shop:1"); strings.Contains(s.Do("CACHE.EXPLAIN shop:1"), `"cached"`) {
				t.Error("a row of a MyISAM table was cached")
			}
		}
		contains(t, sidecars[0].check(), "PROBLEM", "uses engine MyISAM", "ENGINE = InnoDB")
		db.Exec("ALTER TABLE shop ENGINE = InnoDB")
		for _, s := range sidecars {
			s.awaitCached("shop:1", "tea")
		}
	})
}

func TestStatementsThatOnlyLookHarmless(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(shopTable)
		steps := [][2]string{{"/*M! FLUSH */ UPDATE shop SET name = 'mate'", "mate"}}
		if db.Flavor == testenv.MariaDB {
			db.Exec("CREATE FUNCTION brew() RETURNS INT DETERMINISTIC BEGIN UPDATE shop SET name = 'cocoa'; RETURN 1; END")
			steps = [][2]string{
				{"ANALYZE UPDATE shop SET name = 'mate'", "mate"},
				{"ANALYZE FORMAT=JSON UPDATE shop SET name = 'chai'", "chai"},
				{"CREATE TABLE brewed AS VALUES (brew())", "cocoa"},
			}
		}
		sidecars := startBothModes(t, db.URL(), "", patientNames)
		name := "tea"
		for _, step := range steps {
			for _, s := range sidecars {
				s.awaitCached("shop:1", name)
			}
			db.Exec("SET binlog_format = STATEMENT; " + step[0] + "; SET binlog_format = ROW")
			name = step[1]
			for _, s := range sidecars {
				s.Play("CACHE.SYNC 25000 => OK\nGET shop:1 => \"" + name + `"`)
			}
		}
	})
}
