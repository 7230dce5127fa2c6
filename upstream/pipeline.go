package upstream

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A pipeline is one sender's ops, in order. Ops for one node take one connection, so they run in that order.
type pipeline struct {
	store    *Store
	host     syncx.Waker          // nil for a sender that only ever waits
	meter    func(bytes int) bool // nil likewise
	signal   syncx.Signal
	affinity int // picks its shared connections and replicas

	ops  []op
	head int
	// topology and routes are fixed while any op is in flight, or a later op could overtake it.
	topology *topology.Map
	routes   []route
	bytes    int // of the requests sent since the pipeline was last empty

	own map[*client.Node]*client.Conn
	// connect is set while the client is pinned. It adds to own, or returns nil.
	connect  func(*client.Node) *client.Conn
	watching *client.Conn
	// blockedOn holds the connection on which a client waits, for CLIENT UNBLOCK. It is nil for other senders.
	blockedOn *atomic.Pointer[client.Conn]
	// failFast shortens the retries on an unhealthy node, for a sender that can do without it.
	failFast bool
	// retryingSince is set from the first retryable failure until the pipeline is empty.
	retryingSince time.Time
	// written holds the servers that were sent writes, for WAIT.
	written []writtenServer
}

type route struct {
	node  *client.Node
	mode  client.Mode
	conn  *client.Conn
	open  *client.Batch // not yet sent
	wrote bool
}

type writtenServer struct {
	node    *client.Node
	process string
}

func (s *Store) newPipeline(host syncx.Waker) pipeline {
	return pipeline{store: s, host: host, signal: syncx.NewSignal(), affinity: int(s.nextAffinity.Add(1) % (1 << 30)), topology: s.topology.Load()}
}

// Wake is called when a batch is done.
func (pl *pipeline) Wake() {
	if pl.signal.Wake(); pl.host != nil {
		pl.host.Wake()
	}
}

func (pl *pipeline) isEmpty() bool { return pl.head == len(pl.ops) }

// reroute switches to the current topology. Nothing may be in flight.
func (pl *pipeline) reroute() {
	clear(pl.routes)
	pl.topology, pl.routes = pl.store.topology.Load(), pl.routes[:0]
}

// add appends an op, which is valid until the next is added.
func (pl *pipeline) add() *op {
	pl.ops = append(pl.ops, op{})
	return &pl.ops[len(pl.ops)-1]
}

// dispatch puts an op in a batch, which flush sends.
func (pl *pipeline) dispatch(o *op) {
	r := pl.routeFor(o)
	if r == nil {
		return
	}
	if r.open == nil {
		r.open = client.NewBatch(pl, pl.meter, o.connKind == connBlocking)
	}
	batch := r.open
	if o.writes && !r.wrote {
		r.wrote = true
		pl.noteWrite(r.node)
	}
	if o.stateful {
		r.conn.HasState.Store(true)
	}
	if o.caching != "" {
		batch.Add(words{"CLIENT", "CACHING", o.caching})
	}
	if o.asking {
		batch.Add(words{"ASKING"})
	}
	if o.fill != nil {
		o.fill.addTo(batch)
	}
	start := batch.Out.Size()
	o.batch, o.first = batch, int32(batch.Want)
	if o.compound != nil {
		batch.Want += o.compound.encode(r.conn, &batch.Out)
	} else {
		batch.AddCommand(o.args)
	}
	o.end = int32(batch.Want)
	batch.Refs++
	pl.bytes += batch.Out.Size() - start
}

// routeFor returns nil, and sets the op's retry reason, if there is nowhere to send it.
func (pl *pipeline) routeFor(o *op) *route {
	n, err := pl.nodeFor(o)
	if err != nil {
		o.retry = retryReason{kind: unsent, err: err}
		if o.fill != nil {
			o.fill.end()
		}
		return nil
	}
	var cn *client.Conn
	connKind := o.connKind
	if connKind == connBlocking && isForeignCommand(o.spec) {
		connKind = connOwn
	}
	switch connKind {
	case connShared, connReplica:
		for i := range pl.routes {
			if r := &pl.routes[i]; r.node == n && r.mode == o.mode {
				return r
			}
		}
		pl.routes = append(pl.routes, route{node: n, mode: o.mode, conn: n.SharedConn(client.SharedKey{Mode: o.mode, Number: pl.affinity % pl.store.opts.Connections})})
		return &pl.routes[len(pl.routes)-1]
	case connOwn:
		if cn = pl.ownConn(n); cn == nil {
			o.retry = retryReason{kind: unsent, err: client.ErrDemoted}
			return nil
		}
	case connWatching:
		cn = pl.watching
	case connDedicated, connBlocking:
		cn = n.Borrow(o.mode)
	}
	if i := slices.IndexFunc(pl.routes, func(r route) bool { return r.conn == cn }); i >= 0 {
		return &pl.routes[i]
	}
	pl.routes = append(pl.routes, route{node: n, mode: client.Mode{DB: -1}, conn: cn})
	return &pl.routes[len(pl.routes)-1]
}

func (pl *pipeline) nodeFor(o *op) (*client.Node, error) {
	n := o.node
	if n == nil {
		sh := pl.topology.Serving(int(o.slot))
		if sh == nil {
			return nil, cmp.Or(pl.store.discovery.Cause(), client.ErrConnecting)
		}
		if n = sh.Primary; o.connKind == connReplica && len(sh.Replicas) > 0 {
			if replica := sh.Replicas[pl.affinity%len(sh.Replicas)]; replica.Health.Cause() == nil {
				n = replica
			}
		}
	}
	if !n.Health.Failing() || o.connKind == connDedicated || o.connKind == connWatching {
		return n, nil
	}
	// Commands fail at once when a node has been out of reach for longer than a failover takes.
	if heartbeat := n.Heartbeat.Load(); heartbeat != nil && !heartbeat.IsEstablished() {
		return n, n.Health.CauseAfter(pl.retryTimeout())
	}
	return n, nil
}

func (pl *pipeline) retryTimeout() time.Duration {
	if pl.failFast {
		return pl.store.opts.MaxLag / 8
	}
	return pl.store.opts.Timeout
}

func (pl *pipeline) noteWrite(n *client.Node) {
	if !slices.ContainsFunc(pl.written, func(w writtenServer) bool { return w.node == n }) {
		pl.written = append(pl.written, writtenServer{n, n.Identity.Load().RunID})
	}
}

func (pl *pipeline) flush() {
	for i := range pl.routes {
		if r := &pl.routes[i]; r.open != nil {
			r.conn.Send(r.open)
			r.open = nil
		}
	}
}

// retire forgets the first n ops, whose replies must not be used afterwards.
func (pl *pipeline) retire(n int) {
	for i := range n {
		if o := &pl.ops[pl.head+i]; o.batch != nil {
			pl.releaseOp(o)
		}
	}
	if pl.head += n; pl.isEmpty() {
		clear(pl.ops)
		pl.ops, pl.head, pl.bytes, pl.retryingSince = pl.ops[:0], 0, 0, time.Time{}
	} else if pl.head > 1024 && pl.head > len(pl.ops)/2 {
		pl.ops, pl.head = slices.Delete(pl.ops, 0, pl.head), 0
	}
}

// releaseOp ends an op's use of its batch, and of its connection if that is borrowed.
func (pl *pipeline) releaseOp(o *op) {
	batch := o.batch
	if o.connKind == connBlocking && pl.blockedOn != nil {
		pl.blockedOn.CompareAndSwap(batch.Conn, nil)
	}
	if (o.connKind == connDedicated || o.connKind == connBlocking) && batch.Conn != pl.watching {
		pl.releaseConn(batch.Conn, isForeignCommand(o.spec))
	}
	batch.End()
}

// releaseConn returns a dedicated connection to the pool, unless it is the sender's own or may hold state.
func (pl *pipeline) releaseConn(cn *client.Conn, mayHaveState bool) {
	switch {
	case pl.own[cn.Node] == cn:
	case mayHaveState:
		cn.Retire()
	default:
		cn.Node.Release(cn)
	}
}

// await waits until every op has arrived.
func (pl *pipeline) await() {
	for i := pl.head; i < len(pl.ops); i++ {
		for !pl.ops[i].hasArrived() {
			<-pl.signal
		}
	}
}

// run sends the ops that were dispatched, and waits until each has its reply.
func (pl *pipeline) run() {
	pl.flush()
	for again := true; again; again = pl.retry() {
		pl.await()
	}
}
