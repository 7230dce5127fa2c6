package readthrough

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/policy"
)

// startTables has a policy on each of so many tables, with the keys t0:<id>, t1:<id> and so on, and users.
func (r *rig) startTables(count int) {
	configs := []policy.Config{users}
	for i := range count {
		configs = append(configs, policy.Config{Key: fmt.Sprintf("t%d:<id>", i), Table: fmt.Sprint("t", i), Load: "json"})
	}
	r.start(configs...)
}

// crowd begins ten reads, one after another, of each of the first tables.
func (r *rig) crowd(tables, firstID int) (reads []reading) {
	for i := range 10 * tables {
		reads = append(reads, r.begin(fmt.Sprintf("t%d:%d", i/10, firstID+i)))
	}
	return reads
}

func TestOnePolicyMayUseEveryQueryAndNoMore(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.startTables(3)
		release := r.db.HoldLoads()
		reads := r.crowd(1, 100)
		r.equal("queries", len(r.db.Batches()), 8)
		r.pass(2 * overdueAfter)
		r.equal("queries once those are overdue", len(r.db.Batches()), 8)
		release()
		for _, read := range reads {
			r.equal("a read", read, null)
		}
	})
}

func TestLockedTablesCostOnlyTheirOwnReaders(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.startTables(7)
		defer r.db.HoldLoads()()
		r.crowd(7, 100)
		r.pass(overdueAfter)
		r.equal("queries once those are overdue", len(r.db.Batches()), 8+6)
		r.db.HoldLoads()() // later ones are not held
		r.equal("another table's read", r.begin("user:1"), "old")
	})
}

func TestFailingPoliciesShareHalfOfTheQueries(t *testing.T) {
	inBubble(t, func(r *rig) {
		const tables = 20
		r.startTables(tables)
		defer r.db.HoldLoads()()
		for i := range tables {
			r.begin(fmt.Sprintf("t%d:100", i))
			r.pass(r.cfg.Limits.QueryTimeout)
		}
		reads := r.crowd(tables, 200)
		r.pass(2 * overdueAfter)
		r.equal("queries after each has timed out", len(r.db.Batches()), tables+4)
		r.db.HoldLoads()()
		r.equal("another table's read", r.begin("user:1"), "old")
		r.pass(2 * r.cfg.Limits.QueryTimeout) // for its turn, and for its query
		for _, read := range reads {
			if got := read.String(); got == "(waiting)" {
				t.Fatal("a read has waited for longer than the timeouts")
			}
		}
	})
}
