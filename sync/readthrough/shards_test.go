package readthrough

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// growingDatabase has the table user0, and user1 once it has grown.
type growingDatabase struct {
	source.Database
	grown atomic.Bool
}

func (d *growingDatabase) ListTables(context.Context, string, string) ([]sqltext.Name, bool, error) {
	names := []sqltext.Name{{Database: "db", Name: "user0"}}
	if d.grown.Load() {
		names = append(names, sqltext.Name{Database: "db", Name: "user1"})
	}
	return names, false, nil
}

func TestSyncTakesUpANewShard(t *testing.T) {
	inBubble(t, func(r *rig) {
		db := &growingDatabase{Database: r.db.Open()}
		r.cfg.Database = db
		r.start(policy.Config{Key: "user:<id>", Table: "user<id % 2>", Load: "json"})
		r.contains("before its table exists", r.inspect("GET user:1").Err, "no table")
		db.grown.Store(true)
		r.check(r.Sync(r.t.Context()))
		r.equal("after Sync", r.inspect("GET user:1").Err, nil)
	})
}
