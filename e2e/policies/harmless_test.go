package policies

import (
	"strings"
	"testing"
)

// DDL and logged statements that cannot change a value keep the copies, and those that can still drop them.
func TestHarmlessStatements(t *testing.T) {
	const tea = `GET shop:1 => '{"id":1,"name":"tea"}'`
	each(t, `CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO shop VALUES (1, 'tea');
		CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)`, `
policies:
  - {key: "shop:<id>", table: shop, load: json}
`, func(r *rig) {
		expand := strings.NewReplacer("SHOP", r.db.Schema, "TOOL", r.db.Schema+"_tool", "READER", r.db.User).Replace
		asStatement := func(sql string) string {
			return "SET binlog_format = STATEMENT; " + sql + "; SET binlog_format = DEFAULT"
		}
		r.commit(expand(`CREATE DATABASE TOOL; CREATE TABLE TOOL.sums (crc BIGINT); GRANT TRIGGER ON TOOL.* TO READER`))
		r.t.Cleanup(func() { r.db.Exec(expand("DROP DATABASE TOOL; REVOKE TRIGGER ON TOOL.* FROM READER")) })
		checksum := asStatement("REPLACE INTO TOOL.sums SELECT BIT_XOR(CRC32(CONCAT_WS('#', id, name))) FROM shop")
		r.wantKept(tea)
		for _, harmless := range []string{
			"ALTER TABLE shop ADD INDEX by_name (name)",
			"DROP INDEX by_name ON shop",
			"CREATE OR REPLACE VIEW TOOL.report AS SELECT name FROM SHOP.shop",
			asStatement("INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1700000000000) ON DUPLICATE KEY UPDATE value = 1700000000000"),
			checksum,
		} {
			r.commit(expand(harmless))
			if n := r.loadsOf(func() { r.want(tea) }); n != 0 {
				r.t.Errorf("%s dropped the copy", harmless)
				r.wantKept(tea)
			}
		}

		r.commit(expand("CREATE TRIGGER TOOL.renames AFTER DELETE ON TOOL.sums FOR EACH ROW UPDATE SHOP.shop SET name = 'rice'"))
		r.wantKept(tea)
		r.commit(expand(asStatement("DELETE FROM TOOL.sums")))
		r.wantKept(`GET shop:1 => '{"id":1,"name":"rice"}'`)
		r.commit(expand(asStatement("UPDATE TOOL.report SET name = 'salt'")))
		r.wantKept(`GET shop:1 => '{"id":1,"name":"salt"}'`)
		r.commit("ALTER TABLE shop ADD INDEX (name), ADD stars INT")
		r.want(`GET shop:1 => '{"id":1,"name":"salt","stars":null}'`)
	})
}
