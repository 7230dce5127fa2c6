package engine

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// pin returns the unsent reply to a GET.
func (c *crampedEngine) pin(t *testing.T, key string) *resp.Writer {
	t.Helper()
	out := &resp.Writer{Borrows: true}
	c.conn.Do([]store.Call{{Request: store.Request{Spec: command.Get, Args: [][]byte{[]byte("GET"), []byte(key)}}}}, out)
	if !out.HasSegments() {
		t.Fatalf("the reply was copied: %.20q", out.Buf)
	}
	return out
}

func isBulkOf(value string, pieces [][]byte) bool {
	return string(bytes.Join(pieces, nil)) == fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
}

func TestAPinnedReplyOutlivesEveryChange(t *testing.T) {
	for _, size := range []int{arena.MinPinned, 70_000} {
		value, other := strings.Repeat("0123456789", size)[:size], strings.Repeat("x", size)
		for _, change := range []string{
			"SET k OTHER", "SET k OTHERx", "SET k short", "SETRANGE k 5 x", "SETBIT k 0 1", "BITFIELD k SET u8 8 0", "BITOP NOT k k",
			"APPEND k x;SETRANGE k 0 x", "APPEND k OTHER", "EXPIRE k 9", "EXPIRE k 0", "DEL k", "GETDEL k", "RENAME k j", "FLUSHALL",
			"GETEX k PX 9", "MOVE k 1", "SWAPDB 0 1;SELECT 1;SETRANGE k 0 x", "BITOP XOR k k k", "an eviction",
		} {
			c := newCrampedEngine(t, "allkeys-lru")
			c.do("SET k %s", value)
			first, second, ended := c.pin(t, "k"), c.pin(t, "k"), c.pin(t, "k")
			ended.Truncate(0)
			for request := range strings.SplitSeq(change, ";") {
				if request == "an eviction" {
					c.ks.Lock()
					c.ks.Eviction.EvictAny()
					c.ks.Unlock()
				} else if reply := c.do("%s", strings.Replace(request, "OTHER", other, 1)); reply[0] == '-' {
					t.Fatal(reply)
				}
			}
			c.do("SET j %s", other) // takes a block that is free
			c.do("FLUSHALL")
			c.ks.Lock()
			for c.ks.Objects.Collect(keyspace.EntriesPerStep) {
			}
			if used := c.ks.Arena.Used(); used != 0 {
				t.Errorf("%s: replies keep %d bytes of the arena", change, used)
			}
			c.ks.Unlock()
			for _, out := range []*resp.Writer{first, second} {
				if !isBulkOf(value, out.Hold(nil)) {
					t.Errorf("%s changed a reply of %d bytes", change, size)
				}
				out.Release()
				out.Truncate(0)
			}
		}
	}
}

func TestAWriteWaitsForAReplyThatIsBeingSent(t *testing.T) {
	c, value := newCrampedEngine(t, "noeviction"), strings.Repeat("a", 20_000)
	c.do("SET k %s", value)
	out, other, written := c.pin(t, "k"), c.pin(t, "k"), make(chan struct{})
	pieces := out.Hold(nil)
	other.Hold(nil)
	go func() {
		defer close(written)
		c.do("SETRANGE k 0 b")
	}()
	other.Release()
	other.Truncate(0)
	select {
	case <-written:
	case <-time.After(50 * time.Millisecond):
	}
	if !isBulkOf(value, pieces) {
		t.Error("the reply changed while it was held")
	}
	out.Release()
	<-written
	out.Truncate(0)
}

// Under persistence "always", any number of connections may wait with a reply that has not been sent.
func TestWaitingRepliesStayWithinTheBudget(t *testing.T) {
	const size, readers = 1 << 20, 20
	c, value := newCrampedEngine(t, "noeviction"), strings.Repeat("a", size)
	c.do("SET k %s", value)
	room := func() int64 { // with the data's part, which maintenance may adjust at any time
		c.ks.Lock()
		defer c.ks.Unlock()
		return c.ks.Memory.Budget.Spare() + c.ks.Arena.Ceiling
	}
	atFirst := room()

	var waiting []*resp.Writer
	for range readers {
		waiting = append(waiting, c.pin(t, "k"))
	}
	c.do("SETRANGE k 0 b")
	if taken := atFirst - room(); taken != size {
		t.Errorf("a write made copies of %d bytes for the readers of one value", taken)
	}
	for _, out := range waiting {
		if !isBulkOf(value, out.Hold(nil)) {
			t.Error("a reply changed")
		}
		out.Release()
		out.Truncate(0)
	}

	for i, out := range waiting { // these have no copy in common
		c.conn.Do([]store.Call{{Request: store.Request{Spec: command.GetRange, Args: bytes.Fields(fmt.Appendf(nil, "GETRANGE k %d -1", i))}}}, out)
	}
	c.do("SETRANGE k 99 b")
	if short := size - room(); short > 0 {
		t.Errorf("the copies took %d bytes more than were free", short)
	}
	for _, out := range waiting {
		out.Truncate(0)
	}
	if kept := atFirst - room(); kept != 0 {
		t.Errorf("%d bytes are still charged", kept)
	}
}
