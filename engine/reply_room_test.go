package engine

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A quietHost belongs to a client that runs transactions.
type quietHost struct{ store.Host }

func (quietHost) Record(*store.Call, []byte, bool) {}

func (c *crampedEngine) session() *session {
	s, _ := c.Open(&store.Client{ID: 1, Host: quietHost{}}).(*session)
	return s
}

func execOf(requests ...string) []store.Call {
	exec := batchOf("EXEC")
	exec[0].Queued = batchOf(requests...)
	return exec
}

func TestPreviewsChangeNothing(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	for _, request := range []string{
		"SET s text", "RPUSH l 1 2 3", "SADD few a b c", "ZADD z 1 a 2 b", "HSET h f v", "GEOADD g 1 1 a",
		"XADD x 1-1 f v", "XADD x 2-1 f v", "XGROUP CREATE x g 0", "XREADGROUP GROUP g c COUNT 1 STREAMS x >",
	} {
		c.do("%s", request)
	}
	for i := range 200 {
		c.do("SADD many m%d", i)
	}
	writes := batchOf(
		"SET s new GET", "GETSET s new", "GETDEL s", "GETEX s EX 9", "LPOP l", "RPOP l 2", "BLPOP l 0", "BRPOP l 0", "LMPOP 1 l LEFT",
		"BLMPOP 0 1 l LEFT", "LMOVE l m LEFT LEFT", "BLMOVE l m LEFT LEFT 0", "RPOPLPUSH l m", "BRPOPLPUSH l m 0",
		"SPOP few", "SPOP few 2", "SPOP few 3", "SPOP many 2", "SPOP many 100", "ZPOPMIN z", "ZPOPMAX z 2", "BZPOPMIN z 0", "BZPOPMAX z 0",
		"ZMPOP 1 z MIN", "BZMPOP 0 1 z MAX", "HGETDEL h FIELDS 1 f", "HGETEX h EX 9 FIELDS 1 f", "SORT l", "GEORADIUS g 1 1 9 km",
		"GEORADIUSBYMEMBER g a 9 km", "XREADGROUP GROUP g other STREAMS x >", "XCLAIM x g other 0 1-1", "XAUTOCLAIM x g other 0 0",
	)
	for _, spec := range command.All() {
		if spec.Is(command.Write) && c.served[spec.ID].Preview != nil && !slices.ContainsFunc(writes, func(call store.Call) bool { return call.Spec == spec }) {
			t.Errorf("%s has a preview that is not tried", spec)
		}
	}
	read := func() (all string) {
		for key := range strings.FieldsSeq("s l few many z h g x") {
			all += c.do("DUMP %s", key) + c.do("PTTL %s", key)
		}
		return all + c.do("DBSIZE")
	}
	s, before := c.session(), read()
	s.tx.Out = new(resp.Writer)
	c.conn.Exclusively(func() {
		stats := c.ks.Stats
		for i := range writes {
			if s.measureReplies(writes[i:i+1], memory.Unlimited) == 0 {
				t.Errorf("%s has no reply", writes[i].Args)
			}
		}
		s.measureReplies(batchOf("SET s new", "SORT l STORE m", "GEORADIUS g 1 1 9 km STORE m", "BLPOP none 0", "GET none"), memory.Unlimited)
		if now := c.ks.Stats; now.Changes != stats.Changes || now.Hits != stats.Hits || now.Misses != stats.Misses {
			t.Errorf("the counters went from %+v to %+v", stats, now)
		}
	})
	if read() != before {
		t.Error("the values changed")
	}
}

func TestATransactionIsWeighedByItsReplies(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	budget, large := c.ks.Memory.Budget, strings.Repeat("v", 600_000)
	budget.SetLimit(2 * memory.Minimum)
	c.do("HSET h small 1 large %s", large)
	c.do("RPUSH l %s%s", large, strings.Repeat(" a", 100))
	c.do("SELECT 1")
	c.do("SET elsewhere %s", large)
	s := c.session()
	for request, want := range map[string]string{
		"HGET h small": "*101\r\n", "LPOP l": "*101\r\n", "HGET h large": "-" + string(errExecTooMuch), "GET elsewhere": "-" + string(errExecTooMuch),
	} {
		requests := append([]string{"SELECT 0"}, slices.Repeat([]string{request}, 100)...)
		if request == "GET elsewhere" {
			requests[0] = "SELECT 1"
		}
		if got := repliesTo(s, execOf(requests...))[0]; !strings.HasPrefix(got, want) || strings.Contains(got, "-"+string(cmd.ErrTooMuch)) {
			t.Errorf("%s: %.100q", request, got)
		}
	}
}

func TestACallThatNeedsACollectionGivesUpTheLock(t *testing.T) {
	large := strings.Repeat("v", 600_000)
	compressed := rdb.AppendCount(rdb.AppendCount([]byte{byte(rdb.TypeString), 0xc3}, 2+3*3000), 1+264*3000)
	compressed = rdb.Seal(append(append(compressed, 0, 'v'), bytes.Repeat([]byte{0xe0, 0xff, 0}, 3000)...), rdb.Common)
	restore := batchOf("RESTORE r 0 payload")
	restore[0].Args[3] = compressed
	for name, call := range map[string][]store.Call{
		"a reply": batchOf("LPOP l"), "working memory": batchOf("SORT l ALPHA"), "data": batchOf("SETRANGE s 9000000 x"),
		"a transaction's reply": execOf("LPOP l"), "a transaction's working memory": execOf("SORT l ALPHA LIMIT 0 0 STORE m"),
		"a compressed payload": restore, "pending entries": batchOf("XREADGROUP GROUP g c STREAMS x >"),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrampedEngine(t, "noeviction")
			budget, s := c.ks.Memory.Budget, c.session()
			budget.SetLimit(1 << 30)
			defer budget.Enforce()()
			for range 8 { // the shares shrink with the limit
				budget.SetLimit(budget.Limit() - budget.DataRoom() + 32<<20)
			}
			c.do("RPUSH l %s%s", large, strings.Repeat(" a", 999))
			c.do("XGROUP CREATE x g 0 MKSTREAM")
			for range 10_000 {
				c.do("XADD x * f v")
			}
			c.ks.Lock() // the background work would collect too
			passing := make([]byte, 64<<20)
			budget.MeasureNow()
			var out resp.Writer
			s.tx.Out, out.Guard, c.ks.Running = &out, s, &s.tx
			if done, _ := s.runBatch(slices.Clone(call), c.ks.Tick()); done > 0 || !s.postponed || out.Len() > 0 {
				t.Errorf("it was not postponed: %.100q", out.Buf)
			}
			s.postponed, s.lastAttempt = false, true
			if s.runBatch(slices.Clone(call), c.ks.Tick()); !strings.Contains(string(out.Buf), "OOM") {
				t.Errorf("its last attempt gave %.100q", out.Buf)
			}
			if !budget.IsRoomUnverified() || !budget.WouldCollectFor(1<<20) {
				t.Error("garbage was collected under the lock")
			}
			runtime.KeepAlive(passing)
			s.lastAttempt, s.shortage = false, shortage{}
			c.ks.Unlock()
			if reply := repliesTo(s, call)[0]; strings.Contains(reply, "OOM") {
				t.Errorf("%s once the memory is garbage", reply)
			}
		})
	}
}

func TestWeighingWithoutLookupsBoundsTheReplies(t *testing.T) {
	gets := batchOf(slices.Repeat([]string{"GET k"}, 20)...)
	for _, size := range []int{0, 100, 10_000, 100_000} {
		for _, writes := range []string{"SET k %s", "SET k v,APPEND k %s", "SET j %s,RENAME j k", "SELECT 1,SET k %s,MOVE k 0", "SELECT 1,SET k %s,SWAPDB 0 1"} {
			c := newCrampedEngine(t, "noeviction")
			for write := range strings.SplitSeq(fmt.Sprintf(writes, strings.Repeat("v", size+1)), ",") {
				c.do("%s", write)
			}
			s := c.session()
			s.tx.Out = new(resp.Writer)
			c.conn.Exclusively(func() {
				bound := replyPerStoredByte*s.weighKeys(gets) + int64(smallReply*len(gets))
				if exact := s.measureReplies(gets, memory.Unlimited); bound < exact || exact < int64(size*len(gets)) {
					t.Errorf("after %s of %d bytes, the replies take %d and their bound is %d", writes, size, exact, bound)
				}
			})
		}
	}
}

func TestGarbageInTheClientsRoomRefusesNoReply(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	budget := c.enforce(t, 64<<20)
	c.do("SETRANGE s 10000000 x")
	budget.VerifyRoom()
	c.conn.Exclusively(func() { // as a script's string would
		passing := make([]byte, budget.BufferCeiling()-2<<20)
		budget.MeasureNow()
		runtime.KeepAlive(passing)
	})
	if reply := c.do("GET s"); !strings.HasPrefix(reply, "$") {
		t.Errorf("%.100s", reply)
	}
}

func TestAWholeCollectionsReplyIsAllocatedOnce(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	c.ks.Memory.Budget.SetLimit(1 << 30)
	for i := range 40_000 {
		c.do("HSET h field:%d %s", i, kilobyte[:100])
		c.do("XADD x 1700000000000-%d kind order body %s", i, kilobyte[:40])
	}
	s := c.session()
	for _, request := range []string{
		"HGETALL h", "XRANGE x - +", "XREVRANGE x + -", "XRANGE x - + COUNT 20000", "XREVRANGE x + 1700000000000-20000", "XREAD STREAMS x 0",
	} {
		var out resp.Writer
		if taken := allocatedBy(func() { s.Do(batchOf(request), &out) }); out.Len() < 1<<20 || taken > out.Len()/2*3 {
			t.Errorf("%s allocated %d bytes for a reply of %d", request, taken, out.Len())
		}
	}
}
