package engine

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A crampedEngine has about 4 MB for data, and a clock that moves only when told.
type crampedEngine struct {
	*Engine
	conn    store.Conn
	seconds atomic.Int64
}

func newCrampedEngine(t *testing.T, policy string) *crampedEngine {
	c, budget := new(crampedEngine), memory.New(memory.Minimum)
	budget.SetLimit(memory.Minimum - budget.DataRoom() + 4<<20)
	c.Engine = New(Options{Memory: budget, Eviction: policy, Clock: func() time.Time { return time.Unix(1_800_000_000+c.seconds.Load(), 0) }})
	c.conn = c.Open(new(store.Client))
	t.Cleanup(c.Close)
	return c
}

func (c *crampedEngine) do(format string, values ...any) string {
	args := bytes.Fields(fmt.Appendf(nil, format, values...))
	spec := command.Lookup(args[0])
	if len(spec.Subcommands) > 0 {
		spec = spec.Subcommand(args[1])
	}
	var out resp.Writer
	c.conn.Do([]store.Call{{Request: store.Request{Spec: spec, Args: args}}}, &out)
	return strings.TrimSpace(string(out.Buf))
}

func (c *crampedEngine) survivors(prefix string, keys int) (n int) {
	for i := range keys {
		if c.do("EXISTS %s%d", prefix, i) == ":1" {
			n++
		}
	}
	return n
}

var kilobyte = strings.Repeat("v", 1000)

func TestPoliciesChooseTheirVictims(t *testing.T) {
	const keys = 200
	// Of the keys that have no expiry time, are in use, and expire late: whether nearly all stay.
	for policy, want := range map[string][3]bool{
		"allkeys-lru": {false, true, false}, "allkeys-lfu": {false, true, false}, "allkeys-random": {false, false, false},
		"volatile-lru": {true, true, false}, "volatile-lfu": {true, true, false}, "volatile-random": {true, false, false},
		"volatile-ttl": {true, false, true},
	} {
		t.Run(policy, func(t *testing.T) {
			c := newCrampedEngine(t, policy)
			for i := range keys {
				c.do("SET lasting%d %s", i, kilobyte)
				c.do("SET used%d %s EX 100000", i, kilobyte)
				c.do("SET late%d %s EX 900000", i, kilobyte)
			}
			for i := range 10_000 {
				if c.do("GET used%d", i%keys); i%50 == 0 {
					c.seconds.Add(1)
				}
				if reply := c.do("SET filler%d %s EX 200000", i, kilobyte); reply != "+OK" {
					t.Fatal(reply)
				}
			}
			for i, prefix := range []string{"lasting", "used", "late"} {
				if n := c.survivors(prefix, keys); want[i] && n < keys*9/10 || !want[i] && n > keys/2 {
					t.Errorf("%d of %d %s keys are left", n, keys, prefix)
				}
			}
			if stats := c.Stats(); stats.Evicted < 6000 || stats.ReservedBytes > 4<<20 {
				t.Errorf("%d keys were evicted, and %d bytes are held", stats.Evicted, stats.ReservedBytes)
			}
		})
	}
}

func TestCopiesGoFirstAndDisplaceNothing(t *testing.T) {
	for _, policy := range []string{"noeviction", "allkeys-lru"} {
		c := newCrampedEngine(t, policy)
		for i := range 1000 {
			c.do("SET own%d %s", i, kilobyte)
		}
		for i := range 6000 {
			leases, _ := c.Rows().Lease(t.Context(), []cache.Key{{Name: fmt.Sprint("copy", i), Policy: 1}})
			if stored, _ := c.Rows().Fill(t.Context(), []cache.Fill{{Lease: leases[0], Value: cache.Value{Type: cache.String, Text: []byte(kilobyte)}}}); !stored[0] {
				t.Fatalf("%s: copy %d was not stored", policy, i)
			}
			c.seconds.Add(1)
		}
		written := 1000
		for ; c.Stats().EvictedCopies < 6000; written++ {
			if reply := c.do("SET own%d %s", written, kilobyte); reply != "+OK" && c.Stats().EvictedCopies < 6000 {
				t.Fatalf("%s: %s while copies are left", policy, reply)
			}
		}
		if n := c.survivors("own", written); n < written-5 {
			t.Errorf("%s: %d of the application's %d keys are left", policy, n, written)
		}
	}
}

func TestWritesWhoseReplyDoesNotFitChangeNothing(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	budget, large := c.ks.Memory.Budget, strings.Repeat("v", 600_000)
	budget.SetLimit(2 * memory.Minimum)
	c.do("SET string %s", large)
	c.do("RPUSH list %s", large)
	c.do("ZADD zset 1 %s", large)
	c.do("HSET hash f %s", large)
	c.do("XGROUP CREATE stream g 0 MKSTREAM")
	for i := range 600 {
		c.do("SADD set %d%s", i, kilobyte)
		c.do("XADD stream 1-%d f %s", i, kilobyte)
	}
	c.do("XREADGROUP GROUP g c COUNT 300 STREAMS stream >")
	read := func() string {
		return c.do("EXISTS string list zset hash") + c.do("HTTL hash FIELDS 1 f") + c.do("SORT set ALPHA") +
			c.do("XPENDING stream g - + 999") + c.do("XINFO GROUPS stream")
	}
	before := read()
	taken := budget.Spare() - 100_000
	budget.Charge(taken)
	for _, write := range []string{
		"GETDEL string", "SPOP set 599", "SPOP set 600", "BLPOP list 0", "BLMPOP 0 1 list LEFT", "BZPOPMIN zset 0", "BZMPOP 0 1 zset MAX",
		"XREADGROUP GROUP g c STREAMS stream >", "XREADGROUP GROUP g c STREAMS stream 0",
		"HGETDEL hash FIELDS 1 f", "HGETEX hash EX 100 FIELDS 1 f",
		"XCLAIM stream g other 0" + strings.Repeat(" 1-7", 300), "XAUTOCLAIM stream g other 0 0 COUNT 300",
	} {
		if reply := c.do("%s", write); reply != "-"+string(cmd.ErrTooMuch) {
			t.Errorf("%s: %.60q", write, reply)
		}
	}
	if budget.Charge(-taken); read() != before {
		t.Error("the values changed")
	}
}

func TestGarbageCostsNoKeys(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "noeviction"} {
		c := newCrampedEngine(t, policy)
		budget := c.ks.Memory.Budget
		budget.SetLimit(1 << 30)
		stop := budget.Enforce()
		for range 8 { // the shares shrink with the limit
			budget.SetLimit(budget.Limit() - budget.DataRoom() + 16<<20)
		}
		c.do("SET first %s", kilobyte)
		for _, write := range [][2]string{{"SET second v", "+OK"}, {"EXPIRE first 1000", ":1"}} {
			c.conn.Exclusively(func() { // as a script's tables would
				passing := make([]byte, 64<<20)
				budget.MeasureNow()
				runtime.KeepAlive(passing)
			})
			if reply := c.do("%s", write[0]); reply != write[1] || c.Stats().Evicted > 0 {
				t.Errorf("%s: %s gives %s after %d evictions", policy, write[0], reply, c.Stats().Evicted)
			}
		}
		stop()
	}
}

func TestEmptyPagesCostNoKeys(t *testing.T) {
	c := newCrampedEngine(t, "allkeys-lru")
	for size := 8; size < arena.MaxSlot; size += 8 + size/20 {
		c.do("SET growing %s", strings.Repeat("v", size))
	}
	for i := range 2500 {
		c.do("SET k%d %s", i, kilobyte)
	}
	if evicted := c.Stats().Evicted; evicted > 0 {
		t.Errorf("%d keys were evicted", evicted)
	}
}

func TestSortIsWeighedByWhatItStores(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	c.do("SET value1 %s", strings.Repeat("v", 100_000))
	c.do("HSET row1 f %s", strings.Repeat("v", 100_000))
	c.do("RPUSH ids%s", strings.Repeat(" 1", 100))
	for options, want := range map[string]string{
		"GET value*": "-" + string(memory.ErrFull), "BY nosort GET row*->f": "-" + string(memory.ErrFull),
		"GET value* LIMIT 0 5": ":5", "BY nosort DESC GET row*->f LIMIT 3 5": ":5", "GET absent* GET #": ":200",
	} {
		if reply := c.do("SORT ids %s STORE result", options); reply != want {
			t.Errorf("%s: got %s, want %s", options, reply, want)
		}
	}
}

func TestFrequencyGrowsAndWearsOff(t *testing.T) {
	c := newCrampedEngine(t, "allkeys-lfu")
	c.do("SET k v")
	first := c.do("OBJECT FREQ k")
	c.do("GET k")
	used := c.do("OBJECT FREQ k")
	c.seconds.Add(4 * 60)
	if got := first + used + c.do("OBJECT FREQ k"); got != ":5:6:2" {
		t.Errorf("the counts were %s", got)
	}
}

func TestCompactionKeepsEveryType(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	c.ks.Memory.Budget.SetLimit(memory.Unlimited)
	const keys = 24
	for key := range keys {
		c.do("BF.RESERVE bloom%d 0.01 9000", key)
	}
	for i := range 700 * keys {
		for _, write := range []string{
			"ZADD zset%d %[2]d m%[2]d", "HSET hash%d f%[2]d v", "SADD set%d m%[2]d", "RPUSH list%d 0123456789012345678901234567890%[2]d",
			"XADD stream%d %[2]d-1 f v", "BF.ADD bloom%d %[2]d",
		} {
			c.do(write, i%keys, i)
		}
	}
	kinds := []string{"zset", "hash", "set", "list", "stream", "bloom"}
	read := func() (all string) {
		for key := 0; key < keys; key += 6 {
			for _, read := range []string{
				"ZRANGE zset%d 0 -1 WITHSCORES", "ZRANK zset%d m120", "HMGET hash%d f0 f6 f12 f18", "SORT set%d ALPHA", "LRANGE list%d 0 -1",
				"XRANGE stream%d - +", "DUMP bloom%d",
			} {
				all += c.do(read, key)
			}
		}
		return all
	}
	before := read()
	for key := range keys {
		for _, kind := range kinds {
			if key%6 != 0 {
				c.do("DEL %s%d", kind, key)
			}
		}
	}
	c.conn.Exclusively(func() {
		for more := true; more; {
			more = c.ks.Objects.Collect(keyspace.EntriesPerStep)
		}
		for range 2 { // one may have been under way
			c.ks.Memory.CompactFor(math.MaxInt64)
		}
		if waste := c.ks.Arena.Waste(); waste > 0 {
			t.Errorf("%d bytes of holes are left", waste)
		}
	})
	for i := range 3000 { // overwrites whatever was left behind
		c.do("SET filler%d %s", i, kilobyte)
	}
	if read() != before {
		t.Error("the values changed")
	}
}
