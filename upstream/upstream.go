// Package upstream makes a Redis or Valkey that others share the store behind the proxy, whether it
// stands alone, is watched by Sentinels or is a Cluster. Clients see one plain server.
//
// Ordinary commands of all clients share a few pipelined connections, and their replies are relayed
// as they came. Whatever gives a connection state, or makes it wait, gets one of its own.
//
// This package plans each call: it splits it among the shards, merges the replies and builds transactions.
// The parts that it joins are in the packages below it.
package upstream

import (
	"cmp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/clientlist"
	"github.com/tiercel-cache/tiercel/upstream/commandinfo"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/script"
	"github.com/tiercel-cache/tiercel/upstream/topology"
	"github.com/tiercel-cache/tiercel/upstream/tracking"
)

// Options sets up a Store.
type Options struct {
	topology.Options
	// Connections is how many shared connections a node gets for each database and protocol in use.
	// With 0 it follows the number of processors.
	Connections int

	Memory   *memory.Budget // nil for no limit
	L1       *l1.Cache      // nil for none
	Policies *policy.Set
	// Disabled are the commands that scripts must not call.
	Disabled []*command.Spec
	// Rows is zero unless rows are kept in the upstream.
	Rows rowcache.Options
}

// Store implements store.Store and store.Remote. It is safe for concurrent use.
type Store struct {
	Topology *topology.Monitor
	L1       *nearcache.Cache
	Rows     *rowcache.Cache
	Trackers *tracking.Registry
	Scripts  *script.Scripts
	Commands *commandinfo.Catalog

	router  *pipeline.Router
	names   *clientlist.Names
	workers sync.WaitGroup

	mu       sync.Mutex
	sessions map[int64]*session

	databases    sync.Map               // the numbers that SELECT has accepted
	allowsMulti  atomic.Bool            // once a transaction has been accepted
	version      atomic.Pointer[string] // for Status
	hits, misses atomic.Int64           // of the reads that it relayed
}

// New returns a Store at once, which connects for as long as it takes.
func New(opts Options) *Store {
	s := &Store{Topology: topology.NewMonitor(opts.Options), sessions: map[int64]*session{}}
	s.router = &pipeline.Router{Topology: s.Topology, Memory: opts.Memory, Connections: cmp.Or(opts.Connections, min(max(runtime.GOMAXPROCS(0)/2, 1), 4))}
	s.L1 = nearcache.New(opts.L1, s.Topology)
	s.Trackers = &tracking.Registry{L1: s.L1, IsOwnKey: s.isOwnKey, Client: s.client}
	s.Rows = rowcache.New(opts.Rows, s.router, s.L1, s.Trackers)
	s.Scripts = &script.Scripts{Router: s.router, Rows: s.Rows, MaxLag: opts.MaxLag, Disabled: opts.Disabled}
	s.Commands = &commandinfo.Catalog{Router: s.router}
	s.names = clientlist.New(s.Topology, s.client)

	if err := client.CheckSpill(); err != nil {
		s.Topology.Log.Warn("a write whose reply does not fit in max_memory would lose that reply; set TMPDIR to a directory that can be written", "reason", err)
	}
	s.L1.SetPolicies(opts.Policies)
	s.Topology.Start(topology.Hooks{
		OnInvalidate: s.Rows.OnInvalidate, OnInvalidateAll: s.L1.InvalidateAll, OnSwap: s.Trackers.FlushTracking, OnPrimariesChanged: s.hangUpStateful,
	})
	s.workers.Go(s.names.Publish)
	return s
}

// Close ends every connection. Commands that are in flight fail.
func (s *Store) Close() {
	s.Topology.Close()
	s.workers.Wait()
}

// Capabilities has no Versions: the Store consults L1 itself, since it alone knows what is in flight.
// Nor has it Settings, since CONFIG goes to the upstream.
func (s *Store) Capabilities() store.Capabilities { return store.Capabilities{Remote: s} }

// Describe implements store.Remote.
func (s *Store) Describe(args [][]byte) (*command.Spec, error) {
	if listed := command.Lookup(args[0]); listed != nil && !s.Serves(listed) {
		return nil, nil
	}
	return s.Commands.Describe(args, s.L1.Policies())
}

// NameClient implements store.Remote.
func (s *Store) NameClient(id int64, addr, name string, opened time.Time) {
	s.names.Set(id, addr, name, opened)
}

// ClientsElsewhere implements store.Remote.
func (s *Store) ClientsElsewhere() []store.RemoteClient { return s.names.Elsewhere() }

func (s *Store) isOwnKey(key []byte) bool {
	return s.Rows.IsOwnKey(unsafex.String(key)) || strings.HasPrefix(unsafex.String(key), script.SourcePrefix)
}

func (s *Store) session(id int64) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

func (s *Store) client(id int64) *store.Client {
	if c := s.session(id); c != nil {
		return c.client
	}
	return nil
}

// hangUpStateful disconnects the clients that have state on each primary, which a new one lacks.
func (s *Store) hangUpStateful() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sessions {
		if c.pipe.Own.IsTracked() || c.subscriptions.OnEveryShard.Load() {
			c.pipe.HangUp()
		}
	}
}
