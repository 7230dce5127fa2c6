// Package proxy is what clients talk to: it accepts connections, keeps their state, and takes each request
// through L1, the store and read-through. Sockets and buffers are in wire, and its own commands in commands.
//
// It works in batches: all that one read brought is parsed in place, run with one call to the
// store, and answered with one write. It holds no data and knows nothing of MySQL.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/proxy/observe"
	"github.com/tiercel-cache/tiercel/proxy/wire"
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
	Commands CommandTable
	// Settings is what CONFIG reads and changes. Add to it before Serve.
	Settings setting.Registry
	// EnforceRules must follow a change of ACL.Users.
	ACL acl.Control
	// Remote is nil unless the store relays commands to another server.
	Remote store.Remote

	store       store.Store
	backend     store.Capabilities
	l1          *l1.Cache
	readThrough store.ReadThrough
	log         *slog.Logger
	openToAll   bool

	clients registry
	wire    wire.Group
	// loadQuota bounds the keys that all clients wait for.
	loadQuota memory.Quota
	pauses    pauses
	stats     observe.Stats
	observer  observe.Observer
	keys      *keystats.Tracker

	start     sync.Once
	finishing atomic.Bool // Finish has been called
	life      context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// New returns a server for the store's commands and MULTI. Add others with Handle, as package commands does, then call Serve.
func New(o Options) *Server {
	s := &Server{
		store: o.Store, backend: o.Store.Capabilities(), l1: o.L1, readThrough: o.ReadThrough, log: o.Log,
		openToAll: o.Access.OpenToAll, keys: keystats.New(o.Store),
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.backend.BusyState = cmp.Or(s.backend.BusyState, new(atomic.Pointer[store.BusyState]))
	s.Remote, s.Commands.remote, s.Commands.disabled = s.backend.Remote, s.backend.Remote, o.Access.Disabled
	s.clients = registry{conns: map[int64]*Conn{}, stats: &s.stats}
	s.pauses.server = s
	s.wire = wire.Group{
		Memory: cmp.Or(o.Budget, memory.New(memory.Unlimited)), Stats: &s.stats, Log: o.Log, Running: &s.running, Conns: s.wireConns,
	}
	s.loadQuota.Budget = o.Budget
	s.wire.Init(o.Memory, s.backend.Remote != nil)
	s.Settings.Add(s.wire.Limits.Settings()...)
	s.observer.Init(&s.stats, &s.Settings, &s.wire.Messages)
	s.ACL.Init(o.Access.Users, o.Access.OpaqueScripts, &s.Settings)
	s.Settings.Add(s.backend.Settings...)
	return s
}

// Handle adds commands. It must come before Serve.
func (s *Server) Handle(handlers map[*command.Spec]Handler) {
	for spec, handler := range handlers {
		s.Commands.handlers[spec.ID] = handler
	}
}

// Configure is CONFIG SET of one setting, for before Serve.
func (s *Server) Configure(name, value string) (err error) {
	conn := s.store.Open(&store.Client{ID: s.clients.lastID.Add(1)})
	defer conn.Close()
	conn.Exclusively(func() { err = s.Settings.Set([][]byte{[]byte(name), []byte(value)}) })
	return err
}

// Serve accepts connections in the background, until Close closes the listener.
// With secure they speak TLS; the listener must then be a plain one for TCP.
func (s *Server) Serve(listener net.Listener, secure *tls.Config) {
	s.start.Do(func() {
		s.Commands.publish(s.store)
		s.wire.Tick(time.Now())
		s.running.Go(s.clientsCron)
	})
	s.clients.addListener(listener)
	s.running.Go(func() { s.accept(listener, secure) })
}

// clientsCron keeps the coarse clock and the rates, and looks at each connection twice a second.
func (s *Server) clientsCron() {
	ticker := time.NewTicker(wire.TickInterval)
	defer ticker.Stop()
	var conns []*Conn
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		s.wire.Tick(now)
		s.stats.Sample(now)
		conns = s.clients.appendTo(conns[:0])
		for _, c := range conns {
			c.Wire.CheckTimeouts(now)
		}
		clear(conns)
	}
}

// Close stops listening, ends every connection and waits for them.
func (s *Server) Close() {
	s.stop()
	s.clients.closeListeners()
	for _, c := range s.Conns() {
		c.Wire.Kill()
	}
	s.running.Wait()
	s.Unpause() // for its timer
}

// Conns returns the open connections, oldest first.
func (s *Server) Conns() []*Conn {
	conns := s.clients.appendTo(nil)
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.Client.ID, b.Client.ID) })
	return conns
}

func (s *Server) wireConns() (conns []*wire.Conn) {
	for _, c := range s.Conns() {
		conns = append(conns, &c.Wire)
	}
	return conns
}

// MaxClients is how many connections may be open.
func (s *Server) MaxClients() int64 { return s.wire.Limits.MaxClients() }

// Stats returns the server's live counters.
func (s *Server) Stats() *observe.Stats { return &s.stats }

// Observer has the slowlog and the latency settings.
func (s *Server) Observer() *observe.Observer { return &s.observer }

// Keys tells which keys are hot and which are big.
func (s *Server) Keys() *keystats.Tracker { return s.keys }
