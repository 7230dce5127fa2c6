// Package proxy is what clients talk to: listeners, connection state, and each request's way
// through L1, the store and read-through.
//
// It works in batches: all that one read brought is parsed in place, run with one call to the
// store, and answered with one write. It holds no data and knows nothing of MySQL.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/catalog"
	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/proxy/observe"
)

// Options is what a Server is made of.
type Options struct {
	Store       store.Store
	L1          *l1.Cache         // nil for none
	ReadThrough store.ReadThrough // nil for none
	Access      Access
	Log         *slog.Logger
	// Memory is what all clients' buffers may take together, or 0. The other limits shrink to fit it.
	Memory int64
	// Budget is the process's memory, which buffers share with the data; nil for no limit.
	Budget *memory.Budget
}

// A Handler runs a command that the store does not serve. It writes one reply to c.Out, or returns
// an error, which replaces whatever it wrote. Inside a transaction it runs under the store's lock.
type Handler func(c *Conn, args [][]byte) error

// Server serves RESP connections.
type Server struct {
	// closingBytes is the buffers of closed connections whose goroutines have yet to end.
	// discardingBytes is the input that open ones have been asked to discard.
	closingBytes    atomic.Int64
	discardingBytes atomic.Int64
	memory          *memory.Budget
	store           store.Store
	backend         store.Capabilities
	busyState       *atomic.Pointer[store.BusyState]
	l1              *l1.Cache
	readThrough     store.ReadThrough
	log             *slog.Logger

	handlers     [command.MaxID]Handler
	known        [command.MaxID]bool
	catalog      *catalog.Catalog
	stats        observe.Stats
	settings     setting.Registry
	limits       limits
	backpressure *inputBackpressure // nil with the engine
	evicting     sync.Mutex
	pauses       pauses
	flusher      flushBatcher

	access Access
	users  *acl.Users
	aclLog acl.Log

	keys     *keystats.Tracker
	observer observe.Observer

	// statResets are called by CONFIG RESETSTAT.
	statResets []func()
	// clock is Unix milliseconds, as of the last tick of clientsCron.
	clock  atomic.Int64
	lastID atomic.Int64

	start     sync.Once
	finishing atomic.Bool // Finish has been called
	life      context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	mu        sync.Mutex
	listeners []net.Listener
	conns     map[int64]*Conn
	arriving  int // accepted, and not yet in conns
	closed    bool
}

// New returns a server with the connection commands. Add others with Handle, then call Serve.
func New(o Options) *Server {
	s := &Server{
		store: o.Store, backend: o.Store.Capabilities(), l1: o.L1, readThrough: o.ReadThrough, access: o.Access, log: o.Log,
		conns: map[int64]*Conn{}, keys: keystats.New(o.Store),
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.busyState = cmp.Or(s.backend.BusyState, new(atomic.Pointer[store.BusyState]))
	s.OnResetStats(s.keys.Reset)
	s.memory = cmp.Or(o.Budget, memory.New(memory.Unlimited))
	s.Handle(connectionCommands)
	s.Handle(clientCommands)
	s.Handle(configCommands)
	s.Handle(serverCommands)
	for spec, run := range s.observer.Commands() {
		s.handlers[spec.ID] = func(c *Conn, args [][]byte) error { return run(c.Out, args) }
	}
	s.Handle(aclCommands)
	if s.backend.Remote != nil {
		s.backpressure = new(inputBackpressure)
	}
	s.limits.fit(o.Memory, s.backpressure != nil)
	s.settings.Add(s.limits.settings()...)
	s.observer.Init(&s.stats, &s.settings)
	s.declareAccess()
	s.settings.Add(s.backend.Settings...)
	return s
}

// Handle adds commands. It must come before Serve.
func (s *Server) Handle(handlers map[*command.Spec]Handler) {
	for spec, handler := range handlers {
		s.handlers[spec.ID] = handler
	}
}

// Serve accepts connections in the background, until Close closes the listener.
// With secure they speak TLS; the listener must then be a plain one for TCP.
func (s *Server) Serve(listener net.Listener, secure *tls.Config) {
	s.start.Do(func() {
		s.publishCommands()
		s.yieldToRemote()
		s.clock.Store(time.Now().UnixMilli())
		s.running.Go(s.clientsCron)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
	s.running.Go(func() { s.accept(listener, secure) })
}

// publishCommands settles which commands exist, and lets COMMAND and the HELP subcommands describe them.
func (s *Server) publishCommands() {
	served := []*command.Spec{command.Multi}
	for _, spec := range command.All() {
		if s.handlers[spec.ID] != nil || s.store.Serves(spec) {
			served = append(served, spec)
		}
	}
	s.catalog = catalog.New(slices.DeleteFunc(served, s.isDisabled))
	for _, spec := range catalog.Introspection() {
		s.handlers[spec.ID] = func(c *Conn, args [][]byte) error { return s.catalog.Reply(c.Out, spec, args) }
	}
	for _, spec := range command.All() {
		s.known[spec.ID] = s.catalog.Serves(spec) && !s.isDisabled(spec)
	}
}

func (s *Server) isDisabled(spec *command.Spec) bool {
	return slices.Contains(s.access.Disabled, spec) || slices.Contains(s.access.Disabled, spec.Parent)
}

// Close stops listening, ends every connection and waits for them.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.stop()
	for _, listener := range s.listeners {
		_ = listener.Close() // nothing is lost if it fails
	}
	s.mu.Unlock()
	for _, c := range s.Conns() {
		c.Kill()
	}
	s.running.Wait()
	s.unpause() // for its timer
}

// Conns returns the open connections, oldest first.
func (s *Server) Conns() []*Conn {
	s.mu.Lock()
	conns := slices.Collect(maps.Values(s.conns))
	s.mu.Unlock()
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.client.ID, b.client.ID) })
	return conns
}

// MaxClients is how many connections may be open.
func (s *Server) MaxClients() int64 { return s.limits.clients.Load() }

// Stats returns the server's live counters.
func (s *Server) Stats() *observe.Stats { return &s.stats }

// Observer has the slowlog and the latency settings.
func (s *Server) Observer() *observe.Observer { return &s.observer }

func (s *Server) conn(id int64) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns[id]
}

func (s *Server) unregister(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns[c.client.ID] != nil {
		delete(s.conns, c.client.ID)
		s.stats.Connected.Add(-1)
	}
}
