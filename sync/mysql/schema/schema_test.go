package schema

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func FuzzNames(f *testing.F) {
	f.Add("shop", "t")
	f.Add("a`.`b", "FOREIGN KEY (a) REFERENCES b (c) ON DELETE CASCADE, 'x\\")
	f.Fuzz(func(t *testing.T, database, table string) {
		parseForeignKeys(table, database)
		name := source.TableName{Database: database, Table: table}
		if got, err := ParseName(QuoteTable(name), "other"); (err != nil) != (database == "" || table == "") || err == nil && got != name {
			t.Errorf("%s read back as %v, %v", QuoteTable(name), got, err)
		}
	})
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]source.TableName{"t": {Database: "shop", Table: "t"}, "a.`b.c`": {Database: "a", Table: "b.c"}, "": {}, "a.b.c": {}, "a b": {}, "`a": {}, "t; DROP": {}} {
		if got, err := ParseName(text, "shop"); got != want || (err == nil) != (want != source.TableName{}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func open(t testing.TB, db *testenv.Database) func(table string) (*Table, error) {
	server, err := dsn.Parse(db.URL())
	if err != nil {
		t.Fatal(err)
	}
	pool := Open(server)
	t.Cleanup(func() { _ = pool.Close() })
	return func(table string) (*Table, error) {
		return ReadTable(context.Background(), pool, source.TableName{Database: db.Schema, Table: table}, time.Minute)
	}
}

func TestReadTable(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE `p``q` (a INT, b INT, PRIMARY KEY (a, b));" +
			"CREATE TABLE t (id INT PRIMARY KEY, x INT, y INT NOT NULL, hidden INT INVISIBLE, UNIQUE a (y, x), FOREIGN KEY (x, y) REFERENCES `p``q` (a, b) ON UPDATE CASCADE ON DELETE NO ACTION);" +
			"CREATE VIEW v AS SELECT id FROM t")
		read := open(t, db)
		table, err := read("t")
		if err != nil {
			t.Fatal(err)
		}
		wantKeys := []ForeignKey{{[]string{"x", "y"}, source.TableName{Database: db.Schema, Table: "p`q"}, []string{"a", "b"}, Restrict, Cascade}}
		if !reflect.DeepEqual(table.ForeignKeys, wantKeys) || !reflect.DeepEqual(table.Unique, [][]string{{"id"}, {"y", "x"}}) ||
			!table.Columns[1].Nullable || table.Columns[2].Nullable || !table.Columns[3].Invisible {
			t.Errorf("read %+v", table)
		}
		if view, err := read("v"); err != nil || !view.View || len(view.Columns) != 1 {
			t.Errorf("read the view as %+v, %v", view, err)
		}
		_, err = read("absent")
		if problem, ok := errors.AsType[*source.MisfitError](err); !ok || !problem.Absent {
			t.Errorf("a missing table gave %v", err)
		}
	})
}

// refusals holds text that MySQL would compare with each type, and might find equal to some value.
var refusals = []struct {
	definition string
	exact      bool
	texts      []string
}{
	{"TINYINT", true, []string{"", "-", "007", "+7", "-0", "7 ", "7.0", "7e0", "128", "-129", "geo:1"}},
	{"BIGINT UNSIGNED", true, []string{"-1", "18446744073709551616", "99999999999999999999"}},
	{"YEAR", true, []string{"24", "0000", "2156"}},
	{"BIT(3)", true, []string{"8"}},
	{"DECIMAL(4,2)", true, []string{"1.5", "1.500", "01.50", ".50", "-0.00", "100.00", "1", "-", "1.5x"}},
	{"FLOAT", true, []string{"0.10", "1e0", "-0", "NaN", "+Inf", "0x1p-2", "0.10000000001", "1e+39"}},
	{"DATE", true, []string{"2023-02-29", "2024-2-9", "20240229", "0000-00-00", "2024-02-29 00:00:00"}},
	{"DATETIME(2)", true, []string{"2024-02-29 00:00:00", "2024-02-29 00:00:00.000", "2024-02-29T00:00:00.00", "2024-02-29 24:00:00.00"}},
	{"TIME", true, []string{"1:00:00", "001:00:00", "-00:00:00", "839:00:00", "00:60:00", "00:00:00.0"}},
	{"CHAR(2) COLLATE utf8mb4_bin", true, []string{"a ", "abc", "\xff"}},
	{"VARCHAR(2) COLLATE utf8mb4_bin", false, []string{"abc"}},
	{"VARCHAR(2) CHARACTER SET latin1", false, []string{"Ж", "😀"}},
	{"VARCHAR(2) CHARACTER SET utf8mb3", false, []string{"😀"}},
	{"BINARY(2)", true, []string{"a", "abc"}},
	{"ENUM('a','b')", true, []string{"A", "1", "a ", ""}},
	{"SET('a','b')", true, []string{"b,a", "a,a", "a,", "3"}},
	{"POINT", true, []string{""}},
}

func refusingColumns(t testing.TB, db *testenv.Database) []*Column {
	var definitions []string
	for i, r := range refusals {
		definitions = append(definitions, fmt.Sprint("c", i, " ", r.definition))
	}
	db.Exec("CREATE TABLE t (" + strings.Join(definitions, ", ") + ")")
	table, err := open(t, db)("t")
	if err != nil {
		t.Fatal(err)
	}
	return table.Columns
}

// On MariaDB a waiting SHOW CREATE TABLE makes about every other ENABLE KEYS fail.
func TestReadTableLeavesARestoreAlone(t *testing.T) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	restore, err := db.DB.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = restore.Close() }()
	exec := func(statements string) {
		if _, err := restore.ExecContext(t.Context(), statements); err != nil {
			t.Error(err)
		}
	}
	exec("CREATE TABLE t (id INT PRIMARY KEY); LOCK TABLES t WRITE; ALTER TABLE t DISABLE KEYS; INSERT INTO t VALUES (1)")
	read, done := open(t, db), make(chan error, 1)
	go func() {
		_, err := read("t")
		done <- err
	}()
	var waiting [][]string
	for len(waiting) == 0 && len(done) == 0 && err == nil {
		time.Sleep(5 * time.Millisecond)
		waiting, err = QueryText(t.Context(), db.DB, `SELECT INFO FROM information_schema.PROCESSLIST
			WHERE DB = DATABASE() AND STATE LIKE 'Waiting for table%' AND TIME_MS > 20 AND INFO NOT LIKE '%lock_wait_timeout = 0%'`)
	}
	if err != nil || len(waiting) == 0 || !strings.Contains(waiting[0][0], " FOR */ SELECT ") {
		t.Errorf("the statement that waits is %q: %v", waiting, err)
	}
	exec("ALTER TABLE t ENABLE KEYS")
	exec("UNLOCK TABLES")
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestOtherSpellingsAreRefused(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		for i, c := range refusingColumns(t, db) {
			if c.Exact() != refusals[i].exact {
				t.Errorf("%s: Exact is %t", c.Type, c.Exact())
			}
			for _, text := range refusals[i].texts {
				if c.Accepts([]byte(text)) {
					t.Errorf("%s accepts %q", c.Type, text)
				}
			}
			if text := []byte("12"); (c.Kind == Integer || c.Kind == Text) && testing.AllocsPerRun(10, func() { c.Accepts(text) }) > 0 {
				t.Errorf("%s: Accepts allocates", c.Type)
			}
		}
	})
}

func FuzzSpelling(f *testing.F) {
	columns := refusingColumns(f, testenv.SharedDatabase(f, testenv.MariaDB))
	for _, seed := range []string{"-7", "1.50", "2024-02-29 00:00:00.00", "-100:00:00", "a,b", "\x80\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, c := range columns {
			c.AppendLogged(nil, input)
			for _, b := range input {
				if !c.MayContain(b) && c.WouldAcceptIfWider(input) {
					t.Errorf("%s accepts %q but is said to have no %q", c.Type, input, b)
				}
			}
			if !c.Accepts(input) || c.Kind == Bit { // a BIT is bound as a number and returned as bytes
				continue
			}
			echo := fmt.Append(nil, c.Bind(input))
			if c.Kind == Binary {
				echo = c.Bind(input).([]byte)
			}
			if got := c.AppendResult(nil, echo); string(got) != string(input) {
				t.Errorf("%s accepts %q but spells it %q", c.Type, input, got)
			}
		}
	})
}

func TestUUIDHoldsNoSeparatorOfKeys(t *testing.T) {
	if uuid := (Column{Kind: UUID}); uuid.MayContain(':') || uuid.MayContain('.') || !uuid.MayContain('-') {
		t.Error("user:*:added would be taken to reach user:<uuid>")
	}
}
