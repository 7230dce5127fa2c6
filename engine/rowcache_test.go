package engine

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A batch reads the clock between its commands. A copy that expires just then is a miss, and never an absent row.
func TestCopyThatExpiresWithinABatch(t *testing.T) {
	var millis atomic.Int64
	e := New(Options{Clock: func() time.Time { return time.UnixMilli(1_800_000_000_000 + millis.Add(1)) }})
	defer e.Close()
	conn, key := e.Open(new(store.Client)), cache.Key{Name: "shop:1", Policy: 1}
	for life := time.Millisecond; life <= 10*time.Millisecond; life += time.Millisecond {
		if err := e.Rows().DropPolicy(t.Context(), key.Policy); err != nil {
			t.Fatal(err)
		}
		leases, _ := e.Rows().Lease(t.Context(), []cache.Key{key})
		row := cache.Value{Type: cache.Hash, Fields: bytes.Fields([]byte("name tea")), TTL: life}
		if stored, _ := e.Rows().Fill(t.Context(), []cache.Fill{{Lease: leases[0], Value: row}}); !stored[0] {
			t.Fatal("the copy was not stored")
		}
		calls := []store.Call{
			{Request: store.Request{Spec: command.Get, Args: bytes.Fields([]byte("GET other"))}},
			{
				Request:      store.Request{Spec: command.HGetAll, Args: bytes.Fields([]byte("HGETALL shop:1"))},
				Dependencies: []cache.KeyDependency{{Key: []byte(key.Name), Policy: key.Policy, Hooks: new(cache.PolicyHooks), Loads: true}},
			},
		}
		var out resp.Writer
		if done, _ := conn.Do(calls, &out); done == len(calls) && !bytes.Contains(out.Buf, []byte("tea")) {
			t.Errorf("a copy that lived %v read as %q", life, out.Buf[calls[1].Result.Start:])
		}
	}
}

// A transaction can outgrow memory, and have a list that it is building evicted. The rest of that is no copy.
func TestCopyEvictedWhileItIsBuilt(t *testing.T) {
	e := newCrampedEngine(t, "noeviction")
	hooks := &cache.PolicyHooks{Written: func([]byte, time.Duration, bool) cache.WriteOptions { return cache.WriteOptions{} }}
	write := func(line string) store.Call {
		args := bytes.Fields([]byte(line))
		return store.Call{Request: store.Request{Spec: command.Lookup(args[0]), Args: args}, Dependencies: []cache.KeyDependency{{Key: args[1], Policy: 1, Hooks: hooks, Use: cache.Write}}}
	}
	conn := e.Open(&store.Client{ID: 1, Host: silentHost{}})
	build := func(between int) {
		queued := []store.Call{write("RPUSH list first")}
		for i := range between {
			queued = append(queued, write(fmt.Sprintf("SETRANGE other%d 1000000 x", i)))
		}
		conn.Do([]store.Call{{Request: store.Request{Spec: command.Exec, Args: bytes.Fields([]byte("EXEC")), Queued: append(queued, write("RPUSH list last"))}}}, new(resp.Writer))
	}
	if build(200); e.do("LLEN list") == ":1" {
		t.Error("half of the list was kept")
	}
	e.do("FLUSHALL")
	if build(0); e.do("LLEN list") != ":2" {
		t.Error("the next transaction's list was not kept")
	}
}

type silentHost struct{ store.Host }

func (silentHost) Record(*store.Call, []byte, bool) {}

func TestRequestsAreNotEdited(t *testing.T) {
	e := newCrampedEngine(t, "noeviction")
	request := func(line string) store.Request {
		args := bytes.Fields([]byte(line))
		return store.Request{Spec: command.Lookup(args[0]), Args: args}
	}
	run := func(r store.Request) store.Result {
		t.Helper()
		calls := []store.Call{{Request: r}}
		e.conn.Do(calls, new(resp.Writer))
		if !reflect.DeepEqual(calls[0].Request, r) {
			t.Errorf("%q became %+v", r.Args, calls[0].Request)
		}
		return calls[0].Result
	}
	e.do("SET k v")
	get := request("GET k")
	get.WantVersion = true
	get.Cached, get.CachedVersion = []byte("$1\r\nv\r\n"), run(get).Version
	if !run(get).L1Hit {
		t.Error("L1's reply was not used")
	}
	huge, exec := request("SET huge "+strings.Repeat("x", 8<<20)), request("EXEC")
	exec.Queued = []store.Call{{Request: huge}}
	if !run(huge).Refused || run(exec).Abort == nil {
		t.Error("a write that does not fit was not refused")
	}
}
