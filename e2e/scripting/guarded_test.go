package scripting

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// embeddedAndGuarded runs body on the engine, and before an upstream beside a policy whose keys begin as the body's do.
func embeddedAndGuarded(t *testing.T, pattern string, body func(t *testing.T, addr string)) {
	t.Run("embedded", func(t *testing.T) { body(t, start(t)) })
	t.Run("guarded", func(t *testing.T) {
		db := testenv.SharedDatabase(t, testenv.MariaDB)
		db.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
		settings := fmt.Sprintf("mysql: {url: %q}\nupstream: {timeout: 30s}\npolicies: [{key: %q, table: t, load: json}]", db.URL(), pattern)
		addr := apptest.Start(t, settings, "--upstream", testenv.StartRedis(t, testenv.Redis).URL()).Addr
		resptest.Dial(t, addr).Await("GET "+strings.Replace(pattern, "<id>", "1", 1), "nil")
		body(t, addr)
	})
}
