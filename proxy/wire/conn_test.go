package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/observe"
)

// A sizeSession answers each request with the size of its last argument, and a discarded one with -1.
type sizeSession struct{ conn Conn }

func (s *sizeSession) Work() (relaying bool) {
	c := &s.conn
	if c.IsDiscarding() {
		if errors.Is(c.SkipDiscarded(), resp.ErrIncomplete) {
			return false
		}
		c.Out.Int(-1)
	}
	for {
		args, size, err := c.Parser.Parse(nil, c.Unparsed())
		if err != nil {
			break
		}
		c.Consume(size)
		c.Out.Int(len(args[len(args)-1]))
	}
	c.Flush(Now)
	c.LimitInput(0)
	return false
}

func (*sizeSession) Pending() Pending             { return Pending{} }
func (*sizeSession) AcquireBuffers(bool) *Buffers { return new(Buffers) }
func (*sizeSession) ReleaseBuffers(bool)          {}
func (*sizeSession) Name() string                 { return "" }
func (*sizeSession) AbortTransaction()            {}
func (*sizeSession) OnKill()                      {}

// withConn serves one end of a pipe, on synctest's fake clock. send returns once the connection can do no more.
func withConn(t *testing.T, test func(c *Conn, send func(string))) (replies string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, running := new(sizeSession), new(sync.WaitGroup)
		g := &Group{
			Memory: memory.New(memory.Unlimited), Stats: new(observe.Stats), Log: slog.New(slog.DiscardHandler),
			Running: running, Conns: func() []*Conn { return []*Conn{&s.conn} },
		}
		g.Init(4<<20, false)
		ours, theirs := net.Pipe()
		s.conn.Init(g, NewSocket(theirs, &g.Limits), s, new(store.Client))
		running.Go(func() {
			defer s.conn.Close()
			s.conn.Serve()
		})
		running.Go(func() {
			all, _ := io.ReadAll(ours) // until the close below
			replies = strings.Join(strings.Fields(string(all)), " ")
		})
		test(&s.conn, func(bytes string) {
			_, _ = io.WriteString(ours, bytes) // fails once the connection is killed
			synctest.Wait()
		})
		_ = ours.Close()
		running.Wait()
		if g.Stats.Buffered.Load() != 0 || g.closingBytes.Load() != 0 || g.discardingBytes.Load() != 0 {
			t.Errorf("the group still counts %d buffered, %d closing and %d discarding bytes",
				g.Stats.Buffered.Load(), g.closingBytes.Load(), g.discardingBytes.Load())
		}
	})
	return replies
}

func request(size int) string {
	return fmt.Sprintf("*2\r\n$3\r\nSET\r\n$%d\r\n%s\r\n", size, strings.Repeat("v", size))
}

func TestRequestsMayComeInAnyPieces(t *testing.T) {
	for _, piece := range []int{7, 4096, 100_000, 1 << 20} {
		replies := withConn(t, func(_ *Conn, send func(string)) {
			for part := range slices.Chunk([]byte(request(1)+request(200_000)+request(0)+request(5000)), piece) {
				send(string(part))
			}
		})
		if replies != ":1 :200000 :0 :5000" {
			t.Errorf("pieces of %d bytes gave %q", piece, replies)
		}
	}
}

func TestADiscardedRequestFreesItsBufferAndLosesNoOther(t *testing.T) {
	replies := withConn(t, func(c *Conn, send func(string)) {
		large := request(1_000_000)
		send(request(1) + large[:600_000])
		if held := c.group.Stats.Buffered.Load(); held < 600_000 || !c.usage.requestDiscard() {
			t.Fatalf("%d bytes are charged, or cannot be discarded", held)
		}
		synctest.Wait()
		if held := c.group.Stats.Buffered.Load(); held > smallInput {
			t.Errorf("%d bytes are still charged", held)
		}
		send(large[600_000:] + request(2))
	})
	if replies != ":1 :-1 :2" {
		t.Errorf("got %q", replies)
	}
}

func TestInputPastItsLimitClosesTheConnection(t *testing.T) {
	replies := withConn(t, func(c *Conn, send func(string)) {
		send(request(1))
		send(request(3 << 20)[:3<<20])
		if !c.Killed() || c.group.Stats.InputOverruns.Load() != 1 {
			t.Error("an unfinished request of more than half the memory was kept")
		}
	})
	if replies != ":1" {
		t.Errorf("got %q", replies)
	}
}

func TestPinnedInputIsNeverOverwritten(t *testing.T) {
	var in input
	var parsed [][]byte
	for i := range 100 {
		space := in.space(true, 0)
		n := copy(space, bytes.Repeat([]byte{byte(i)}, 1500))
		in.filled(n)
		parsed, in.parsed = append(parsed, space[:n]), len(in.buf)
	}
	for i, request := range parsed {
		if bytes.Count(request, []byte{byte(i)}) != 1500 {
			t.Fatalf("request %d was overwritten", i)
		}
	}
}
