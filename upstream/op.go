package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// An op is one request to one node, and in the end its reply.
type op struct {
	spec *command.Spec
	args [][]byte
	// compound, if set, is sent in place of args.
	compound compound
	// node, if set, overrides the slot: for a command to every node, or after a redirect.
	node    *node
	dialect dialect
	slot    int16
	way     way
	writes  bool // may change something, so it is never sent twice
	asking  bool
	// stateful says that it may leave state on its link.
	stateful bool
	caching  string // the CLIENT CACHING that precedes it, if any

	parcel     *parcel
	first, end int32 // its replies in the parcel
	// fill is the read for L1 that this op makes or, without a parcel, waits for.
	fill    *fill
	sharing bool // counted among the session's shared reads

	reply     Reply // nil until it is settled
	setback   setback
	redirects uint8

	// A call's first op says how to answer the call.
	parts   int32
	fromL1  int32 // how many of its keys L1 answered
	merge   merger
	counted bool // among the session's unfinished writes
}

// A compound is a request of several commands that the server runs all or none of.
type compound interface {
	// encode appends the commands for a link and returns their number.
	encode(l *link, w *resp.Writer) int
	// decode makes the one reply of theirs.
	decode(l *link, replies []Reply) Reply
}

// way is the kind of link that an op takes.
type way uint8

const (
	sharedWay   way = iota
	replicaWay      // shared, to a replica if one works
	borrowedWay     // one to itself
	patientWay      // borrowed, and the reply may take any time
	ownWay          // the sender's own, in convoy.own
	watchingWay     // convoy.watching
)

// hasArrived reports whether settle can judge the op.
func (o *op) hasArrived() bool {
	switch {
	case o.reply != nil || o.setback.kind != none:
		return true
	case o.parcel != nil:
		return o.parcel.done.Load()
	}
	return o.fill.Done()
}

// appendReply leaves a large reply where it is, if out can send it from there.
func (o *op) appendReply(out *resp.Writer) {
	if o.parcel == nil || !out.WouldBorrow(len(o.reply)) {
		out.Constant(o.reply)
		return
	}
	o.parcel.users++
	out.ReplySegment(o.reply, o.parcel)
}
