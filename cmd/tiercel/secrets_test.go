package main

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestInitAndCheckNameSecrets(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE api_keys (id INT PRIMARY KEY, `key` CHAR(32) UNIQUE, created DATETIME);" +
			"CREATE TABLE sessions (id VARCHAR(40) PRIMARY KEY, payload TEXT);" +
			"CREATE TABLE user (id INT PRIMARY KEY, password_hash CHAR(60))")
		draft, _ := run(t, 0, "init", "--mysql", db.URL())
		contains(t, draft, "\n      #- key   # may be a secret", "\n      - created", `#- key: "api_keys_by_key:<key>"`, `#- key: "sessions:<id>"`)
		if strings.Contains(draft, "\n      - payload") {
			t.Errorf("a session's payload is served:\n%s", draft)
		}
		file := writeFile(t, `policies: [{key: "user:<id>", table: user, load: json}]`)
		report, _ := run(t, 0, "check", "--config", file, "--mysql", db.URL(), "--persistence", "none")
		contains(t, report, `policy "user:<id>" leaves out password_hash`)
	})
}
