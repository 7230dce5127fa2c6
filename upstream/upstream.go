// Package upstream makes a Redis or Valkey that others share the store behind the proxy, whether it
// stands alone, is watched by Sentinels or is a Cluster. Clients see one plain server.
//
// Ordinary commands of all clients share a few pipelined connections, and their replies are relayed
// as they came. Whatever gives a connection state, or makes it wait, gets one of its own.
//
// It implements cache.RowCache for read-through, but knows nothing of MySQL or its binlog.
// Connections are in package client, and the slot map is in package topology.
package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Options sets up a Store.
type Options struct {
	Endpoint *endpoint.Endpoint
	TLS      *tls.Config // nil unless the endpoint asks for TLS
	// Timeout is how long a connection may stay silent, and how long commands wait out a failover.
	Timeout time.Duration
	// Connections is how many shared connections a node gets for each database and protocol in use.
	// With 0 it follows the number of processors.
	Connections      int
	ReadFromReplicas bool

	L1       *l1.Cache // nil for none
	MaxLag   time.Duration
	Policies *policy.Set
	// Disabled are the commands that scripts must not call.
	Disabled []*command.Spec

	// Copies is nil unless rows are kept in the upstream.
	Copies *CopyOptions
	Log    *slog.Logger
}

// Store implements store.Store and store.Remote. It is safe for concurrent use.
type Store struct {
	opts     Options
	nodeOpts client.Options
	started  time.Time
	ctx      context.Context // ends with Close
	stop     context.CancelFunc
	workers  sync.WaitGroup

	topology    atomic.Pointer[topology.Map]
	found       chan struct{} // closed once the first search for the upstream has ended
	wantRefresh syncx.Signal
	discovery   client.Health // while no topology can be had
	// sentinelEpoch is that of the failover that the topology reflects. Only the topology refresh uses it.
	sentinelEpoch int64

	mu       sync.Mutex
	nodes    map[string]*client.Node
	sessions map[int64]*session
	tracking map[int64]*tracking // of the clients that track keys

	near         nearCache
	catalog      catalog
	names        clientNames
	databases    sync.Map    // the numbers that SELECT has accepted
	allowsMulti  atomic.Bool // once a transaction has been accepted
	copies       copyState
	scripts      scriptState
	version      atomic.Pointer[string] // for Status
	failures     atomic.Int64           // commands that got the sidecar's error in place of a reply
	hits, misses atomic.Int64           // of the reads that it relayed
	nextAffinity atomic.Uint32          // spreads clients over the shared connections
}

// New returns a Store at once, which connects for as long as it takes.
func New(opts Options) *Store {
	if opts.Connections == 0 {
		opts.Connections = min(max(runtime.GOMAXPROCS(0)/2, 1), 4)
	}
	s := &Store{
		opts: opts, started: time.Now(), found: make(chan struct{}), wantRefresh: syncx.NewSignal(),
		nodes: map[string]*client.Node{}, sessions: map[int64]*session{}, tracking: map[int64]*tracking{},
	}
	s.nodeOpts = client.Options{Timeout: opts.Timeout, TLS: opts.TLS, Log: opts.Log, ServerChanged: s.wantRefresh}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.topology.Store(&topology.Map{})
	s.discovery.Fail(client.ErrConnecting)
	s.near.init(s)
	s.copies.init(opts.Copies)
	s.SetPolicies(opts.Policies)
	s.names.init()
	s.workers.Go(s.refreshLoop)
	s.workers.Go(s.publishNamesLoop)
	if opts.Endpoint.Service != "" {
		for _, addr := range opts.Endpoint.Addrs {
			s.workers.Go(func() { s.listenToSentinel(addr) })
		}
	}
	return s
}

// Close ends every connection. Commands that are in flight fail.
func (s *Store) Close() {
	s.stop()
	s.workers.Wait()
}

// Ready says why commands cannot be served now, or returns nil.
func (s *Store) Ready() error {
	t := s.topology.Load()
	if len(t.Shards) == 0 {
		return fmt.Errorf("the upstream has not been reached: %w", s.discovery.Cause())
	}
	for _, sh := range t.Shards {
		if err := sh.Primary.Health.Cause(); err != nil {
			return fmt.Errorf("the upstream at %s: %w", sh.Primary.Addr, err)
		}
	}
	return nil
}

// AwaitReady waits until Ready returns nil, a first attempt has failed, or ctx ends.
func (s *Store) AwaitReady(ctx context.Context) {
	select {
	case <-s.found:
	case <-ctx.Done():
	}
	for errors.Is(s.Ready(), client.ErrConnecting) && syncx.Sleep(ctx, time.Millisecond) {
		continue
	}
}

// Capabilities has no Versions: the Store consults L1 itself, since it alone knows what is in flight.
// Nor has it Settings, since CONFIG goes to the upstream.
func (s *Store) Capabilities() store.Capabilities { return store.Capabilities{Remote: s} }

// now is monotonic milliseconds, and above 0.
func (s *Store) now() int64 { return int64(time.Since(s.started)/time.Millisecond) + 1 }
