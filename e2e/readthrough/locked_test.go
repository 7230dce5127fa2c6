package readthrough

import (
	"fmt"
	"testing"
)

func TestLockedTablesLeaveQueriesForOthers(t *testing.T) {
	t.Parallel()
	const locked = 4
	tables, settings := shopTable, "mysql: {query_timeout: 1m}"+shopNames
	for i := range locked {
		tables += fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY);", i)
		settings += fmt.Sprintf("  - {key: 't%d:<id>', table: t%[1]d, load: json}\n", i)
	}
	each(t, tables, settings, func(r *rig) {
		unlock := r.lockTable("t0 WRITE, t1 WRITE, t2 WRITE, t3")
		var replies []func() string
		for n := range 8 + locked - 1 { // the first table takes all of max_queries
			queries := func() (sent int64) {
				for _, p := range r.ReadThrough.Stats().Policies {
					sent += p.Queries
				}
				return sent
			}
			before := queries()
			replies = append(replies, r.later(fmt.Sprintf("GET t%d:%d", max(0, n-7), n)))
			r.await("one more query", func() bool { return queries() > before })
		}
		r.want("GET shop:1", "tea")
		unlock()
		for _, reply := range replies {
			r.equal("a read of a table that was locked", reply(), null)
		}
	})
}
