package readthrough

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/policy"
)

func TestNoPolicyOrTableTakesEveryQuery(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users, policy.Config{Key: "name:<id>", Table: "user", Load: "json"}, policy.Config{Key: "mail:<id>", Table: "user", Load: "json"},
			policy.Config{Key: "shop:<id>", Table: "shop", Load: "json"})
		release := r.db.HoldLoads()
		var reads []reading
		for _, step := range []struct {
			prefix  string
			queries int
		}{{"user", 6}, {"name", 7}, {"mail", 7}, {"shop", 8}} {
			for id := range 10 {
				reads = append(reads, r.begin(fmt.Sprint(step.prefix, ":", 100+id)))
			}
			r.equal("queries after reads of "+step.prefix, len(r.db.Batches()), step.queries)
		}
		release()
		for _, read := range reads {
			r.equal("a read", read, null)
		}
	})
}
