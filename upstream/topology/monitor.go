// Package topology knows the upstream's servers. A Map says which shard serves each hash slot. A Monitor
// discovers that, from a Cluster, from Sentinels or from one server, and sends each node heartbeats,
// whose connections also bring the invalidations for L1. It sends no client's command.
package topology

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
)

// Options says where the upstream is.
type Options struct {
	Endpoint *endpoint.Endpoint
	TLS      *tls.Config                         // nil unless the endpoint asks for TLS
	Dial     func(addr string) (net.Conn, error) // nil for TCP
	// Timeout is how long a connection may stay silent, and how long commands wait out a failover.
	Timeout          time.Duration
	MaxLag           time.Duration
	ReadFromReplicas bool
	Log              *slog.Logger
}

// Hooks are a Monitor's calls to its owner. They may not block or call the Monitor.
type Hooks struct {
	// OnInvalidate gets each changed key that has a subscribed prefix. OnInvalidateAll says that any may have changed.
	OnInvalidate               func(key []byte)
	OnInvalidateAll            func()
	OnSwap, OnPrimariesChanged func()
}

// A Monitor keeps the Map and the nodes' health up to date. It is safe for concurrent use.
type Monitor struct {
	Options
	Ctx context.Context // ends with Close
	// Discovery has an error while no Map can be had, and Tracking while the upstream refuses CLIENT TRACKING.
	Discovery, Tracking client.Health
	// Swaps is what the primary last said of its count of SWAPDB.
	Swaps atomic.Pointer[string]

	hooks    Hooks
	nodeOpts client.Options
	started  time.Time
	stop     context.CancelFunc
	workers  sync.WaitGroup

	wantRefresh syncx.Signal
	// sentinelEpoch is that of the failover that the Map reflects. Only refreshLoop uses it.
	sentinelEpoch int64

	// mu guards nodes, and orders the writes to the rest.
	mu         sync.Mutex
	nodes      map[string]*client.Node
	current    atomic.Pointer[Map]
	prefixes   atomic.Pointer[[]string] // sorted, and none begins another
	validUntil atomic.Int64
}

// NewMonitor returns a Monitor with an empty Map.
func NewMonitor(opts Options) *Monitor {
	m := &Monitor{Options: opts, started: time.Now(), wantRefresh: syncx.NewSignal(), nodes: map[string]*client.Node{}}
	m.nodeOpts = client.Options{Timeout: opts.Timeout, TLS: opts.TLS, Dial: opts.Dial, Log: opts.Log, ServerChanged: m.wantRefresh}
	m.Ctx, m.stop = context.WithCancel(context.Background())
	m.current.Store(new(Map))
	m.prefixes.Store(new([]string))
	m.Discovery.Fail(client.ErrConnecting)
	return m
}

// Start connects in the background, for as long as it takes.
func (m *Monitor) Start(hooks Hooks) {
	m.hooks = hooks
	var sentinels []*client.Node
	if m.Endpoint.Service != "" {
		for _, addr := range m.Endpoint.Addrs {
			sentinels = append(sentinels, client.NewNode(m.Ctx, &m.nodeOpts, addr, m.Endpoint.SentinelLogin))
			m.workers.Go(func() { m.listenToSentinel(addr) })
		}
	}
	m.workers.Go(func() { m.refreshLoop(sentinels) })
}

// Close ends every connection.
func (m *Monitor) Close() {
	m.stop()
	m.workers.Wait()
}

// Map returns the current topology.
func (m *Monitor) Map() *Map { return m.current.Load() }

// Refresh asks for a new Map soon.
func (m *Monitor) Refresh() { m.wantRefresh.Wake() }

// Now is monotonic milliseconds, and above 0.
func (m *Monitor) Now() int64 { return int64(time.Since(m.started)/time.Millisecond) + 1 }

// Ready says why commands cannot be served now, or returns nil.
func (m *Monitor) Ready() error {
	cause, shards := m.Discovery.Cause(), m.Map().Shards // in this order, since the cause ends after the first Map has come
	if len(shards) == 0 {
		return fmt.Errorf("the upstream has not been reached: %w", cause)
	}
	for _, sh := range shards {
		if err := sh.Primary.Health.Cause(); err != nil {
			return fmt.Errorf("the upstream at %s: %w", sh.Primary.Addr, err)
		}
	}
	return nil
}

// AwaitReady waits until Ready returns nil, a first attempt has failed, or ctx ends.
func (m *Monitor) AwaitReady(ctx context.Context) {
	for errors.Is(m.Ready(), client.ErrConnecting) && syncx.Sleep(ctx, time.Millisecond) {
		continue
	}
}

// askAll runs ask for every primary at once. It returns the replies that came in time, and whether all did.
func askAll(t *Map, timeout time.Duration, ask func(*client.Node) []client.Reply) (replies []client.Reply, all bool) {
	answers, late := make(chan []client.Reply, len(t.Shards)), time.After(timeout)
	for _, sh := range t.Shards {
		go func() { answers <- ask(sh.Primary) }()
	}
	for range t.Shards {
		select {
		case answer := <-answers:
			replies = append(replies, answer...)
		case <-late:
			return replies, false
		}
	}
	return replies, true
}

// AskPrimaries sends one request to each primary that works, and returns the replies that came within a second.
func (m *Monitor) AskPrimaries(request ...string) []client.Reply {
	replies, _ := askAll(m.Map(), time.Second, func(n *client.Node) (answer []client.Reply) {
		if !n.Health.Failing() {
			answer, _ = n.SharedConn(client.SharedKey{}).Do(request)
		}
		return answer
	})
	return replies
}
