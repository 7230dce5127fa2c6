package readthrough

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestStartingReadsATableOnceForAllItsPolicies(t *testing.T) {
	t.Parallel()
	const policies = 40
	db := testenv.StartDatabase(t, testenv.MariaDB, "--general-log", "--log-output=TABLE")
	db.Exec(shopTable)
	var settings strings.Builder
	settings.WriteString("max_lag: 1m\npolicies:\n")
	for i := range policies {
		fmt.Fprintf(&settings, "  - {key: 'shop%d:<id>', table: shop, load: value, columns: [name]}\n", i)
	}
	r := start(t, db, db.URL(), settings.String())
	r.want("GET shop39:1", "tea")
	r.wantCached("GET shop39:1", "tea")

	var readings int
	r.check(db.DB.QueryRow("SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE '%SHOW CREATE TABLE%' AND argument NOT LIKE '%general_log%'").Scan(&readings))
	if readings == 0 || readings >= policies { // one for each of the few planners, and the follower's
		t.Errorf("the table's definition was read %d times for %d policies", readings, policies)
	}

	// A plan that the follower confirmed still gives way to a later definition.
	r.commit("ALTER TABLE shop MODIFY id BIGINT; INSERT INTO shop VALUES (5000000000, 'corn', 10)")
	r.want("GET shop0:5000000000", "corn")
}
