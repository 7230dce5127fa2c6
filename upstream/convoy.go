package upstream

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A convoy is one sender's ops, in order. Ops for one node take one link, so they run in that order.
type convoy struct {
	store  *Store
	host   syncx.Waker          // nil for a sender that only ever waits
	meter  func(bytes int) bool // nil likewise
	signal syncx.Signal
	turn   int // picks its lanes and replicas

	ops  []op
	head int
	// table and routes stay as they are while any op is under way, or a later one could overtake it.
	table  *table
	routes []route
	bytes  int // of the requests sent since the convoy was last empty

	own map[*node]*link
	// connect is set while the client is pinned. It adds to own, or returns nil.
	connect  func(*node) *link
	watching *link
	// blockedOn holds the link on which a client waits, for CLIENT UNBLOCK. It is nil for other senders.
	blockedOn *atomic.Pointer[link]
	// brief gives up on a node that is in trouble at once, for a sender that can do without it.
	brief bool
	// troubleSince is set from the first setback until the convoy is empty.
	troubleSince time.Time
	// written holds the servers that were sent writes, for WAIT.
	written []writtenServer
}

type route struct {
	node    *node
	dialect dialect
	link    *link
	open    *parcel // not yet sent
	wrote   bool
}

type writtenServer struct {
	node    *node
	process string
}

func (s *Store) newConvoy(host syncx.Waker) convoy {
	return convoy{store: s, host: host, signal: syncx.NewSignal(), turn: int(s.turns.Add(1) % (1 << 30)), table: s.table.Load()}
}

// Wake is called when a parcel is done.
func (c *convoy) Wake() {
	if c.signal.Wake(); c.host != nil {
		c.host.Wake()
	}
}

func (c *convoy) isEmpty() bool { return c.head == len(c.ops) }

// reroute looks at the upstream afresh. Nothing may be under way.
func (c *convoy) reroute() {
	clear(c.routes)
	c.table, c.routes = c.store.table.Load(), c.routes[:0]
}

// add appends an op, which is valid until the next is added.
func (c *convoy) add() *op {
	c.ops = append(c.ops, op{})
	return &c.ops[len(c.ops)-1]
}

// dispatch puts an op in a parcel, which flush sends.
func (c *convoy) dispatch(o *op) {
	r := c.routeFor(o)
	if r == nil {
		return
	}
	if r.open == nil {
		r.open, _ = parcels.Get().(*parcel)
		r.open.waker, r.open.meter, r.open.patient = c, c.meter, o.way == patientWay
	}
	p := r.open
	if o.writes && !r.wrote {
		r.wrote = true
		c.noteWrite(r.node)
	}
	if o.stateful {
		r.link.hasState.Store(true)
	}
	if o.caching != "" {
		p.add(words{"CLIENT", "CACHING", o.caching})
	}
	if o.asking {
		p.add(words{"ASKING"})
	}
	if o.fill != nil {
		o.fill.board(p)
	}
	start := p.out.Size()
	o.parcel, o.first = p, int32(p.want)
	if o.compound != nil {
		p.want += o.compound.encode(r.link, &p.out)
	} else {
		p.addCommand(o.args)
	}
	o.end = int32(p.want)
	p.users++
	c.bytes += p.out.Size() - start
}

// routeFor returns nil, and gives the op a setback, if there is nowhere to send it.
func (c *convoy) routeFor(o *op) *route {
	n, err := c.nodeFor(o)
	if err != nil {
		o.setback = setback{kind: unsent, err: err}
		if o.fill != nil {
			o.fill.abandon()
		}
		return nil
	}
	var l *link
	way := o.way
	if way == patientWay && isForeignCommand(o.spec) {
		way = ownWay
	}
	switch way {
	case sharedWay, replicaWay:
		for i := range c.routes {
			if r := &c.routes[i]; r.node == n && r.dialect == o.dialect {
				return r
			}
		}
		c.routes = append(c.routes, route{node: n, dialect: o.dialect, link: n.share(lane{o.dialect, c.turn % c.store.opts.Connections})})
		return &c.routes[len(c.routes)-1]
	case ownWay:
		if l = c.ownLink(n); l == nil {
			o.setback = setback{kind: unsent, err: errDemoted}
			return nil
		}
	case watchingWay:
		l = c.watching
	case borrowedWay, patientWay:
		l = n.borrow(o.dialect)
	}
	if i := slices.IndexFunc(c.routes, func(r route) bool { return r.link == l }); i >= 0 {
		return &c.routes[i]
	}
	c.routes = append(c.routes, route{node: n, dialect: dialect{db: -1}, link: l})
	return &c.routes[len(c.routes)-1]
}

func (c *convoy) nodeFor(o *op) (*node, error) {
	n := o.node
	if n == nil {
		sh := c.table.serving(int(o.slot))
		if sh == nil {
			return nil, cmp.Or(c.store.lost.cause(), errConnecting)
		}
		if n = sh.primary; o.way == replicaWay && len(sh.replicas) > 0 {
			if replica := sh.replicas[c.turn%len(sh.replicas)]; replica.trouble.cause() == nil {
				n = replica
			}
		}
	}
	if n.trouble.current.Load() == nil || o.way == borrowedWay || o.way == watchingWay {
		return n, nil
	}
	// Commands fail at once when a node has been out of reach for longer than a failover takes.
	if heart := n.heart.Load(); heart != nil && !heart.isGreeted() {
		return n, n.trouble.outlasting(c.patience())
	}
	return n, nil
}

func (c *convoy) patience() time.Duration {
	if c.brief {
		return c.store.opts.MaxLag / 8
	}
	return c.store.opts.Timeout
}

func (c *convoy) noteWrite(n *node) {
	if !slices.ContainsFunc(c.written, func(w writtenServer) bool { return w.node == n }) {
		c.written = append(c.written, writtenServer{n, n.identity.Load().process})
	}
}

func (c *convoy) flush() {
	for i := range c.routes {
		if r := &c.routes[i]; r.open != nil {
			r.link.send(r.open)
			r.open = nil
		}
	}
}

// retire forgets the first n ops, whose replies must not be used afterwards.
func (c *convoy) retire(n int) {
	for i := range n {
		if o := &c.ops[c.head+i]; o.parcel != nil {
			c.letGo(o)
		}
	}
	if c.head += n; c.isEmpty() {
		clear(c.ops)
		c.ops, c.head, c.bytes, c.troubleSince = c.ops[:0], 0, 0, time.Time{}
	} else if c.head > 1024 && c.head > len(c.ops)/2 {
		c.ops, c.head = slices.Delete(c.ops, 0, c.head), 0
	}
}

// letGo ends an op's use of its parcel, and of its link if that is borrowed.
func (c *convoy) letGo(o *op) {
	p := o.parcel
	if o.way == patientWay && c.blockedOn != nil {
		c.blockedOn.CompareAndSwap(p.link, nil)
	}
	if (o.way == borrowedWay || o.way == patientWay) && p.link != c.watching {
		c.giveBack(p.link, isForeignCommand(o.spec))
	}
	p.End()
}

// giveBack leaves the sender's own link alone, and passes on none that may have state.
func (c *convoy) giveBack(l *link, mayHaveState bool) {
	switch {
	case c.own[l.node] == l:
	case mayHaveState:
		l.retire()
	default:
		l.node.giveBack(l)
	}
}

// await waits until every op has arrived.
func (c *convoy) await() {
	for i := c.head; i < len(c.ops); i++ {
		for !c.ops[i].hasArrived() {
			<-c.signal
		}
	}
}

// run sends the ops that were dispatched, and waits until each has its reply.
func (c *convoy) run() {
	c.flush()
	for again := true; again; again = c.recover() {
		c.await()
	}
}
