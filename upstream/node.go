package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
)

const (
	// redialAfter is how long a failure to connect stands for every new attempt.
	redialAfter = 50 * time.Millisecond
	// maxIdleConns is how many borrowed connections a node keeps for the next borrower.
	maxIdleConns = 64
	// watchdogTicks is the number of checks per timeout. Ticks are counted and not time, so a pause of this process fails nothing.
	watchdogTicks = 4
	// idleTicks is how long an unused connection stays in the pool.
	idleTicks = 16 * watchdogTicks
)

// A node is one server, and the connections to it.
type node struct {
	store *Store
	addr  string
	login endpoint.Login
	// readOnly makes its connections ask a Cluster's replica for reads.
	readOnly bool

	ctx  context.Context
	drop context.CancelCauseFunc
	// health has an error unless the last heartbeat was answered as expected.
	health health
	// validUntil is the node's freshness watermark: max_lag after the last heartbeat that showed no invalidation to be missing.
	validUntil atomic.Int64
	heartbeat  atomic.Pointer[conn] // carries the heartbeat and the invalidations
	identity   atomic.Pointer[identity]
	// sawBusy is set while some connection may lack the server's identity.
	sawBusy atomic.Bool
	// hasLibrary is set while the last call of a built-in function has found it.
	hasLibrary atomic.Bool
	// demoted is set from when the topology stops listing it as a primary until it does again.
	demoted atomic.Bool
	counts  nodeCounts

	mu     sync.Mutex
	conns  map[*conn]connUse
	shared map[sharedConnKey]*conn
	idle   []*conn

	// Guarded by the store's lock.
	monitored bool
	lastUsed  time.Time // when it was last listed, or named by a redirect
}

type nodeCounts struct{ requests, roundTrips, failures, redirects, dials atomic.Int64 }

// A sharedConnKey names one of a node's shared connections.
type sharedConnKey struct {
	connMode
	number int
}

// connUse says whether a connection can be replaced.
type connUse uint8

const (
	stateless connUse = iota // replaced without notice
	stateful                 // holds a client's state
)

var (
	errConnecting = errors.New("connecting")
	errDropped    = errors.New("the server is no longer part of the upstream")
	errDemoted    = errors.New("the server is no longer the primary")
	errReplaced   = errors.New("the address now leads to another server")
)

func (s *Store) newNode(addr string, login endpoint.Login) *node {
	n := &node{store: s, addr: addr, login: login, conns: map[*conn]connUse{}, shared: map[sharedConnKey]*conn{}}
	n.ctx, n.drop = context.WithCancelCause(s.ctx)
	n.identity.Store(new(identity))
	go n.watchdog()
	return n
}

// nodeAt returns the data node with that address, which lasts while it is listed or asked for.
func (s *Store) nodeAt(addr string) *node {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[addr]
	if n == nil {
		n = s.newNode(addr, s.opts.Endpoint.Login)
		n.readOnly = s.opts.ReadFromReplicas
		s.nodes[addr] = n
	}
	n.lastUsed = time.Now()
	return n
}

// open starts a connection, which its owner closes.
func (n *node) open(mode connMode, u connUse, onPush func(Reply)) *conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.openLocked(mode, u, onPush)
}

func (n *node) openLocked(mode connMode, u connUse, onPush func(Reply)) *conn {
	cn := &conn{node: n, mode: mode, use: u, handshakeDone: make(chan struct{}), wake: syncx.NewSignal()}
	cn.setOnPush(onPush)
	cn.ctx, cn.fail = context.WithCancelCause(n.ctx)
	n.conns[cn] = u
	go cn.run()
	return cn
}

func (n *node) forget(cn *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, cn)
	n.idle = slices.DeleteFunc(n.idle, func(other *conn) bool { return other == cn })
	unshare := func() { maps.DeleteFunc(n.shared, func(_ sharedConnKey, other *conn) bool { return other == cn }) }
	if cn.peer.serverMode != "" {
		unshare()
		return
	}
	time.AfterFunc(redialAfter, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		unshare()
	})
}

// sharedConn returns a connection that many clients multiplex.
func (n *node) sharedConn(which sharedConnKey) *conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	cn := n.shared[which]
	if cn == nil {
		cn = n.openLocked(which.connMode, stateless, nil)
		n.shared[which] = cn
	}
	return cn
}

// borrow returns a connection for the caller alone, who gives it back without state or closes it.
func (n *node) borrow(mode connMode) *conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, cn := range slices.Backward(n.idle) {
		if cn.mode == mode {
			n.idle, n.conns[cn] = slices.Delete(n.idle, i, i+1), stateful
			return cn
		}
	}
	return n.openLocked(mode, stateful, nil)
}

func (n *node) release(cn *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, alive := n.conns[cn]; alive && len(n.idle) < maxIdleConns && cn.isOpen() && cn.isEstablished() && !cn.peer.busy && cn.unblocking.Load() == 0 {
		n.idle, n.conns[cn] = append(n.idle, cn), stateless
	} else {
		cn.close()
	}
}

// observeServer records the identity of the server that a connection has reached. If the process or the replication ID
// has changed, the older connections are closed. Closing the heartbeat's empties L1.
func (n *node) observeServer(newest *conn, now identity) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := *n.identity.Load()
	if before == now {
		return
	}
	if n.identity.Store(&now); before == (identity{}) {
		return
	}
	n.hasLibrary.Store(false)
	var cause error
	if before.process != now.process {
		cause = errReplaced
	} else if before.primary && !now.primary {
		cause = errDemoted
	}
	n.reconnectLocked(newest, cause)
	n.store.wantRefresh.Wake()
}

// reconnect makes further commands use new connections. With a cause, it also ends those of clients.
func (n *node) reconnect(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reconnectLocked(nil, cause)
}

func (n *node) reconnectLocked(keep *conn, cause error) {
	movedOn := errors.Is(cause, errDemoted) || errors.Is(cause, errReplaced)
	for cn, u := range n.conns {
		if cn != keep && movedOn {
			cn.superseded.Store(true)
		}
		switch {
		case cn == keep:
		case u == stateless:
			cn.retire() // a server that hands over in good order still says which commands it did not run
		case cause != nil:
			cn.fail(cause)
		}
	}
	maps.DeleteFunc(n.shared, func(_ sharedConnKey, cn *conn) bool { return cn != keep })
	n.idle = nil
}

// watchdog closes the connections whose replies are overdue, pings idle shared ones and trims the pool.
func (n *node) watchdog() {
	timeout := n.store.opts.Timeout
	silence := fmt.Errorf("no answer within upstream.timeout (%v)", timeout)
	for syncx.Sleep(n.ctx, timeout/watchdogTicks) {
		n.mu.Lock()
		dead := false
		for cn := range n.conns {
			if cn.silentTicks++; cn.progress.Load() != cn.lastProgress {
				cn.lastProgress, cn.silentTicks = cn.progress.Load(), 0
			}
			if cn.outstanding.Load() <= cn.blocking.Load() {
				cn.overdueTicks = 0
			} else if cn.overdueTicks = min(cn.overdueTicks+1, cn.silentTicks); cn.overdueTicks > watchdogTicks {
				cn.fail(silence)
				dead = dead || cn == n.heartbeat.Load()
			}
		}
		if dead { // what swallowed the heartbeat has probably swallowed the others
			n.reconnectLocked(nil, silence)
		}
		n.checkIdleLocked()
		n.mu.Unlock()
	}
}

func (n *node) checkIdleLocked() {
	for _, cn := range n.shared {
		if cn.silentTicks >= watchdogTicks && cn.outstanding.Load() == 0 {
			cn.sendNoReply(words{"PING"})
		}
	}
	n.idle = slices.DeleteFunc(n.idle, func(cn *conn) bool {
		if cn.silentTicks >= idleTicks {
			cn.close()
		}
		return cn.silentTicks >= idleTicks
	})
}
