package pubsub

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A rig is a keyspace with a broker and a tracker, and no engine.
type rig struct {
	t       *testing.T
	ks      *keyspace.Keyspace
	broker  Broker
	tracker *Tracker
	clients map[int64]*store.Client
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, ks: keyspace.New(keyspace.Options{}), clients: map[int64]*store.Client{}}
	t.Cleanup(r.ks.Arena.Close)
	r.ks.Hooks.Notify, r.tracker = r.broker.Notify, NewTracker(r.ks, func(id int64) *store.Client { return r.clients[id] })
	return r
}

// connect returns a RESP3 client that has sent some requests. IDs count from 1.
func (r *rig) connect(requests ...string) *keyspace.Tx {
	client := newSubscriber()
	client.ID = int64(len(r.clients) + 1)
	client.RESP3.Store(true)
	r.clients[client.ID] = client
	tx := &keyspace.Tx{Keyspace: r.ks, DB: r.ks.DBs[0], Client: client}
	for _, request := range requests {
		r.do(tx, request)
	}
	return tx
}

func flat(encoded string) string { return strings.TrimSpace(strings.ReplaceAll(encoded, "\r\n", " ")) }

// do runs this package's commands, and takes any other for a read.
func (r *rig) do(tx *keyspace.Tx, request string) string {
	call := new(store.Call)
	call.Args, _ = resp.AppendWords(nil, []byte(request))
	call.Spec = command.Lookup(call.Args[0])
	if call.Spec == command.Client {
		call.Spec = call.Spec.Subcommand(call.Args[1])
	}
	tx.Call, tx.Out = call, new(resp.Writer)
	c, served := r.broker.Commands()[call.Spec]
	if !served {
		c, served = r.tracker.Commands()[call.Spec]
	}
	if !served {
		r.tracker.TrackRead(tx, call)
	} else if err := c.Run(tx, call.Args); err != nil {
		r.t.Fatalf("%s: %v", request, err)
	}
	EndCachingRequest(tx.Client, call)
	return flat(string(tx.Out.Buf))
}

func (r *rig) change(by *keyspace.Tx, key string) {
	r.ks.Running = by
	r.ks.DBs[0].Changed([]byte(key), keyspace.ClassString, "set")
}

func (r *rig) expect(tx *keyspace.Tx, want string) {
	r.t.Helper()
	if got := flat(received(tx.Client)); got != want {
		r.t.Errorf("client %d got %q, want %q", tx.Client.ID, got, want)
	}
}

const invalidateA, invalidateEverything = ">2 $10 invalidate *1 $1 a", ">2 $10 invalidate _"

func TestAReaderIsToldOnce(t *testing.T) {
	r := newRig(t)
	reader, other := r.connect("CLIENT TRACKING ON", "MGET a a"), r.connect("CLIENT TRACKING ON", "GET b")
	writer := r.connect("CLIENT TRACKING ON NOLOOP", "GET a")
	optIn := r.connect("CLIENT TRACKING ON OPTIN", "CLIENT CACHING YES", "GET b", "GET a")
	r.change(writer, "a")
	r.change(nil, "a")
	r.expect(reader, invalidateA)
	for _, tx := range []*keyspace.Tx{other, writer, optIn} {
		r.expect(tx, "")
	}
	var stats store.Stats
	r.tracker.Describe(&stats)
	if stats.TrackingClients != 4 || stats.TrackedKeys != 1 || stats.TrackedItems != 2 {
		t.Errorf("only b's two readers should be left: %+v", stats)
	}
}

func TestBroadcastsWaitForTheEndOfTheBatch(t *testing.T) {
	r := newRig(t)
	listener, writer := r.connect("CLIENT TRACKING ON BCAST PREFIX a"), r.connect("CLIENT TRACKING ON BCAST PREFIX a NOLOOP")
	r.change(writer, "a")
	r.change(writer, "a")
	r.change(nil, "b")
	r.expect(listener, "")
	r.tracker.EndBatch()
	r.expect(listener, invalidateA)
	r.expect(writer, "")

	r.change(listener, "a")
	r.change(writer, "a")
	r.tracker.EndBatch()
	r.expect(writer, invalidateA) // it did not change the key alone
}

func TestAFullTableInvalidatesTheExcess(t *testing.T) {
	r := newRig(t)
	r.tracker.maxKeys = 2
	reader := r.connect("CLIENT TRACKING ON", "MGET a b c d e")
	r.tracker.EndBatch()
	if told := strings.Count(received(reader.Client), "invalidate"); told != 3 || len(r.tracker.readers) != 2 {
		t.Errorf("%d keys were invalidated and %d kept, want 3 and 2", told, len(r.tracker.readers))
	}
}

func TestFlushPrefixTellsOverlappingListenersOnce(t *testing.T) {
	r := newRig(t)
	both, apart := r.connect("CLIENT TRACKING ON BCAST PREFIX ab PREFIX ac"), r.connect("CLIENT TRACKING ON BCAST PREFIX b")
	r.tracker.FlushPrefix("a")
	r.expect(both, invalidateEverything)
	r.expect(apart, "")
}

func TestRedirectAndOff(t *testing.T) {
	r := newRig(t)
	target, reader := r.connect(), r.connect("CLIENT TRACKING ON BCAST REDIRECT 1")
	r.ks.InvalidateTracked()
	r.expect(target, invalidateEverything)
	r.expect(reader, "")
	r.do(reader, "CLIENT TRACKING OFF")
	if r.ks.Hooks.Invalidate != nil || len(r.tracker.prefixes) > 0 || reader.Client.Tracking.Load() {
		t.Error("writes still pay for tracking after its last client")
	}
}

func TestNotificationsFollowTheSetting(t *testing.T) {
	r := newRig(t)
	subscriber := r.connect("SUBSCRIBE __keyspace@0__:a __keyevent@0__:set")
	for letters, want := range map[string]string{
		"K$": ">3 $7 message $16 __keyspace@0__:a $3 set",
		"E$": ">3 $7 message $18 __keyevent@0__:set $1 a",
		"Kl": "",
	} {
		apply, err := NotificationSettings(&r.ks.Hooks)[0].Parse(letters)
		if err != nil {
			t.Fatal(err)
		}
		apply()
		r.change(nil, "a")
		r.expect(subscriber, want)
	}
}

func TestConfirmationsCountShardChannelsApart(t *testing.T) {
	r := newRig(t)
	tx := r.connect("SUBSCRIBE b a", "PSUBSCRIBE p")
	for _, step := range [][2]string{
		{"SSUBSCRIBE s", "*3 $10 ssubscribe $1 s :1"},
		{"UNSUBSCRIBE", "*3 $11 unsubscribe $1 a :2 *3 $11 unsubscribe $1 b :1"},
		{"UNSUBSCRIBE", "*3 $11 unsubscribe $-1 :1"},
	} {
		if got := r.do(tx, step[0]); got != step[1] {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
	r.broker.Forget(tx.Client)
	if tx.Client.Subscribed.Load() {
		t.Error("it is still subscribed")
	}
}
