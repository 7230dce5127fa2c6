package engine

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func batchOf(requests ...string) []store.Call {
	calls := make([]store.Call, len(requests))
	for i, request := range requests {
		args := bytes.Fields([]byte(request))
		calls[i].Request = store.Request{Spec: command.Lookup(args[0]), Args: args}
	}
	return calls
}

// repliesTo runs a whole batch, and returns each call's reply as its result places it.
func repliesTo(conn store.Conn, calls []store.Call) (replies []string) {
	var out resp.Writer
	for rest := calls; len(rest) > 0; {
		done, _ := conn.Do(rest, &out)
		rest = rest[done:]
	}
	for _, call := range calls {
		replies = append(replies, strings.TrimSpace(string(out.Buf[call.Result.Start:call.Result.End])))
	}
	return replies
}

func TestAnAbortedReplyLeavesItsNeighboursAlone(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	budget := c.ks.Memory.Budget
	budget.SetLimit(2 * memory.Minimum)
	c.do("HSET h small 1 large %s", strings.Repeat("v", 600_000))
	budget.Charge(budget.Spare() - 100_000)
	got := repliesTo(c.conn, batchOf("HLEN h", "HSTRLEN h small", "HGET h large", "STRLEN h", "HLEN h"))
	if want := []string{":2", ":1", "-" + string(cmd.ErrTooMuch), "-" + string(keyspace.ErrWrongType), ":2"}; !slices.Equal(got, want) {
		t.Errorf("the replies are %.100q", got)
	}
}

// A parkedHost belongs to a client that is blocked.
type parkedHost struct{ store.Host }

func (parkedHost) Wake()      {}
func (parkedHost) Gone() bool { return false }

func TestAWaiterIsServedBeforeTheNextCallOfABatch(t *testing.T) {
	c := newCrampedEngine(t, "noeviction")
	waiter, pop := c.Open(&store.Client{ID: 1, Host: parkedHost{}}), batchOf("BRPOPLPUSH jobs taken 0")
	if _, stop := waiter.Do(pop, new(resp.Writer)); stop != store.Waiting {
		t.Fatalf("the pop stops with %v", stop)
	}
	got := repliesTo(c.conn, batchOf("LLEN jobs", "RPUSH jobs a", "LLEN jobs", "LLEN taken"))
	got = append(got, repliesTo(waiter, pop)...)
	if !slices.Equal(got, []string{":0", ":1", ":0", ":1", "$1\r\na"}) {
		t.Errorf("the replies are %q", got)
	}
}
