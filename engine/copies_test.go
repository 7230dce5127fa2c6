package engine

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A batch reads the clock between its commands. A copy that expires just then is a miss, and never an absent row.
func TestCopyThatExpiresWithinABatch(t *testing.T) {
	var millis atomic.Int64
	e := New(Options{Clock: func() time.Time { return time.UnixMilli(1_800_000_000_000 + millis.Add(1)) }})
	defer e.Close()
	conn, key := e.Open(new(l2.Client)), l2.Key{Name: "shop:1", Policy: 1}
	for life := time.Millisecond; life <= 10*time.Millisecond; life += time.Millisecond {
		if err := e.DropPolicy(t.Context(), key.Policy); err != nil {
			t.Fatal(err)
		}
		leases, _ := e.Lease(t.Context(), []l2.Key{key})
		row := l2.Value{Shape: l2.Fields, Fields: bytes.Fields([]byte("name tea")), TTL: life}
		if stored, _ := e.Fill(t.Context(), []l2.Fill{{Lease: leases[0], Value: row}}); !stored[0] {
			t.Fatal("the copy was not stored")
		}
		calls := []l2.Call{
			{Spec: command.Get, Args: bytes.Fields([]byte("GET other"))},
			{
				Spec: command.HGetAll, Args: bytes.Fields([]byte("HGETALL shop:1")),
				Needs: []l2.Need{{Key: []byte(key.Name), Policy: key.Policy, Rules: new(l2.Rules), Loads: true}},
			},
		}
		var out resp.Writer
		if done, _ := conn.Do(calls, &out); done == len(calls) && !bytes.Contains(out.Buf, []byte("tea")) {
			t.Errorf("a copy that lived %v read as %q", life, out.Buf[calls[1].Start:])
		}
	}
}
