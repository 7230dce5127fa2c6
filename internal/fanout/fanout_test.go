package fanout

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
)

const megabyte = 1 << 20

// newPool has room for 8 MB of messages, or for one of a little more.
func newPool(closeStalled func() time.Duration) *Pool {
	p := &Pool{
		Memory: memory.New(128 * megabyte), Buffered: new(atomic.Int64), Limit: new(atomic.Int64),
		CloseStalled: closeStalled, Log: slog.New(slog.DiscardHandler),
	}
	p.Limit.Store(16 * megabyte)
	p.Init()
	return p
}

func TestEqualMessagesAreChargedOnceUntilTheLastEnds(t *testing.T) {
	p, content := newPool(nil), bytes.Repeat([]byte("m"), Large)
	first, second, other := p.Share(content), p.Share(content), p.Share(append(content[1:], 'n'))
	if first != second || first == other || p.Buffered.Load() != 2*Large {
		t.Fatalf("%d bytes are charged", p.Buffered.Load())
	}
	other.End()
	first.End()
	if p.Buffered.Load() != Large {
		t.Errorf("%d bytes are charged for one message", p.Buffered.Load())
	}
	second.End()
	if p.Buffered.Load() != 0 || len(p.interned) != 0 {
		t.Errorf("%d bytes and %d messages are left", p.Buffered.Load(), len(p.interned))
	}
}

func TestStalledClientsGoOnlyForAMessageThatDoesNotFit(t *testing.T) {
	var closings int
	p := newPool(func() time.Duration {
		closings++
		return 0
	})
	if p.New(3*megabyte) == nil || p.New(5*megabyte) == nil || closings != 0 {
		t.Fatal("messages that fit were refused, or cost a client")
	}
	if p.New(megabyte) != nil || closings != 1 || p.Buffered.Load() != 8*megabyte {
		t.Errorf("one too many was let in: %d bytes are charged", p.Buffered.Load())
	}
}

func TestSendersWaitForReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(func() time.Duration { return StalledAfter / 2 })
		time.AfterFunc(StalledAfter, p.New(8*megabyte).End)
		var published *Message
		p.Pace(8*megabyte, 1, func() {}, func() { published = p.New(8 * megabyte) })
		if published == nil {
			t.Fatal("the publisher did not wait")
		}
		if _, _, err := p.Receive(t.Context(), megabyte); !errors.Is(err, ErrNoRoom) {
			t.Errorf("with no room ever, got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), StalledAfter)
		defer cancel()
		if _, _, err := p.Receive(ctx, megabyte); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after the connection's end, got %v", err)
		}
		time.AfterFunc(StalledAfter, published.End)
		_, done, err := p.Receive(t.Context(), megabyte)
		if err != nil {
			t.Fatal(err)
		}
		done()
		if p.Buffered.Load() != 0 {
			t.Errorf("%d bytes are left", p.Buffered.Load())
		}
	})
}

func TestAPublisherThatIsPacedDrainsItsOwnCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, copies := newPool(nil), 4*megabyte
		p.CountCopies(copies)
		p.Pace(10, 1, func() {
			p.CountCopies(-copies)
			copies = 0
		}, func() {
			if copies != 0 {
				t.Error("it went ahead of them")
			}
		})
	})
}

func TestAPublisherIsRefusedQuicklyIfWaitingWillNotHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(func() time.Duration { return 0 }) // its holder reads, though slowly
		waitFor := func(size int) time.Duration {
			began := time.Now()
			p.Pace(size, 1, func() {}, func() {})
			return time.Since(began)
		}
		held := p.New(8 * megabyte)
		if tooLarge, first, next := waitFor(20*megabyte), waitFor(megabyte), waitFor(megabyte); tooLarge+next > 0 || first == 0 || first > StalledAfter/4 {
			t.Errorf("publishers waited %v, %v and %v", tooLarge, first, next)
		}
		held.End()
		time.AfterFunc(100*time.Millisecond, p.New(8*megabyte).End)
		if waited := waitFor(megabyte); waited < 100*time.Millisecond {
			t.Errorf("after a message was read, a publisher waited only %v", waited)
		}
	})
}
