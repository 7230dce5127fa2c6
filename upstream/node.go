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
)

const (
	// redialAfter is how long a failure to connect stands for every new attempt.
	redialAfter = 50 * time.Millisecond
	// maxIdleLinks is how many borrowed links a node keeps for the next borrower.
	maxIdleLinks = 64
	// The watchdog looks this often within a timeout. It counts rounds and not time, so a pause of this process fails nothing.
	watchdogRounds = 4
	// idleRounds closes a borrowed link that has not been wanted.
	idleRounds = 16 * watchdogRounds
)

// A node is one server, and the links to it.
type node struct {
	store *Store
	addr  string
	login Login
	// reader makes its links ask a Cluster's replica for reads.
	reader bool

	ctx  context.Context
	drop context.CancelCauseFunc
	// trouble is set unless the last heartbeat was answered, and as expected.
	trouble trouble
	// vouchedUntil is max_lag after the last heartbeat that proved that no invalidation is missing.
	vouchedUntil atomic.Int64
	heart        atomic.Pointer[link] // carries the heartbeat and the invalidations
	identity     atomic.Pointer[identity]
	// metBusy is set while some link may lack the server's identity.
	metBusy atomic.Bool
	// hasLibrary is set while the last call of a built-in function has found it.
	hasLibrary atomic.Bool
	// demoted is set from when a table stops listing it as a primary until one does again.
	demoted atomic.Bool
	counts  nodeCounts

	mu     sync.Mutex
	links  map[*link]use
	shared map[lane]*link
	idle   []*link

	// Guarded by the store's lock.
	beating  bool
	wantedAt time.Time // when it was last listed, or named by a redirect
}

type nodeCounts struct{ requests, roundTrips, failures, redirects, dials atomic.Int64 }

// A lane is one of the shared links.
type lane struct {
	dialect
	number int
}

// use is what a link is for.
type use uint8

const (
	anyones  use = iota // replaced without notice
	someones            // holds a client's state
)

var (
	errConnecting = errors.New("connecting")
	errDropped    = errors.New("the server is no longer part of the upstream")
	errDemoted    = errors.New("the server is no longer the primary")
	errReplaced   = errors.New("the address now leads to another server")
)

func (s *Store) newNode(addr string, login Login) *node {
	n := &node{store: s, addr: addr, login: login, links: map[*link]use{}, shared: map[lane]*link{}}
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
		n.reader = s.opts.ReadFromReplicas
		s.nodes[addr] = n
	}
	n.wantedAt = time.Now()
	return n
}

// open starts a link, which its owner closes.
func (n *node) open(d dialect, u use, onPush func(Reply)) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.openLocked(d, u, onPush)
}

func (n *node) openLocked(d dialect, u use, onPush func(Reply)) *link {
	l := &link{node: n, dialect: d, use: u, greeted: make(chan struct{}), wake: syncx.NewSignal()}
	l.setOnPush(onPush)
	l.ctx, l.fail = context.WithCancelCause(n.ctx)
	n.links[l] = u
	go l.run()
	return l
}

func (n *node) forget(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.links, l)
	n.idle = slices.DeleteFunc(n.idle, func(other *link) bool { return other == l })
	unshare := func() { maps.DeleteFunc(n.shared, func(_ lane, other *link) bool { return other == l }) }
	if l.peer.mode != "" {
		unshare()
		return
	}
	time.AfterFunc(redialAfter, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		unshare()
	})
}

// share returns a link that others use too.
func (n *node) share(which lane) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.shared[which]
	if l == nil {
		l = n.openLocked(which.dialect, anyones, nil)
		n.shared[which] = l
	}
	return l
}

// borrow returns a link for the caller alone, who gives it back without state or closes it.
func (n *node) borrow(d dialect) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, l := range slices.Backward(n.idle) {
		if l.dialect == d {
			n.idle, n.links[l] = slices.Delete(n.idle, i, i+1), someones
			return l
		}
	}
	return n.openLocked(d, someones, nil)
}

func (n *node) giveBack(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, alive := n.links[l]; alive && len(n.idle) < maxIdleLinks && l.isOpen() && l.isGreeted() && !l.peer.busy && l.unblocking.Load() == 0 {
		n.idle, n.links[l] = append(n.idle, l), anyones
	} else {
		l.close()
	}
}

// meet takes note of the server that a link has just reached. If that is not the one that older links
// reached, or its data has another history, they go, and with the heartbeat's link goes L1.
func (n *node) meet(newest *link, now identity) {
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
	n.renewLocked(newest, cause)
	n.store.wantSurvey.Wake()
}

// renew makes further commands use new connections. With a cause, it also ends those of clients.
func (n *node) renew(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.renewLocked(nil, cause)
}

func (n *node) renewLocked(keep *link, cause error) {
	movedOn := errors.Is(cause, errDemoted) || errors.Is(cause, errReplaced)
	for l, u := range n.links {
		if l != keep && movedOn {
			l.superseded.Store(true)
		}
		switch {
		case l == keep:
		case u == anyones:
			l.retire() // a server that hands over in good order still says which commands it did not run
		case cause != nil:
			l.fail(cause)
		}
	}
	maps.DeleteFunc(n.shared, func(_ lane, l *link) bool { return l != keep })
	n.idle = nil
}

// watchdog ends the links that owe a reply and are silent, and keeps idle ones from looking abandoned.
func (n *node) watchdog() {
	timeout := n.store.opts.Timeout
	silence := fmt.Errorf("no answer within upstream.timeout (%v)", timeout)
	for syncx.Sleep(n.ctx, timeout/watchdogRounds) {
		n.mu.Lock()
		dead := false
		for l := range n.links {
			if l.still++; l.progress.Load() != l.lastProgress {
				l.lastProgress, l.still = l.progress.Load(), 0
			}
			if l.outstanding.Load() <= l.patient.Load() {
				l.owing = 0
			} else if l.owing = min(l.owing+1, l.still); l.owing > watchdogRounds {
				l.fail(silence)
				dead = dead || l == n.heart.Load()
			}
		}
		if dead { // what swallowed the heartbeat has probably swallowed the others
			n.renewLocked(nil, silence)
		}
		n.tendIdleLocked()
		n.mu.Unlock()
	}
}

func (n *node) tendIdleLocked() {
	for _, l := range n.shared {
		if l.still >= watchdogRounds && l.outstanding.Load() == 0 {
			l.post(words{"PING"})
		}
	}
	n.idle = slices.DeleteFunc(n.idle, func(l *link) bool {
		if l.still >= idleRounds {
			l.close()
		}
		return l.still >= idleRounds
	})
}
