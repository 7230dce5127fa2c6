package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
)

const (
	// RedialAfter is how long a failure to connect stands for every new attempt.
	RedialAfter = 50 * time.Millisecond
	// maxIdleConns is how many borrowed connections a node keeps for the next borrower beyond a tick.
	maxIdleConns = 64
	// WatchdogTicks is the number of checks per timeout. Ticks are counted and not time, so a pause of this process fails nothing.
	WatchdogTicks = 4
	// idleTicks is how long an unused connection stays in the pool.
	idleTicks = 16 * WatchdogTicks
)

// Options is shared by the nodes of one upstream.
type Options struct {
	// Timeout is how long a connection may stay silent while a reply is due.
	Timeout time.Duration
	TLS     *tls.Config                         // nil for none
	Dial    func(addr string) (net.Conn, error) // nil for TCP
	Log     *slog.Logger
	// ServerChanged is woken when an address leads to another server, or its role or replication ID changes.
	ServerChanged syncx.Signal

	refusedDatabases sync.Map     // those that have been logged
	conns            atomic.Int32 // of all nodes
}

// A Node is one server, and the connections to it.
type Node struct {
	opts  *Options
	Addr  string
	login endpoint.Login
	// ReadOnly makes its connections ask a Cluster's replica for reads.
	ReadOnly bool

	Ctx  context.Context
	Drop context.CancelCauseFunc
	// Health has an error unless the last heartbeat was answered as expected.
	Health Health
	// ValidUntil is the node's freshness watermark: max_lag after the last heartbeat that showed no invalidation to be missing.
	ValidUntil atomic.Int64
	Heartbeat  atomic.Pointer[Conn] // carries the heartbeat and the invalidations
	Identity   atomic.Pointer[Identity]
	// SawBusy is set while some connection may lack the server's identity.
	SawBusy atomic.Bool
	// HasLibrary is set while the last call of a built-in function has found it.
	HasLibrary atomic.Bool
	// Demoted is set from when the topology stops listing it as a primary until it does again.
	Demoted atomic.Bool
	// Fragile is set unless the server has shown that it closes no connection for the size of a reply.
	Fragile atomic.Bool
	Counts  Counts

	mu         sync.Mutex
	conns      map[*Conn]Use
	shared     map[SharedKey]*Conn
	idle       []*Conn
	extraConns int

	// These are topology.Monitor's, under its lock.
	Monitored bool
	LastUsed  time.Time // when it was last listed, or named by a redirect
}

type Counts struct{ Requests, RoundTrips, Failures, Redirects, Dials atomic.Int64 }

// A SharedKey names one of a node's shared connections.
type SharedKey struct {
	Mode
	Number int
	Writes bool // for writes alone
}

// Use says whether a connection can be replaced.
type Use uint8

const (
	Stateless Use = iota // replaced without notice
	Stateful             // holds a client's state
)

var (
	ErrConnecting = errors.New("connecting")
	ErrDropped    = errors.New("the server is no longer part of the upstream")
	ErrDemoted    = errors.New("the server is no longer the primary")
	errReplaced   = errors.New("the address now leads to another server")
)

// NewNode returns a node that connects on demand, and lasts until ctx ends or Drop is called.
func NewNode(ctx context.Context, opts *Options, addr string, login endpoint.Login) *Node {
	n := &Node{opts: opts, Addr: addr, login: login, conns: map[*Conn]Use{}, shared: map[SharedKey]*Conn{}}
	n.Ctx, n.Drop = context.WithCancelCause(ctx)
	n.Identity.Store(new(Identity))
	n.Fragile.Store(true)
	go n.watchdog()
	return n
}

// Open starts a connection, which its owner closes.
func (n *Node) Open(mode Mode, u Use, onPush func(Reply)) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.openLocked(mode, u, onPush)
}

func (n *Node) openLocked(mode Mode, u Use, onPush func(Reply)) *Conn {
	cn := &Conn{Node: n, mode: mode, use: u, HandshakeDone: make(chan struct{}), wake: syncx.NewSignal()}
	cn.SetOnPush(onPush)
	cn.Ctx, cn.fail = context.WithCancelCause(n.Ctx)
	n.conns[cn] = u
	n.opts.conns.Add(1)
	go cn.connect()
	return cn
}

func (n *Node) forget(cn *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, cn)
	n.opts.conns.Add(-1)
	if cn.extra {
		n.extraConns--
	}
	n.idle = slices.DeleteFunc(n.idle, func(other *Conn) bool { return other == cn })
	unshare := func() { maps.DeleteFunc(n.shared, func(_ SharedKey, other *Conn) bool { return other == cn }) }
	if cn.Peer.ServerMode != "" {
		unshare()
		return
	}
	time.AfterFunc(RedialAfter, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		unshare()
	})
}

// SharedConn returns a connection that many clients multiplex.
func (n *Node) SharedConn(which SharedKey) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	cn := n.shared[which]
	if cn == nil {
		cn = n.openLocked(which.Mode, Stateless, nil)
		n.shared[which] = cn
	}
	return cn
}

// unshare retires a connection if it is shared, so that later requests do not queue behind its replies.
func (n *Node) unshare(cn *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for which, shared := range n.shared {
		if shared == cn {
			delete(n.shared, which)
			cn.Retire()
		}
	}
}

// Borrow returns a connection for the caller alone, who gives it back without state or closes it.
// A new one must fit the budget, as in OpenWithin, but for a few Stateless ones.
func (n *Node) Borrow(budget *memory.Budget, mode Mode, u Use) *Conn {
	if cn := n.takeIdle(mode, u); cn != nil {
		return cn
	}
	return n.openWithin(budget, mode, u, nil)
}

func (n *Node) takeIdle(mode Mode, u Use) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, cn := range slices.Backward(n.idle) {
		if cn.mode == mode && (u == Stateless || !cn.extra) {
			n.idle, n.conns[cn] = slices.Delete(n.idle, i, i+1), u
			return cn
		}
	}
	return nil
}

func (n *Node) Release(cn *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, alive := n.conns[cn]; alive && cn.IsOpen() && cn.IsEstablished() && !cn.Peer.Busy && cn.Unblocking.Load() == 0 {
		n.idle, n.conns[cn] = append(n.idle, cn), Stateless
	} else {
		cn.Close()
	}
}

// ObserveServer records the identity of the server that a connection has reached. If the process or the replication ID
// has changed, the older connections are closed. Closing the heartbeat's empties L1.
func (n *Node) ObserveServer(newest *Conn, now Identity) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := *n.Identity.Load()
	if before == now {
		return
	}
	n.Identity.Store(&now)
	if before == (Identity{}) {
		return
	}
	n.HasLibrary.Store(false)
	var cause error
	if before.RunID != now.RunID {
		cause = errReplaced
	} else if before.Primary && !now.Primary {
		cause = ErrDemoted
	}
	n.reconnectLocked(newest, cause)
	n.opts.ServerChanged.Wake()
}

// Reconnect makes further commands use new connections. With a cause, it also ends those of clients.
func (n *Node) Reconnect(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reconnectLocked(nil, cause)
}

func (n *Node) reconnectLocked(keep *Conn, cause error) {
	movedOn := errors.Is(cause, ErrDemoted) || errors.Is(cause, errReplaced)
	for cn, u := range n.conns {
		if cn != keep && movedOn {
			cn.superseded.Store(true)
		}
		switch {
		case cn == keep:
		case u == Stateless:
			cn.Retire() // a server that hands over in good order still says which commands it did not run
		case cause != nil:
			cn.fail(cause)
		}
	}
	maps.DeleteFunc(n.shared, func(_ SharedKey, cn *Conn) bool { return cn != keep })
	n.idle = nil
}

// watchdog closes the connections whose replies are overdue, pings idle shared ones and trims the pool.
func (n *Node) watchdog() {
	timeout := n.opts.Timeout
	silence := fmt.Errorf("no answer within upstream.timeout (%v)", timeout)
	for syncx.Sleep(n.Ctx, timeout/WatchdogTicks) {
		n.mu.Lock()
		dead := false
		for cn := range n.conns {
			cn.silentTicks++
			if cn.progress.Load() != cn.lastProgress {
				cn.lastProgress, cn.silentTicks = cn.progress.Load(), 0
			}
			if cn.outstanding.Load() <= cn.blocking.Load() {
				cn.overdueTicks = 0
				continue
			}
			cn.overdueTicks = min(cn.overdueTicks+1, cn.silentTicks)
			if cn.overdueTicks > WatchdogTicks {
				cn.fail(silence)
				dead = dead || cn == n.Heartbeat.Load()
			}
		}
		if dead { // what swallowed the heartbeat has probably swallowed the others
			n.reconnectLocked(nil, silence)
		}
		n.checkIdleLocked()
		n.mu.Unlock()
	}
}

func (n *Node) checkIdleLocked() {
	for _, cn := range n.shared {
		if cn.silentTicks >= WatchdogTicks && cn.outstanding.Load() == 0 {
			cn.SendNoReply(Words{"PING"})
		}
	}
	surplus := len(n.idle) - maxIdleConns // the first have been idle longest
	n.idle = slices.DeleteFunc(n.idle, func(cn *Conn) bool {
		unwanted := cn.silentTicks >= idleTicks || surplus > 0 && cn.silentTicks > 0
		if unwanted {
			cn.Close()
			surplus--
		}
		return unwanted
	})
}

// Resolve completes an address that this node gave. Without a host it means its own.
func (n *Node) Resolve(host, port string) string {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(n.Addr)
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}

// OpenConns returns how many connections the node has.
func (n *Node) OpenConns() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.conns)
}
