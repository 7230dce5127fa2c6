package proxy_test

import (
	"io"
	"log/slog"
	"math"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// AllocsPerRun counts every goroutine, so this covers the whole way: the read from the socket, the engine and the write.
func TestGetAndSetAllocateNothingFromTheSocketOn(t *testing.T) {
	// The average is rounded down, and the least of several is taken, since background work counts too.
	runs, tries := 200, 3
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		runs, tries = 1, 100 // sync.Pool then drops a quarter of its items at random
	}
	store := engine.New(engine.Options{})
	t.Cleanup(store.Close)
	s := proxy.New(proxy.Options{Store: store, Log: slog.New(slog.DiscardHandler)})
	commands.Register(s)
	t.Cleanup(s.Close)
	listener, err := wire.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(listener, nil)
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.SetDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		t.Fatal(err)
	}

	const set, get, ok, value = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5\r\nvalue\r\n", "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "+OK\r\n", "$5\r\nvalue\r\n"
	for _, c := range []struct {
		name, request, reply string
		pipelined            int
	}{
		{"SET", set, ok, 1},
		{"GET", get, value, 1},
		{"GET of a missing key", "*2\r\n$3\r\nGET\r\n$1\r\nx\r\n", "$-1\r\n", 1},
		{"pipelined SETs", set, ok, 16},
		{"pipelined GETs", get, value, 16},
		{"SETs and GETs in turn", set + get, ok + value, 8},
	} {
		request, want := []byte(strings.Repeat(c.request, c.pipelined)), strings.Repeat(c.reply, c.pipelined)
		got := make([]byte, len(want))
		roundTrip := func() {
			if _, err := client.Write(request); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(client, got); err != nil || string(got) != want {
				t.Fatalf("%s: got %q, %v", c.name, got, err)
			}
		}
		n := math.Inf(1)
		for range tries {
			n = min(n, testing.AllocsPerRun(runs, roundTrip))
		}
		if n > 0 {
			t.Errorf("%s: %v allocations for each round trip", c.name, n)
		}
	}
}
