package rowcache

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

type noTrackers struct{ cache.Trackers }

func (noTrackers) FlushTracking() {}

type noEvaluator struct{ store.Store }

func (noEvaluator) Open(*store.Client) store.Conn { return nil }

var testKey = cache.Key{Name: "user:1", Policy: 7}

// run gives a test a Cache on one server, where testKey's policy is valid.
func run(t *testing.T, test func(t *testing.T, c *Cache, server *fakeredis.Server)) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		router := network.Router(t, "redis://a:1", topology.Hooks{})
		c := New(Options{Fleet: "f", Evaluator: noEvaluator{}, LeaseLife: time.Minute}, router, nearcache.New(nil, router.Topology), noTrackers{})
		c.SetValidGenerations(&ValidGenerations{Policies: map[cache.PolicyID]Generation{7: {Token: 1, Type: cache.String}}, Shards: map[string]uint64{"a:1": 2}})
		test(t, c, network.Server("a:1"))
	})
}

func TestOwnKeysShareTheirKeysSlotAndInvalidateIt(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, _ *fakeredis.Server) {
		loc := c.locateKey(testKey)
		for _, name := range []string{loc.record, loc.lease, c.sibling(loc, hiddenKey)} {
			if topology.Slot([]byte(name)) != topology.Slot([]byte(testKey.Name)) || !c.IsOwnKey(name) {
				t.Errorf("%s is in another slot, or is not the fleet's own", name)
			}
		}
		before := c.l1.Version(testKey.Name)
		c.OnInvalidate([]byte(loc.record))
		if c.l1.Version(testKey.Name) == before {
			t.Error("a change of the record left the key in L1")
		}
	})
}

func TestRowCountsOnlyWithItsTagAndChecksum(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, server *fakeredis.Server) {
		record := func(tag uint64) string {
			return hexToken(tag) + encodeGroups(cache.Groups{}, groupToken{}) + string(inKeyKind) + checksum(&cache.Value{Text: []byte("Ann")})
		}
		for _, test := range []struct {
			record, value string
			held          bool
		}{{record(1 ^ 2), "Ann", true}, {record(1 ^ 4), "Ann", false}, {record(1 ^ 2), "Bob", false}, {"", "Ann", false}} {
			server.Answer("+OK\r\n", "+QUEUED\r\n", "+QUEUED\r\n", "+QUEUED\r\n", "*3\r\n+"+test.record+"\r\n:5000\r\n$3\r\n"+test.value+"\r\n")
			entries, err := c.Peek(t.Context(), []cache.Key{testKey})
			if err != nil || entries[0].Held != test.held || test.held && (string(entries[0].Value.Text) != "Ann" || entries[0].Value.TTL != 5*time.Second) {
				t.Errorf("%+v: got %+v, %v", test, entries, err)
			}
		}
	})
}

func TestAnotherSidecarsLeaseIsWaitedFor(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, server *fakeredis.Server) {
		lease := func(sidecar uint32, left time.Duration) cache.Lease {
			server.Answer(fmt.Sprintf("*2\r\n+%s-\r\n:%d\r\n", hexToken(uint64(sidecar)<<32|1), left.Milliseconds()))
			leases, _ := c.Lease(t.Context(), []cache.Key{testKey})
			return leases[0]
		}
		if own := lease(c.self, time.Minute); own.Void || own.RemoteLoad != nil {
			t.Errorf("its own lease is %+v", own)
		}
		if abandoned := lease(c.self+1, time.Minute-leaseWaitTimeout); !abandoned.Void || abandoned.RemoteLoad != nil {
			t.Errorf("an old lease is %+v", abandoned)
		}
		for _, end := range []func(){func() { c.OnInvalidate([]byte(c.locateKey(testKey).lease)) }, func() { time.Sleep(leasePoll + 1) }} {
			load := lease(c.self+1, time.Minute).RemoteLoad
			if load.Done() {
				t.Fatal("the lease is not waited for")
			}
			end()
			if !load.Done() || !errors.Is(load.Err, cache.ErrRetry) {
				t.Errorf("the wait did not end: %v", load.Err)
			}
		}
	})
}

func TestApplyRevokesTheLeaseFirstAndReportsWhatItMissed(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, server *fakeredis.Server) {
		loc := c.locateKey(testKey)
		server.Answer(":1\r\n")
		out := c.Apply(Drops{Keys: []cache.Key{testKey}})
		if got := server.Commands(); !slices.EqualFunc(got, []string{"DEL " + loc.lease, "EXISTS " + loc.record, "EVAL"}, strings.HasPrefix) || out.Err != nil || !out.Reached["a:1"] {
			t.Errorf("got %+v from %.60q", out, got)
		}
		server.SetDown(true)
		if out := c.Apply(Drops{Keys: []cache.Key{testKey}}); out.Err == nil || !slices.Contains(out.Missed, loc.slot) {
			t.Errorf("got %+v from a server that is down", out)
		}
	})
}
