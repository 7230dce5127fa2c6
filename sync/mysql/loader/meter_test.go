package loader

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestARowIsReservedAsItArrives(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(`CREATE TABLE page (id INT PRIMARY KEY, body LONGTEXT);
			INSERT INTO page VALUES (1, 'x'), (2, REPEAT('x', 1500000)), (3, REPEAT('x', 4000000))`)
		src, err := dsn.Parse(db.URL())
		check(t, err)
		pool := schema.Open(src)
		defer pool.Close()
		set, err := policy.Compile([]policy.Config{{Key: "page:<id>", Table: "page", Load: "value", Columns: []string{"body"}}})
		check(t, err)
		l := New(pool, src, time.Minute, 2<<20)
		l.Memory = memory.New(128 << 20)
		plan, err := l.Plan(t.Context(), set.Policies()[0], Definitions{})
		check(t, err)

		room := l.Memory.ClientRoom()
		r := plan.Load(t.Context(), []string{"page:1", "page:2", "page:3"})
		if len(r[0].Value.Text) != 1 || len(r[1].Value.Text) != 1500000 || r[2].Err == nil || !strings.Contains(r[2].Err.Error(), "larger than the limit") {
			t.Errorf("with room, the errors are %v, %v and %v", r[0].Err, r[1].Err, r[2].Err)
		}
		others := l.Memory.BufferCeiling() - l.Memory.Reserve()/2 - 2<<20
		l.Memory.Charge(others)
		if err := plan.Load(t.Context(), []string{"page:2"})[0].Err; !errors.Is(err, memory.ErrFull) || source.IsOutage(err) {
			t.Errorf("without room, a large row has the error %v", err)
		}
		check(t, plan.Load(t.Context(), []string{"page:1"})[0].Err)
		if l.Memory.Charge(-others); l.Memory.ClientRoom() != room {
			t.Errorf("%d bytes are still reserved", room-l.Memory.ClientRoom())
		}
	})
}
