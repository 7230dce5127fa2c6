package engine

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// enforce applies a limit that leaves about so much to spare. Only that limit starts a collection.
func (c *crampedEngine) enforce(t *testing.T, spare int64) *memory.Budget {
	percent := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	budget := c.ks.Memory.Budget
	budget.SetLimit(1 << 30)
	t.Cleanup(budget.Enforce())
	for range 4 { // the shares shrink with the limit
		budget.SetLimit(budget.Limit() - budget.Spare() + spare)
	}
	return budget
}

func forcedCollections() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}

// attemptBeside runs calls once, just after so much garbage was made.
func attemptBeside(s *session, garbage int, calls []store.Call) (reply string, postponed bool) {
	var out resp.Writer
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64)) // or the runtime would collect it
	runtime.KeepAlive(make([]byte, garbage))
	s.attempt(slices.Clone(calls), &out)
	postponed, s.postponed = s.postponed, false
	return string(out.Buf), postponed
}

func TestATransactionsWorkingMemoryIsAddedUp(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	c.enforce(t, 32<<20)
	c.do("RPUSH l%s", strings.Repeat(" 1", 40_000)) // 5 MB for each SORT
	s := c.session()
	for sorts, want := range map[int]string{3: "*4\r\n:1\r\n:1\r\n:1\r\n:1", 20: "-" + string(errExecTooMuch)} {
		if got := repliesTo(s, execOf(append(slices.Repeat([]string{"SORT l LIMIT 0 1 STORE m"}, sorts), "INCR runs")...))[0]; got != want {
			t.Errorf("%d sorts: %.200q", sorts, got)
		}
	}
	if got := c.do("GET runs"); got != "$1\r\n1" {
		t.Errorf("a discarded transaction ran: %q", got)
	}
}

func TestATransactionCollectsBeforeItBeginsOrNotAtAll(t *testing.T) {
	const spare = 64 << 20
	for name, exec := range map[string][]store.Call{
		"it reads what it stores": execOf("SETRANGE s 20000000 x", "GET s"),
		"working memory":          execOf(slices.Repeat([]string{"SORT l LIMIT 0 1 STORE m"}, 8)...),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrampedEngine(t, "noeviction")
			c.enforce(t, spare)
			c.do("RPUSH l%s", strings.Repeat(" 1", 40_000))
			s := c.session()
			if reply, postponed := attemptBeside(s, spare/2+spare/8, exec); !postponed || reply != "" {
				t.Errorf("it was not postponed: %.100q", reply)
			}
			s.shortage = shortage{}
			if reply := repliesTo(s, exec)[0]; strings.Contains(reply, "OOM") {
				t.Errorf("after a collection: %.100q", reply)
			}
		})
	}
}

func TestAReplyThatATransactionEnlargesForcesNoCollection(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	c.enforce(t, 64<<20)
	c.do("SETRANGE s 20000000 x")
	s := c.session()
	s.lastAttempt = true
	before := forcedCollections()
	reply, _ := attemptBeside(s, 30<<20, execOf("RENAME s t", "GET t", "INCR runs"))
	if forcedCollections() > before || !strings.HasPrefix(reply, "*3\r\n+OK\r\n-OOM") || !strings.HasSuffix(reply, ":1\r\n") {
		t.Errorf("%d collections, and %.100q", forcedCollections()-before, reply)
	}
}

func TestAScriptThatNeededMuchMemoryCollectsBeforeItsNextRun(t *testing.T) {
	const spare = 64 << 20
	c := newCrampedEngine(t, "noeviction")
	c.enforce(t, spare)
	s, eval := c.session(), func(size string) []store.Call { return batchOf("EVAL return#string.rep('v',ARGV[1]) 0 " + size) }
	if got := repliesTo(s, eval("25000000"))[0]; got != ":25000000" {
		t.Fatal(got)
	}
	if reply, postponed := attemptBeside(s, 0, eval("25000000")); !postponed || reply != "" {
		t.Errorf("it was not postponed: %.100q", reply)
	}
	s.shortage = shortage{}
	repliesTo(s, eval("1"))
	if reply, postponed := attemptBeside(s, spare/2, eval("1")); postponed {
		t.Errorf("it was postponed after a small run: %.100q", reply)
	}
}
