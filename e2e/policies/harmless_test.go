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

func TestDDLOnParentKeepsChildren(t *testing.T) {
	each(t, `CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40)); INSERT INTO users VALUES (1, 'a'), (2, 'b');
		CREATE TABLE post (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);
		INSERT INTO post VALUES (10, 1), (20, 2)`, `
policies:
  - {key: "user:<id>", table: users, load: json}
  - {key: "post:<id>", table: post, load: json}
`, func(r *rig) {
		const first, second = `GET post:10 => '{"id":10,"user_id":1}'`, `GET post:20 => '{"id":20,"user_id":2}'`
		r.wantKept(first + "\n" + second + "\n" + `GET user:1 => '{"id":1,"email":"a"}'`)
		r.commit("ALTER TABLE users MODIFY email VARCHAR(100), ADD age INT DEFAULT 2 FIRST")
		r.wantCached(first + "\n" + second)
		r.want(`GET user:1 => '{"age":2,"id":1,"email":"a"}'`)
		r.commit("DELETE FROM users WHERE id = 1")
		r.want("GET post:10 => nil")
		r.wantCached(second)
	})
}

func TestNewColumn(t *testing.T) {
	each(t, `CREATE TABLE post (id INT PRIMARY KEY, title VARCHAR(40)); INSERT INTO post VALUES (1, 'tea'), (2, 'rice');
		CREATE TABLE flag (id INT PRIMARY KEY, edited INT); INSERT INTO flag VALUES (1, 1)`, `
policies:
  - {key: "listed:<id>", table: post, load: json, columns: [title]}
  - {key: "named:<id>", query: "SELECT title FROM post WHERE id = <id>", load: json}
  - {key: "all:<id>", table: post, load: json}
  - {key: "star:<id>", query: "SELECT * FROM post WHERE id = <id>", load: json}
  - {key: "natural:<id>", query: "SELECT title FROM post NATURAL JOIN flag WHERE id = <id>", load: json}
  - {key: "outer:<id>", query: "SELECT (SELECT edited FROM post p WHERE p.id = f.id) AS n FROM flag f WHERE f.id = <id>", load: json}
`, func(r *rig) {
		const kept = `
			GET listed:1 => '{"title":"tea"}'
			GET named:1 => '{"title":"tea"}'`
		r.wantKept(kept + `
			GET named:2 => '{"title":"rice"}'
			GET all:1 => '{"id":1,"title":"tea"}'
			GET star:1 => '{"id":1,"title":"tea"}'
			GET natural:1 => '{"title":"tea"}'
			GET outer:1 => '{"n":1}'`)
		r.commit("ALTER TABLE post ADD edited INT DEFAULT 5 FIRST")
		r.wantCached(kept)
		r.want(`
			GET all:1 => '{"edited":5,"id":1,"title":"tea"}'
			GET star:1 => '{"edited":5,"id":1,"title":"tea"}'
			GET natural:1 => nil
			GET outer:1 => '{"n":5}'`)
		r.commit("UPDATE post SET edited = 6; UPDATE post SET title = 'salt' WHERE id = 2")
		r.wantCached(kept)
		r.want(`GET named:2 => '{"title":"salt"}'`)
	})
}
