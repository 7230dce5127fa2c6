package keyspace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func newKeyspace(t *testing.T) *Keyspace {
	ks := New(Options{})
	t.Cleanup(ks.Arena.Close)
	ks.SetNow(1000)
	return ks
}

func set(db *DB, name string, expireAt int64) {
	key := []byte(name)
	db.PutValue(key, db.Edit(key), hashtable.Shape{Kind: KindString, ExpireAt: expireAt}, []byte("v"))
	db.Changed(key, ClassString, "set")
}

// A recorder notes what the hooks hear.
type recorder []string

func (r *recorder) note(words ...any) { *r = append(*r, strings.TrimSpace(fmt.Sprintln(words...))) }

func (r *recorder) Touch(_ *DB, key []byte, wasKept bool) { r.note("touch", string(key), wasKept) }

func (r *recorder) Changed(_ *DB, key []byte, _ EventClass, event string) {
	r.note("log", string(key), event)
}

func (r *recorder) WillExpireFields(*DB, hashtable.Entry, [][]byte) {}

func TestEveryHookHearsOfAWriteAndOfAnExpiry(t *testing.T) {
	ks, heard := newKeyspace(t), new(recorder)
	ks.ObserveChanges()
	ks.Hooks = Hooks{
		Log:        heard,
		Invalidate: func(key []byte, by *Tx) { heard.note("invalidate", string(key), by != nil) },
		Notify:     func(_ *DB, key []byte, event string) { heard.note("notify", string(key), event) },
		Notified:   ClassExpired,
	}
	ks.Running = &Tx{Client: new(store.Client)}
	set(ks.DBs[0], "k", 2000)
	ks.SetNow(2001)
	if ks.DBs[0].Find([]byte("k")).Exists() {
		t.Error("the key has outlived its time")
	}
	// An expiry is nobody's own change, though a command has come across it.
	want := []string{"touch k false", "log k set", "invalidate k true", "touch k true", "log k expired", "invalidate k false", "notify k expired"}
	if !slices.Equal(*heard, want) {
		t.Errorf("the hooks heard %q", *heard)
	}
}

func TestWatch(t *testing.T) {
	for name, test := range map[string]struct {
		key     string
		event   func(ks *Keyspace)
		changed bool
	}{
		"a write":                     {"live", func(ks *Keyspace) { set(ks.DBs[0], "live", 0) }, true},
		"a write to another key":      {"live", func(ks *Keyspace) { set(ks.DBs[0], "other", 0) }, false},
		"a write in another database": {"live", func(ks *Keyspace) { set(ks.DBs[1], "live", 0) }, false},
		"an expiry that nobody saw":   {"live", func(ks *Keyspace) { ks.SetNow(3000) }, true},
		"an expiry before the watch":  {"dead", func(ks *Keyspace) { ks.DBs[0].ExpireSome() }, false},
		"a flush":                     {"live", func(ks *Keyspace) { ks.DBs[0].Flush() }, true},
		"a flush of a missing key":    {"missing", func(ks *Keyspace) { ks.DBs[0].Flush() }, false},
		"a swap that brings the key":  {"elsewhere", func(ks *Keyspace) { ks.DBs[0].Swap(ks.DBs[1]) }, true},
	} {
		ks := newKeyspace(t)
		set(ks.DBs[0], "live", 2000)
		set(ks.DBs[0], "dead", 500)
		set(ks.DBs[1], "elsewhere", 0)
		var w Watch
		w.Add(ks.DBs[0], []byte(test.key))
		w.Add(ks.DBs[0], []byte(test.key))
		test.event(ks)
		if w.Changed() != test.changed || w.Len() != 1 {
			t.Errorf("%s: changed is %v, with %d keys", name, w.Changed(), w.Len())
		}
		w.Clear()
		if w.Changed() || ks.Describe().WatchedKeys != 0 {
			t.Errorf("%s: the key is still watched", name)
		}
	}
}

func TestAPauseHidesExpiredKeysAndKeepsThem(t *testing.T) {
	ks := newKeyspace(t)
	db := ks.DBs[0]
	set(db, "k", 500)
	ks.ExpiryPaused.Store(true)
	tx := &Tx{Keyspace: ks, DB: db, Client: new(store.Client), Call: &store.Call{Request: store.Request{Spec: command.Get}}}
	if tx.Read([]byte("k")).Exists() || db.Keys.Len() != 1 {
		t.Errorf("a paused read shows the key, or leaves %d", db.Keys.Len())
	}
	ks.ExpiryPaused.Store(false)
	if tx.Read([]byte("k")).Exists() || db.Keys.Len() != 0 || ks.Stats.Expired != 1 {
		t.Errorf("a read leaves %d keys after %d expiries", db.Keys.Len(), ks.Stats.Expired)
	}
}
