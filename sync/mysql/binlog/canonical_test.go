package binlog

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// keyType is a column type with values. A value is its spelling, which is
// inserted as a string, or "SQL => spelling".
type keyType struct {
	definition string
	values     []string
}

var keyTypes = []keyType{
	{"TINYINT", []string{"-128", "0", "127"}},
	{"TINYINT UNSIGNED", []string{"255"}},
	{"SMALLINT", []string{"-32768", "300"}},
	{"MEDIUMINT", []string{"-8388608", "-1", "8388607"}},
	{"MEDIUMINT UNSIGNED", []string{"9000000"}},
	{"INT UNSIGNED", []string{"3000000000"}},
	{"INT(8) ZEROFILL", []string{"0", "42"}},
	{"BIGINT", []string{"-9223372036854775808", "9223372036854775806", "9223372036854775807"}},
	{"BIGINT UNSIGNED", []string{"10000000000000000000", "18446744073709551614", "18446744073709551615"}},
	{"YEAR", []string{"0 => 0", "1901", "2155"}},
	{"BIT(1)", []string{"0 => 0", "1 => 1"}},
	{"BIT(13)", []string{"4097 => 4097"}},
	{"BIT(64)", []string{"18446744073709551615 => 18446744073709551615", "49 => 49"}},
	{"DECIMAL(10,2)", []string{"0.00", "-0.05", "1.5 => 1.50", "-99999999.99"}},
	{"DECIMAL(9,9)", []string{"0.000000001"}},
	{"DECIMAL(20,0)", []string{"0", "10000000000000000001", "10000000000000000002"}},
	{"DECIMAL(6,2) ZEROFILL", []string{"0.50", "10.00"}},
	{"DECIMAL(65,30)", []string{"-12345678901234567890123456789012345.000000000100000000000000000007", "1.000000000000000000000000000001", "1.000000000000000000000000000002"}},
	{"FLOAT", []string{"0", "0.1", "1.2345678", "-16777216", "1e+30"}},
	{"FLOAT(7,2)", []string{"1.1"}},
	{"DOUBLE", []string{"0.1", "0.30000000000000004", "-1e-07", "1e+300", "123456789012"}},
	{"DATE", []string{"1000-01-01", "2024-02-29", "9999-12-31"}},
	{"DATETIME", []string{"2024-02-29 23:59:59"}},
	{"DATETIME(1)", []string{"2024-12-01 00:00:00.0", "2024-12-01 00:00:00.7"}},
	{"DATETIME(6)", []string{"9999-12-31 23:59:59.000001"}},
	{"TIMESTAMP NULL", []string{"'2024-06-01 05:30:00' => 2024-06-01 00:00:00"}},
	{"TIMESTAMP(3) NULL", []string{"'2038-01-19 08:00:00.05' => 2038-01-19 02:30:00.050"}},
	{"TIME", []string{"00:00:00", "-838:59:59", "100:00:01", "04:00:01"}},
	{"TIME(1)", []string{"-00:00:00.1", "-01:00:00.0", "12:00:00.9"}},
	{"TIME(4)", []string{"-00:00:01.0001", "00:00:01.9999"}},
	{"TIME(6)", []string{"-10:00:01.000001", "10:00:01.500000"}},
	{"CHAR(5)", []string{"", "'ab  ' => ab", " é😀"}},
	{"CHAR(255)", []string{"x", strings.Repeat("😀", 255)}},
	{"VARCHAR(10)", []string{"", "Alice ", `'a\0b' => a` + "\x00b"}},
	{"VARCHAR(300) COLLATE utf8mb4_bin", []string{"a", "A", strings.Repeat("é", 300)}},
	{"TINYTEXT", []string{"tiny"}},
	{"LONGTEXT CHARACTER SET latin1", []string{"café €"}},
	{"CHAR(4) CHARACTER SET utf8mb3", []string{"€"}},
	{"CHAR(4) CHARACTER SET ucs2", []string{"†Ā", "' a ' =>  a"}},
	{"CHAR(4) CHARACTER SET utf16", []string{"a😀"}},
	{"VARCHAR(4) CHARACTER SET utf16le", []string{"a😀 "}},
	{"CHAR(4) CHARACTER SET utf32", []string{"a😀"}},
	{"VARCHAR(9) CHARACTER SET ascii", []string{"a?\n"}},
	{"VARCHAR(9) CHARACTER SET cp1251", []string{"Привет"}},
	{"VARCHAR(9) CHARACTER SET gbk", []string{"商店1"}},
	{"VARCHAR(9) CHARACTER SET sjis", []string{"表ｿa"}},
	{"VARCHAR(9) CHARACTER SET ujis", []string{"日本é"}},
	{"BINARY(4)", []string{"X'61' => a\x00\x00\x00", "X'' => \x00\x00\x00\x00", "X'FF002020' => \xff\x00  "}},
	{"VARBINARY(300)", []string{"", "X'FE00' => \xfe\x00", "X'FE' => \xfe"}},
	{"MEDIUMBLOB", []string{"X'80' => \x80"}},
	{`ENUM('2','1','it''s, ok','b\\c','é') CHARACTER SET latin1`, []string{"1", "2", "'it''s, ok' => it's, ok", `'b\\c' => b\c`, "é"}},
	{"SET('a','b','c','d','e','f','g','h','i')", []string{"", "'i,a' => a,i", "b"}},
}

var ownKeyTypes = map[testenv.Flavor][]keyType{
	testenv.MySQL: {{"VARCHAR(9) CHARACTER SET gb18030", []string{"商ß€"}}},
	testenv.MariaDB: {
		{"UUID", []string{"123e4567-e89b-12d3-a456-426655440000", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "018f3c1e-7b2a-7c00-8000-000000000000"}},
		{"INET4", []string{"10.0.0.0", "0.0.0.0"}},
		{"INET6", []string{"::", "::1", "2001:db8::", "::ffff:1.2.3.4", "::1.2.3.4", "1::2:3:4:5:6:7", "1:0:2::3:0:4", "1:2:3:4:5:6:7:8"}},
	},
}

// Each value must be spelled alike by the binlog and by both query protocols,
// be accepted as a key, and find exactly its own row.
func TestOneSpellingPerValue(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		types := slices.Concat(keyTypes, ownKeyTypes[db.Flavor])
		var columns, watches []string
		for i, kt := range types {
			columns, watches = append(columns, fmt.Sprintf("c%d %s", i, kt.definition)), append(watches, fmt.Sprintf("t:c%d", i))
		}
		db.Exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ", last INT) CHARACTER SET utf8mb4")
		h := follow(t, db, db.URL(), append(watches, "t:last")...)
		table, pool := h.tables[(*h.watches.Load())[0]], h.pool.OpenDB()
		defer func() { _ = pool.Close() }()

		for row := 0; ; row++ {
			literals, want := make([]string, len(types)), []string{"t >7"}
			spellings := map[*schema.Column]string{}
			for i, kt := range types {
				literal, spelling := "NULL", "NULL"
				if row < len(kt.values) {
					var given bool
					if literal, spelling, given = strings.Cut(kt.values[row], " => "); !given {
						literal, spelling = "'"+literal+"'", literal
					}
					spellings[table.Columns[i]] = spelling
				}
				literals[i], want = literal, append(want, "t >"+spelling)
			}
			if len(spellings) == 0 {
				return
			}
			h.runWith("time_zone", "'+05:30'", "INSERT INTO t VALUES ("+strings.Join(literals, ", ")+", 7)", want...)
			for c, spelling := range spellings {
				checkQueries(t, pool, c, spelling)
			}
		}
	})
}

func checkQueries(t *testing.T, pool *sql.DB, c *schema.Column, spelling string) {
	t.Helper()
	if !c.Accepts([]byte(spelling)) {
		t.Errorf("%s does not accept %q", c.Type, spelling)
	}
	spell := func(where string, args ...any) (spelled []string) {
		rows, err := schema.QueryText(context.Background(), pool, "SELECT "+c.Select(c.Name)+" FROM t WHERE "+c.Name+where, args...)
		if err != nil {
			t.Errorf("%s %q: %v", c.Type, spelling, err)
		}
		for _, row := range rows {
			spelled = append(spelled, string(c.AppendResult(nil, []byte(row[0]))))
		}
		return spelled
	}
	if got := spell(" = "+c.Placeholder(), c.Bind([]byte(spelling))); !slices.Equal(got, []string{spelling}) {
		t.Errorf("%s: looking up %q found %q", c.Type, spelling, got)
	}
	if got := spell(" IS NOT NULL"); !slices.Contains(got, spelling) {
		t.Errorf("%s: the text protocol gave %q, without %q", c.Type, got, spelling)
	}
}
