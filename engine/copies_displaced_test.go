package engine

import (
	"bytes"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

func TestDisplacedCopyGivesWayAndTheForeignValueStays(t *testing.T) {
	e := newCrampedEngine(t, "noeviction")
	e.do("RPUSH cart:1 mine")
	key := l2.Key{Name: "cart:1", Policy: 1}
	for _, value := range []l2.Value{
		{},
		{Type: l2.String},
		{Type: l2.String, Text: []byte("row")},
		{Type: l2.Hash, Fields: [][]byte{[]byte("empty"), {}, []byte("long"), bytes.Repeat([]byte("x"), 300)}},
	} {
		value.TTL = time.Hour
		leases, _ := e.Lease(t.Context(), []l2.Key{key})
		fills := []l2.Fill{{Lease: leases[0], Value: value}}
		if stored, _ := e.Fill(t.Context(), fills); !stored[0] || !fills[0].Displaced {
			t.Fatalf("%+v was not stored beside the value", value)
		}
		if copies, _ := e.Peek(t.Context(), []l2.Key{key}); !copies[0].Held || !copies[0].Value.Equal(value) || copies[0].Null != isAbsent(value) {
			t.Errorf("got %+v, want %+v", copies[0], value)
		}
		e.lock()
		for e.evictCopy() {
		}
		e.unlock()
		if copies, _ := e.Peek(t.Context(), []l2.Key{key}); copies[0].Held || e.do("LLEN cart:1") != ":1" {
			t.Errorf("eviction left the copy, or took the value")
		}
	}
}
