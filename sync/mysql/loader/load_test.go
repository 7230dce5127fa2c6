package loader

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestLargeValuesStayWithinMemory(t *testing.T) {
	const rows, size = 64, 40_000
	const largest = 7 * size
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE page (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT)")
		db.Exec("INSERT INTO page (body) VALUES " + repeat(fmt.Sprintf("(REPEAT('x', %d))", size), ",", rows))
		src, err := dsn.Parse(db.URL())
		check(t, err)
		pool := schema.Open(src)
		defer pool.Close()
		set, err := policy.Compile([]policy.Config{{Key: "page:<id>", Table: "page", Load: "value", Columns: []string{"body"}}})
		check(t, err)
		l, room := New(pool, src, time.Minute, largest), int64(rows*size/2)
		l.Admit = func(bytes int64) bool {
			room -= bytes - largest // which is asked for, and not taken
			return room >= 0
		}
		plan, err := l.Plan(t.Context(), set.Policies()[0], Definitions{})
		check(t, err)
		var keys []string
		for id := range rows {
			keys = append(keys, fmt.Sprint("page:", id+1))
		}
		for i, r := range plan.Load(t.Context(), keys) {
			if fits := i < rows/2; fits && len(r.Value.Text) != size || !fits && (!errors.Is(r.Err, memory.ErrFull) || source.IsOutage(r.Err)) {
				t.Errorf("%s has %d bytes and the error %v", keys[i], len(r.Value.Text), r.Err)
			}
		}
		if n := l.Queries(); n > 1+rows/4 {
			t.Errorf("%d queries, want one that is too large and then none", n)
		}
	})
}

func TestOnlyAMissingPrivilegeIsDenied(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE page (id INT PRIMARY KEY)")
		src, err := dsn.Parse(db.URL())
		check(t, err)
		pool := schema.Open(src)
		defer pool.Close()
		for query, want := range map[string]bool{
			"SELECT user FROM mysql.user, page WHERE id = <id>": true, "SELECT denied FROM page WHERE id = <id>": false,
		} {
			set, err := policy.Compile([]policy.Config{{Key: "page:<id>", Table: "page", Load: "rows", Query: query}})
			check(t, err)
			_, err = New(pool, src, time.Minute, 0).Plan(t.Context(), set.Policies()[0], Definitions{})
			if misfit, ok := errors.AsType[*source.MisfitError](err); !ok || misfit.Denied != want {
				t.Errorf("%s gave %#v, want a misfit with Denied %t", query, misfit, want)
			}
		}
	})
}
