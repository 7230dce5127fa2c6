package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

func testNode() *Node {
	n := &Node{opts: &Options{ServerChanged: syncx.NewSignal()}, conns: map[*Conn]Use{}, shared: map[SharedKey]*Conn{}}
	n.Identity.Store(new(Identity))
	return n
}

// testConn is past its handshake and has no socket. A test takes the steps of its writer and reader.
func testConn(t *testing.T, n *Node, use Use) (*Conn, *writer, *reader) {
	t.Helper()
	cn := &Conn{Node: n, use: use, HandshakeDone: make(chan struct{}), wake: syncx.NewSignal()}
	cn.Ctx, cn.fail = context.WithCancelCause(t.Context())
	close(cn.HandshakeDone)
	n.conns[cn] = use
	return cn, &writer{conn: cn}, &reader{conn: cn, buf: make([]byte, 0, 64)}
}

func send(cn *Conn, requests ...Words) *Batch {
	batch := NewBatch(syncx.NewSignal(), nil, false, false)
	for _, request := range requests {
		batch.Add(request)
	}
	cn.Send(batch)
	return batch
}

// feed gives a reader a stream, at most step bytes at a time.
func feed(t *testing.T, r *reader, stream string, step int) {
	t.Helper()
	for stream != "" {
		n := copy(r.room(), stream[:min(step, len(stream))])
		if err := r.received(n); err != nil {
			t.Fatal(err)
		}
		stream = stream[n:]
	}
}

func repliesOf(batch *Batch) string { return fmt.Sprintf("%q", batch.Replies(0, batch.Received())) }

func TestRepliesReachTheirBatchesHoweverTheyAreCut(t *testing.T) {
	const push = ">2\r\n+invalidate\r\n_\r\n"
	for step := 1; step < 60; step++ {
		cn, w, r := testConn(t, testNode(), Stateless)
		var pushes []string
		cn.SetOnPush(func(push Reply) { pushes = append(pushes, string(push)) })
		first, second := send(cn, Words{"A"}, Words{"B"}), send(cn, Words{"C"})
		w.take()
		if want := "*1\r\n$1\r\nA\r\n*1\r\n$1\r\nB\r\n*1\r\n$1\r\nC\r\n"; string(w.buf) != want {
			t.Fatalf("one write has %q, want %q", w.buf, want)
		}
		feed(t, r, "$2\r\n>>\r\n"+push+"-ERR b\r\n*1\r\n:3\r\n", step)
		got := repliesOf(first) + repliesOf(second)
		if got != `["$2\r\n>>\r\n" "-ERR b\r\n"]["*1\r\n:3\r\n"]` || !first.Done.Load() || !second.Done.Load() || !slices.Equal(pushes, []string{push}) {
			t.Fatalf("in steps of %d: got %s and pushes %q", step, got, pushes)
		}
	}
}

func TestLargeValuesGoBothWays(t *testing.T) {
	cn, w, r := testConn(t, testNode(), Stateless)
	value := strings.Repeat("v", 4*largeBytes)
	batch := NewBatch(syncx.NewSignal(), nil, false, false)
	batch.AddCommand([][]byte{[]byte("ECHO"), []byte(value)})
	cn.Send(batch)
	if w.take() != batch || len(w.buf) != 0 {
		t.Error("a large request was copied")
	}
	feed(t, r, fmt.Sprintf("$%d\r\n%s\r\n", len(value), value), 5000)
	if !batch.Done.Load() || batch.Reply(0).Text() != value {
		t.Error("the reply differs")
	}
}

func TestRepliesOverTheLimitAreDiscarded(t *testing.T) {
	cn, w, r := testConn(t, testNode(), Stateless)
	greedy := NewBatch(syncx.NewSignal(), func(int, bool) bool { return false }, false, false)
	greedy.Add(Words{"INCR", "n"}, Words{"GET", "large"}, Words{"INCR", "n"})
	cn.Send(greedy)
	next := send(cn, Words{"PING"})
	w.take()
	feed(t, r, ":1\r\n$200000\r\n"+strings.Repeat("v", 200000)+"\r\n:2\r\n+PONG\r\n", 5000)
	if want := fmt.Sprintf("%q", []Reply{Reply(":1\r\n"), NoRoom, Reply(":2\r\n")}); repliesOf(greedy) != want || cap(greedy.in) > Unreserved || next.Reply(0).Text() != "PONG" {
		t.Errorf("got %v and %d replies, and then %s", greedy.Err, greedy.Received(), repliesOf(next))
	}
}

func TestRepliesAreReservedAndAllIsGivenBack(t *testing.T) {
	for seed := range uint64(40) {
		random, reserved := rand.New(rand.NewPCG(seed, 0)), 0
		limit := random.IntN(4 * largestBuffer)
		batch := NewBatch(syncx.NewSignal(), func(bytes int, _ bool) bool {
			fits := reserved+bytes <= limit
			if fits {
				reserved += bytes
			}
			return fits
		}, false, false)
		var replies []string
		for i := range 12 {
			size, count := 1<<random.IntN(19)+i, 1+random.IntN(20)
			replies = append(replies, fmt.Sprintf("*%d\r\n", count)+strings.Repeat(fmt.Sprintf("$%d\r\n%s\r\n", size, strings.Repeat("v", size)), count))
			batch.Add(Words{"MGET"})
		}
		cn, w, r := testConn(t, testNode(), Stateless)
		cn.Send(batch)
		w.take()
		feed(t, r, strings.Join(replies, ""), 1+random.IntN(1<<17)+1000)
		kept := 0
		for i, want := range replies {
			if got := batch.Reply(i); string(got) == want {
				kept += len(got)
			} else if !got.IsNoRoom() || len(want) <= shortReply/2 {
				t.Fatalf("seed %d: reply %d is %.40q, want %.40q", seed, i, got, want)
			}
		}
		if kept > reserved+Unreserved+len(replies)*shortReply {
			t.Errorf("seed %d: %d bytes are kept and %d reserved", seed, kept, reserved)
		}
		recycle(batch)
		if reserved != 0 {
			t.Errorf("seed %d: %d bytes are left", seed, reserved)
		}
	}
}

func TestUnaskedReplyIsAnError(t *testing.T) {
	_, _, r := testConn(t, testNode(), Stateless)
	if _, err := r.consume([]byte("+OK\r\n")); err == nil {
		t.Error("got no error")
	}
}

func TestRetireWaitsForBatchesInFlight(t *testing.T) {
	cn, w, r := testConn(t, testNode(), Stateless)
	early := send(cn, Words{"PING"})
	w.take()
	cn.Retire()
	if late := send(cn, Words{"PING"}); cn.Ctx.Err() != nil || !errors.Is(late.Err, ErrRetired) || late.Written {
		t.Fatalf("the connection has %v, and a later batch %v", cn.Ctx.Err(), late.Err)
	}
	feed(t, r, "+PONG\r\n", 64)
	if early.Err != nil || early.Received() != 1 || cn.Ctx.Err() == nil {
		t.Errorf("the batch has %v, and the connection %v", early.Err, cn.Ctx.Err())
	}
}

func TestWithdrawTakesOnlyTheSendersFromALongQueue(t *testing.T) {
	cn, _, _ := testConn(t, testNode(), Stateless)
	mine := send(cn, Words{"PING"})
	if cn.Withdraw(mine.waker); mine.Done.Load() {
		t.Fatal("a batch was withdrawn from a short queue")
	}
	other := send(cn, Words{"ECHO", strings.Repeat("v", 2<<20)})
	if cn.Withdraw(mine.waker); !errors.Is(mine.Err, ErrClosed) || other.Done.Load() {
		t.Errorf("the sender's has %v, and the other %v", mine.Err, other.Err)
	}
}

type recordingFill struct{ replies string }

func (f *recordingFill) Complete(batch *Batch) { f.replies = repliesOf(batch) }

func TestTheReaderCompletesFills(t *testing.T) {
	cn, w, r := testConn(t, testNode(), Stateless)
	batch, fill := send(cn, Words{"PING"}), new(recordingFill)
	batch.Fills = append(batch.Fills, fill)
	w.take()
	if feed(t, r, ":1\r\n", 64); fill.replies != `[":1\r\n"]` {
		t.Errorf("got %s", fill.replies)
	}
}
