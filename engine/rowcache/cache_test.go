package rowcache

import (
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A rig is a Cache over a keyspace of its own, with a clock that moves only when told.
type rig struct {
	*Cache
	t   *testing.T
	now time.Time
	db  *keyspace.DB
	tx  keyspace.Tx
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Unix(1_800_000_000, 0)}
	ks := keyspace.New(keyspace.Options{Clock: func() time.Time { return r.now }})
	t.Cleanup(ks.Arena.Close)
	ks.Tick()
	r.Cache, r.db = New(ks, nil), ks.DBs[0]
	r.tx = keyspace.Tx{Keyspace: ks, DB: r.db, Client: new(store.Client)}
	return r
}

func (r *rig) advance(d time.Duration) {
	r.now = r.now.Add(d)
	r.ks.Tick()
}

func keyOf(name string) cache.Key { return cache.Key{Name: name, Policy: 1} }

func text(s string) cache.Value {
	return cache.Value{Type: cache.String, Text: []byte(s), TTL: time.Hour}
}

func (r *rig) lease(key cache.Key) cache.Lease {
	leases, _ := r.Lease(r.t.Context(), []cache.Key{key})
	return leases[0]
}

func (r *rig) fill(lease cache.Lease, row cache.Value) bool {
	stored, _ := r.Fill(r.t.Context(), []cache.Fill{{Lease: lease, Value: row}})
	return stored[0]
}

func (r *rig) load(key cache.Key, row cache.Value) {
	r.t.Helper()
	if !r.fill(r.lease(key), row) {
		r.t.Fatalf("%s was not stored", key.Name)
	}
}

func (r *rig) peek(key cache.Key) cache.Entry {
	entries, _ := r.Peek(r.t.Context(), []cache.Key{key})
	return entries[0]
}

// set writes a string as a command does.
func (r *rig) set(name, text string) {
	key := []byte(name)
	r.db.PutValue(key, r.db.Edit(key), hashtable.Shape{Kind: keyspace.KindString}, []byte(text))
	r.db.Changed(key, keyspace.ClassString, "set")
}

// get reads a string as a command does, and gives "nil" for a missing key.
func (r *rig) get(name string) string {
	if e := r.tx.Inspect([]byte(name)); e.Exists() {
		return string(e.Value())
	}
	return "nil"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// revocations are the ways in which a lease ends without a fill.
var revocations = map[string]func(*rig, cache.Lease) error{
	"Drop": func(r *rig, l cache.Lease) error { return r.Drop(r.t.Context(), []cache.Key{l.Key}) },
	"DropGroups": func(r *rig, l cache.Lease) error {
		return r.DropGroups(r.t.Context(), cache.GroupDrop{Rows: l.Key.Groups.List()})
	},
	"DropPolicy": func(r *rig, l cache.Lease) error { return r.DropPolicy(r.t.Context(), l.Key.Policy) },
	"DEL": func(r *rig, l cache.Lease) error {
		deleteRow(r.db, &readOf(l.Key.Name, grouped).Dependencies[0])
		return nil
	},
	"FLUSHDB": func(r *rig, _ cache.Lease) error { r.db.Flush(); return nil },
	"Release": func(r *rig, l cache.Lease) error { return r.Release(r.t.Context(), []cache.Lease{l}) },
}

func TestOnlyALiveLeaseStores(t *testing.T) {
	for name, revoke := range revocations {
		t.Run(name, func(t *testing.T) {
			r, key := newRig(t), cache.Key{Name: "k", Policy: 1, Groups: cache.Groups{7}}
			old := r.lease(key)
			if old.Token == 0 || r.lease(key).Token != old.Token {
				t.Fatal("two readers do not share a lease")
			}
			must(t, revoke(r, old))
			current := r.lease(key)
			if r.fill(old, text("old")) || !r.fill(current, text("new")) || r.get("k") != "new" {
				t.Errorf("the key holds %s", r.get("k"))
			}
		})
	}
}

func TestLeaseOfAStoredKey(t *testing.T) {
	r, key := newRig(t), keyOf("k")
	r.load(key, text("row"))
	key.Margin = time.Minute
	if r.lease(key).Token != 0 {
		t.Error("a fresh copy was leased")
	}
	r.advance(time.Hour - time.Minute)
	if r.lease(key).Token == 0 {
		t.Error("a copy within the margin was not leased")
	}
}

func TestDropsSpareWhatIsNotTheirs(t *testing.T) {
	r := newRig(t)
	first, second, other := cache.Key{Name: "a", Policy: 1, Groups: cache.Groups{1}}, cache.Key{Name: "b", Policy: 1, Groups: cache.Groups{2}}, cache.Key{Name: "c", Policy: 2}
	for _, key := range []cache.Key{first, second, other} {
		r.load(key, text(key.Name))
	}
	r.set("d", "d")
	expect := func(want string) {
		t.Helper()
		if got := r.get("a") + " " + r.get("b") + " " + r.get("c") + " " + r.get("d"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	must(t, r.Drop(t.Context(), []cache.Key{keyOf("c"), keyOf("d")}))
	expect("a b c d")
	must(t, r.DropGroups(t.Context(), cache.GroupDrop{Rows: []uint64{1}}))
	expect("nil b c d")
	must(t, r.DropPolicy(t.Context(), 1))
	expect("nil nil c d")
}

func TestEachOfAKeysGroupsDropsItsCopyAndItsLease(t *testing.T) {
	key := cache.Key{Name: "k", Policy: 1, Groups: cache.Groups{1, 2, 3}}
	for _, row := range []cache.Value{text("row"), {Type: cache.Hash, Fields: [][]byte{{'f'}, {'v'}}, TTL: time.Hour}, {TTL: time.Hour}} {
		for group := uint64(1); group <= 4; group++ {
			r, drop := newRig(t), cache.GroupDrop{Ranges: []uint64{group}}
			r.load(key, row)
			version := r.db.Version([]byte(key.Name))
			must(t, r.DropGroups(t.Context(), drop))
			if current := r.db.Keyspace.Versions.Current(version, 0); current != (group == 4 && row.Exists()) {
				t.Errorf("%v after the drop of group %d: L1's reply is current: %v", row.Type, group, current)
			}
			if entries, _ := r.Peek(t.Context(), []cache.Key{key}); entries[0].Held != (group == 4) {
				t.Errorf("%v after the drop of group %d: %+v", row.Type, group, entries[0])
			}
			must(t, r.Drop(t.Context(), []cache.Key{key}))
			lease := r.lease(key)
			must(t, r.DropGroups(t.Context(), drop))
			if stored := r.fill(lease, row); stored != (group == 4) {
				t.Errorf("%v after the drop of group %d: stored is %v", row.Type, group, stored)
			}
		}
	}
}

func TestWalks(t *testing.T) {
	r := newRig(t)
	r.load(keyOf("copy"), text("row"))
	r.load(keyOf("negative"), cache.Value{TTL: time.Hour})
	r.load(keyOf("expired"), cache.Value{TTL: time.Second})
	r.lease(keyOf("leased"))
	r.lease(cache.Key{Name: "revoked", Policy: 2})
	must(t, r.DropPolicy(t.Context(), 2))
	r.set("foreign", "mine")
	r.set("unwanted", "mine")
	r.advance(time.Minute)

	var names []string
	must(t, r.Walk(t.Context(), func(keys []cache.Key) error {
		for _, key := range keys {
			names = append(names, string([]byte(key.Name)))
		}
		return nil
	}))
	if want := []string{"leased", "copy", "negative"}; !slices.Equal(names, want) {
		t.Errorf("Walk gave %q, want %q", names, want)
	}
	names = nil
	must(t, r.WalkForeign(t.Context(), 0, func(key []byte) bool { return key[0] != 'u' }, func(key []byte) { names = append(names, string(key)) }))
	if !slices.Equal(names, []string{"foreign"}) {
		t.Errorf("WalkForeign gave %q", names)
	}
}
