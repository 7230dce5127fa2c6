package readthrough

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

var traceFile = flag.String("trace", "", "a file of big-endian int32 ids for TestTraceReplay, in place of a seeded trace")

func readTrace(t *testing.T) []int32 {
	if *traceFile == "" {
		skewed := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 8, 5000)
		ids := make([]int32, 10_000)
		for i := range ids {
			ids[i] = int32(skewed.Uint64())
		}
		return ids
	}
	data, err := os.ReadFile(*traceFile)
	if err != nil {
		t.Fatal(err)
	}
	ids := make([]int32, len(data)/4)
	if _, err := binary.Decode(data, binary.BigEndian, ids); err != nil {
		t.Fatal(err)
	}
	return ids
}

// TestTraceReplay reads a trace's ids in order, in pipelines of random depth, from a table of those ids.
func TestTraceReplay(t *testing.T) {
	trace := readTrace(t)
	distinct := slices.Compact(slices.Sorted(slices.Values(trace)))
	rows := make([]string, len(distinct))
	for i, id := range distinct {
		rows[i] = fmt.Sprintf("(%d, 'product %[1]d')", id)
	}
	tables := "CREATE TABLE product (id INT PRIMARY KEY, name VARCHAR(30)); INSERT INTO product VALUES " + strings.Join(rows, ",")
	each(t, tables, "max_lag: 1m\npolicies: [{key: 'product:<id>', table: product, load: json}]", func(r *rig) {
		random, wrong := rand.New(rand.NewPCG(3, 4)), 0
		for left := trace; len(left) > 0 && wrong < 10; {
			batch := left[:min(len(left), 1+random.IntN(32))]
			left = left[len(batch):]
			pipe, replies := r.client.Pipeline(), make([]*redis.StringCmd, len(batch))
			for i, id := range batch {
				replies[i] = pipe.Get(r.t.Context(), fmt.Sprint("product:", id))
			}
			_, _ = pipe.Exec(r.t.Context()) // each command has its own error
			for i, id := range batch {
				if got := show(replies[i].Result()); got != fmt.Sprintf(`{"id":%d,"name":"product %[1]d"}`, id) {
					wrong++
					r.t.Errorf("product:%d gave %s", id, got)
				}
			}
		}
		stats := r.stats()
		r.t.Logf("reads=%d distinct=%d wrong=%d loads=%d queries=%d", len(trace), len(distinct), wrong, stats.Loads, stats.Queries)
		r.equal("rows loaded", stats.Loads, len(distinct))
	})
}
