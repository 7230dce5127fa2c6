package engine

import (
	"bytes"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

func TestDisplacedCopyGivesWayAndTheForeignValueStays(t *testing.T) {
	e := newCrampedEngine(t, "noeviction")
	e.do("RPUSH cart:1 mine")
	key := cache.Key{Name: "cart:1", Policy: 1}
	for _, value := range []cache.Value{
		{},
		{Type: cache.String},
		{Type: cache.String, Text: []byte("row")},
		{Type: cache.Hash, Fields: [][]byte{[]byte("empty"), {}, []byte("long"), bytes.Repeat([]byte("x"), 300)}},
	} {
		value.TTL = time.Hour
		leases, _ := e.Lease(t.Context(), []cache.Key{key})
		fills := []cache.Fill{{Lease: leases[0], Value: value}}
		if stored, _ := e.Fill(t.Context(), fills); !stored[0] || !fills[0].Displaced {
			t.Fatalf("%+v was not stored beside the value", value)
		}
		if copies, _ := e.Peek(t.Context(), []cache.Key{key}); !copies[0].Held || !copies[0].Value.Equal(value) || copies[0].Null != isAbsent(value) {
			t.Errorf("got %+v, want %+v", copies[0], value)
		}
		e.lock()
		for e.ks.Eviction.EvictCopy() {
		}
		e.unlock()
		if copies, _ := e.Peek(t.Context(), []cache.Key{key}); copies[0].Held || e.do("LLEN cart:1") != ":1" {
			t.Errorf("eviction left the copy, or took the value")
		}
	}
}
