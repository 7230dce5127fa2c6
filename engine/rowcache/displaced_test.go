package rowcache

import (
	"bytes"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

func TestDisplacedCopyGivesWayAndTheForeignValueStays(t *testing.T) {
	r, key := newRig(t), keyOf("cart:1")
	r.set("cart:1", "mine")
	for _, row := range []cache.Value{
		{},
		{Type: cache.String},
		{Type: cache.String, Text: []byte("row")},
		{Type: cache.Hash, Fields: [][]byte{[]byte("empty"), {}, []byte("long"), bytes.Repeat([]byte("x"), 300)}},
	} {
		row.TTL = time.Hour
		fills := []cache.Fill{{Lease: r.lease(key), Value: row}}
		if stored, _ := r.Fill(t.Context(), fills); !stored[0] || !fills[0].Displaced {
			t.Fatalf("%+v was not stored beside the value", row)
		}
		if got := r.peek(key); !got.Held || !got.Value.Equal(row) || got.Null != !row.Exists() {
			t.Errorf("got %+v, want %+v", got, row)
		}
		for r.ks.Eviction.EvictCopy() {
		}
		if r.peek(key).Held || r.get("cart:1") != "mine" {
			t.Errorf("eviction left the copy, or took the value")
		}
	}
}

func TestDeleteBesideAForeignValue(t *testing.T) {
	for _, c := range []struct {
		row        cache.Value
		overwrites bool
		existed    bool
		left       string
	}{
		{text("row"), false, true, "mine"},
		{cache.Value{TTL: time.Hour}, false, false, "mine"},
		{text("row"), true, true, "nil"},
	} {
		r := newRig(t)
		r.set("k", "mine")
		r.load(keyOf("k"), c.row)
		existed := deleteRow(r.db, &readOf("k", &cache.PolicyHooks{Overwrites: c.overwrites}).Dependencies[0])
		if existed != c.existed || r.get("k") != c.left || r.peek(keyOf("k")).Held {
			t.Errorf("%+v: DEL gave %v and left %s", c, existed, r.get("k"))
		}
	}
}
