// Package pipeline sends one sender's requests to the nodes that serve them, in order. It follows
// redirects and retries what can safely be repeated. A sender is a client, or the sidecar itself.
// It knows nothing of policies, and does not split a command or merge replies.
package pipeline

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A Router makes the pipelines to one upstream. It is safe for concurrent use.
type Router struct {
	Topology *topology.Monitor
	// Connections is how many shared connections a node gets for each database and protocol in use.
	Connections int
	// Memory, if set, is charged for the sidecar's own requests and their replies, and admits clients' connections.
	Memory   *memory.Budget
	reserved atomic.Int64 // that charge
	// Failures counts the ops that got the sidecar's error in place of a reply.
	Failures     atomic.Int64
	nextAffinity atomic.Uint32 // spreads senders over the shared connections
}

// A Pipeline is one sender's ops, in order. Ops for one node take one connection, so they run in that order.
type Pipeline struct {
	Router *Router
	Client *store.Client
	Mode   client.Mode // of the client's next command
	// Map and routes are fixed while any op is in flight, or a later op could overtake it.
	Map    *topology.Map
	routes []route

	Own      OwnConns
	Watching *client.Conn
	// Written holds the servers that were sent writes, for WAIT.
	Written []WrittenServer

	opList
	head  int
	Bytes int // of the requests sent since the pipeline was last empty

	signal    syncx.Signal
	affinity  int                         // picks its shared connections and replicas
	blockedOn atomic.Pointer[client.Conn] // on which the client waits, for CLIENT UNBLOCK
	// retryingSince is set from the first retryable failure until the pipeline is empty.
	retryingSince time.Time
	retryTimeout  time.Duration
	// isolating is set while ops are sent again in the privateLane.
	isolating bool
	// privateRounds is how many more times the pipeline starts in the privateLane.
	privateRounds int
}

type route struct {
	node  *client.Node
	mode  client.Mode
	conn  *client.Conn
	open  *client.Batch // not yet sent
	wrote bool
	lane  lane
	// holding is set once an op is held, as all later ones then must be.
	holding bool
}

// A WrittenServer is a node, and the process that was behind it.
type WrittenServer struct {
	Node  *client.Node
	RunID string
}

// sidecar is the client of the sidecar's own pipelines, which only ever waits.
var sidecar store.Client

// New returns a pipeline whose ops wait out a failover. It is the sidecar's own until its Client is set.
func (r *Router) New() *Pipeline {
	return &Pipeline{Router: r, Client: &sidecar, Map: r.Topology.Map(), signal: syncx.NewSignal(), affinity: int(r.nextAffinity.Add(1) % (1 << 30)), retryTimeout: r.Topology.Timeout}
}

// Wake is called when a batch is done.
func (pl *Pipeline) Wake() {
	pl.signal.Wake()
	if pl.Client.Host != nil {
		pl.Client.Host.Wake()
	}
}

// Ops returns the ops that have not been retired, which are valid until the next is added.
func (pl *Pipeline) Ops() []Op { return pl.ops[pl.head:] }

// IsEmpty reports whether nothing is in flight.
func (pl *Pipeline) IsEmpty() bool { return pl.head == len(pl.ops) }

// IsCurrent reports whether the topology is still the pipeline's.
func (pl *Pipeline) IsCurrent() bool { return pl.Map == pl.Router.Topology.Map() }

// IsRetrying reports whether further ops must wait for the pipeline to empty.
func (pl *Pipeline) IsRetrying() bool { return !pl.retryingSince.IsZero() }

// HasWritten reports whether a write was sent since the last Reroute.
func (pl *Pipeline) HasWritten() bool {
	return slices.ContainsFunc(pl.routes, func(r route) bool { return r.wrote })
}

// Reroute switches to the current topology. Nothing may be in flight.
func (pl *Pipeline) Reroute() {
	pl.Map = pl.Router.Topology.Map()
	pl.routes = slices.DeleteFunc(pl.routes, func(r route) bool { return r.lane != privateLane || !r.conn.IsOpen() })
}

// AwaitTopology is Reroute that waits for the first discovery.
func (pl *Pipeline) AwaitTopology() {
	m := pl.Router.Topology
	for len(m.Map().Shards) == 0 && m.Discovery.CauseAfter(pl.retryTimeout) == nil && syncx.Sleep(m.Ctx, client.RedialAfter/8) {
		continue
	}
	pl.Reroute()
}

// Add appends an empty op.
func (pl *Pipeline) Add() *Op { return pl.add() }

// Send adds an op and dispatches it.
func (pl *Pipeline) Send(o Op) {
	added := pl.Add()
	*added = o
	pl.Dispatch(added)
}

// Dispatch puts an op in a batch, which Flush sends.
func (pl *Pipeline) Dispatch(o *Op) {
	r, err := pl.routeFor(o)
	if err != nil {
		o.postpone(unsent, err)
		return
	}
	if o.Writes && !r.wrote {
		r.wrote = true
		if !slices.ContainsFunc(pl.Written, func(w WrittenServer) bool { return w.Node == r.node }) {
			pl.Written = append(pl.Written, WrittenServer{r.node, r.node.Identity.Load().RunID})
		}
	}
	if r.holding {
		o.postpone(held, errHeld)
		return
	}
	if o.Stateful {
		r.conn.HasState.Store(true)
	}
	batch := r.open
	if batch == nil {
		batch = pl.newBatch(o, r)
	}
	start, end, want, fills := batch.Out.Size(), batch.Out.Len(), batch.Want, len(batch.Fills)
	first := o.encode(r.conn, batch)
	size := batch.Out.Size() - start
	pl.Bytes += size
	if size >= largeRequest && o.takesLane() && r.lane != privateLane {
		batch.Out.Truncate(end)
		batch.Want, batch.Fills, r.holding = want, batch.Fills[:fills], true
		o.postpone(held, errHeld)
		return
	}
	r.open, o.Batch, o.first, o.end = batch, batch, int32(first), int32(batch.Want)
	batch.Refs++
	if o.keepsReply() {
		batch.KeepLastReply()
	}
	if pl.Client == &sidecar {
		pl.boundOwnRequests(o, batch.Out.Len()-end)
	}
}

func (pl *Pipeline) newBatch(o *Op, r *route) *client.Batch {
	reserve := pl.Client.Reserve
	if pl.Client == &sidecar && pl.Router.Memory != nil {
		reserve = pl.Router.reserveOwn
	}
	return client.NewBatch(pl, reserve, o.takesLane() && r.lane != privateLane, o.ConnKind == Blocking)
}

// encode adds the op's commands to a batch, and returns the place of its first reply.
func (o *Op) encode(cn *client.Conn, batch *client.Batch) (first int) {
	if o.Caching != "" {
		batch.Add(client.Words{"CLIENT", "CACHING", o.Caching})
	}
	if o.asking {
		batch.Add(client.Words{"ASKING"})
	}
	if o.Fill != nil {
		o.Fill.AddTo(batch)
	}
	first = batch.Want
	if o.Compound != nil {
		batch.Want += o.Compound.Encode(cn, &batch.Out)
	} else {
		batch.AddCommand(o.Args)
	}
	return first
}

func (pl *Pipeline) routeFor(o *Op) (*route, error) {
	n, err := pl.nodeFor(o)
	if err != nil {
		return nil, err
	}
	next := route{node: n, mode: client.Mode{DB: -1}}
	switch kind := o.ConnKind; {
	case o.takesLane():
		return pl.laneRoute(o, n), nil
	case kind == Own || kind == Blocking && IsForeign(o.Spec):
		next.conn = pl.ownConn(n)
	case kind == Watching:
		next.conn = pl.Watching
	default:
		next.conn = n.Borrow(pl.connBudget(), o.Mode, client.Stateful)
	}
	if next.conn == nil {
		return nil, client.ErrDemoted
	} else if r := pl.routeOn(next.conn); r != nil {
		return r, nil
	}
	pl.routes = append(pl.routes, next)
	return &pl.routes[len(pl.routes)-1], nil
}

func (pl *Pipeline) routeOn(cn *client.Conn) *route {
	if i := slices.IndexFunc(pl.routes, func(r route) bool { return r.conn == cn }); i >= 0 {
		return &pl.routes[i]
	}
	return nil
}

func (pl *Pipeline) nodeFor(o *Op) (*client.Node, error) {
	n := o.Node
	if n == nil {
		sh := pl.Map.Serving(o.Slot)
		if sh == nil {
			return nil, cmp.Or(pl.Router.Topology.Discovery.Cause(), client.ErrConnecting)
		}
		n = sh.Primary
		if o.ConnKind == Replica && len(sh.Replicas) > 0 {
			if replica := sh.Replicas[pl.affinity%len(sh.Replicas)]; !replica.Health.Failing() {
				n = replica
			}
		}
	}
	if !n.Health.Failing() || o.ConnKind == Dedicated || o.ConnKind == Watching {
		return n, nil
	}
	// Commands fail at once when a node has been out of reach for longer than a failover takes.
	if heartbeat := n.Heartbeat.Load(); heartbeat != nil && !heartbeat.IsEstablished() {
		return n, n.Health.CauseAfter(pl.retryTimeout)
	}
	return n, nil
}

// Flush sends the open batches.
func (pl *Pipeline) Flush() {
	for i := range pl.routes {
		if r := &pl.routes[i]; r.open != nil {
			r.conn.Send(r.open)
			r.open = nil
		}
	}
}

// Run sends the ops that were dispatched, and returns them once each has its reply.
func (pl *Pipeline) Run() []Op {
	for pl.awaitAndRetry() {
		continue
	}
	pl.releasePrivate() // the sidecar's own pipelines are not retired
	if pl.Client == &sidecar {
		pl.unreserveOwn()
	}
	return pl.Ops()
}

// Settled returns the first call's ops if each has its reply, or nil. After a retryable failure it
// waits for all that is in flight, to send again what may be in the right order.
func (pl *Pipeline) Settled() []Op {
	for ops := pl.firstCall(); ; pl.awaitAndRetry() {
		for i := range ops {
			if !ops[i].hasArrived() {
				return nil
			}
		}
		if pl.settleAll(ops) {
			return ops
		}
	}
}

func (pl *Pipeline) firstCall() []Op { return pl.ops[pl.head:][:pl.ops[pl.head].Parts] }

// Retire forgets the first n ops, whose replies must not be used afterwards.
func (pl *Pipeline) Retire(n int) {
	for i := range n {
		o := &pl.ops[pl.head+i]
		if o.Batch != nil && o.Batch.Longest > client.Bulky {
			pl.privateRounds = stayPrivate
		}
		pl.releaseOp(o)
	}
	pl.head += n
	if pl.IsEmpty() {
		pl.releasePrivate()
		pl.privateRounds = max(0, pl.privateRounds-1)
		pl.reset()
		pl.head, pl.Bytes, pl.retryingSince = 0, 0, time.Time{}
	} else if pl.head > 1024 && pl.head > len(pl.ops)/2 {
		pl.ops, pl.head = slices.Delete(pl.ops, 0, pl.head), 0
	}
}

// releaseOp ends an op's use of its batch, and of its connection if that is borrowed.
func (pl *Pipeline) releaseOp(o *Op) {
	if o.hasBorrowedConn() {
		pl.blockedOn.CompareAndSwap(o.Batch.Conn, nil)
		pl.ReleaseConn(o.Batch.Conn, IsForeign(o.Spec))
	}
	if o.Batch != nil {
		o.Batch.End()
	}
}

// Abandon is for a sender that has gone. Nothing waits on its behalf, and its requests do not pile up behind a slow server.
func (pl *Pipeline) Abandon() {
	pl.Flush()
	for _, r := range pl.routes {
		r.conn.Withdraw(pl)
		if r.lane == privateLane && pl.Bytes >= largeRequest {
			r.conn.Close()
		} else if r.lane == privateLane {
			r.conn.Retire()
		}
	}
	for _, o := range pl.Ops() {
		if o.hasBorrowedConn() {
			o.Batch.Conn.Close()
		}
		if o.Batch != nil {
			o.Batch.End()
		}
	}
	pl.opList, pl.head = opList{}, 0
	pl.blockedOn.Store(nil)
}
