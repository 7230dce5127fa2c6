package readthrough

import "testing"

func TestSecretsAreServedOnlyByName(t *testing.T) {
	eachInBothModes(t, `
		CREATE TABLE user (password_hash CHAR(4), id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE sessions (id VARCHAR(9) PRIMARY KEY, user_id INT, payload TEXT);
		INSERT INTO user VALUES ('hush', 1, 'ann');
		INSERT INTO sessions VALUES ('abc', 1, 'hush')`, `
policies:
  - {key: "user:<id>", table: user, load: json}
  - {key: "session:<id>", table: sessions, load: hash}
  - {key: "star:<id>", table: user, load: json, query: "SELECT u.* FROM user u WHERE id = <id>"}
  - {key: "fields:<id>", table: user, load: hash, query: "SELECT * FROM user WHERE id = <id>"}
  - {key: "filter:<id>", table: user, load: json, query: "SELECT * FROM user WHERE id = <id> AND password_hash IS NOT NULL"}
  - {key: "straight:<id>", table: user, load: json, query: "SELECT STRAIGHT_JOIN * FROM user WHERE id = <id>"}
  - {key: "inner:<id>", table: user, load: json, query: "SELECT * FROM (SELECT id, password_hash FROM user) u WHERE id = <id>"}
  - {key: "listed:<id>", table: user, load: json, columns: [password_hash]}
  - {key: "named:<id>", table: user, load: json, query: "SELECT id, password_hash FROM user WHERE id = <id>"}
`, func(r *rig) {
		r.wantKept(
			"GET user:1", `{"id":1,"name":"ann"}`,
			"HGETALL session:abc", "[id abc user_id 1]",
			"GET star:1", `{"id":1,"name":"ann"}`,
			"HGETALL fields:1", "[id 1 name ann]",
			"GET filter:1", `{"id":1,"name":"ann"}`,
			"GET straight:1", `{"id":1,"name":"ann"}`,
			"GET inner:1", `{"id":1,"password_hash":"hush"}`,
			"GET listed:1", `{"password_hash":"hush"}`,
			"GET named:1", `{"id":1,"password_hash":"hush"}`,
		)
	})
}
