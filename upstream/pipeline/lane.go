package pipeline

import (
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A lane says whose ops may share a connection (bulkheads). A server closes a connection for one request or reply that
// is too large, and all that is in flight there is lost. A read can be sent again, but a write cannot.
type lane uint8

const (
	// commonLane takes all ops or, if the node is Fragile, only reads.
	commonLane lane = iota
	// writeLane takes a Fragile node's writes whose replies are short.
	writeLane
	// privateLane is a borrowed connection, which takes any op of one sender until its pipeline is empty.
	privateLane
)

// largeRequest is a little under 1 MB, the least that proto-max-bulk-len and client-query-buffer-limit can be.
const largeRequest = 1_000_000

// stayPrivate is how many more rounds a sender spends in the privateLane after a bulky reply or a pipeline that mixed lanes.
// Its next are likely to be the same, and would hold others up or take a second round trip.
const stayPrivate = 32

// fewArgs is how many arguments are measured by encoding them, which copies no large one. More are measured first, or a large
// request would be copied twice.
const fewArgs = 16

func isLarge(args [][]byte) bool {
	const frame = len("$1\r\n\r\n")
	size := 0
	for _, arg := range args {
		size += len(arg) + frame
	}
	return size >= largeRequest
}

// errHeld says that an op cannot follow those before it on their connection. It waits for them, and takes the privateLane.
var errHeld = errors.New("the command needs a connection of its own")

func laneOf(o *Op, n *client.Node) lane {
	switch {
	case len(o.Args) > fewArgs && isLarge(o.Args):
		return privateLane
	case !o.Writes || !n.Fragile.Load():
		return commonLane
	case o.Compound == nil && hasShortReply(o.Spec, o.Args):
		return writeLane
	}
	return privateLane
}

// shortWrites are the common writes that answer with a status or a number. One that is missing is only slower.
var shortWrites = func() map[*command.Spec]bool {
	specs := map[*command.Spec]bool{}
	for _, name := range []string{
		"setex", "psetex", "setnx", "mset", "append", "setbit", "incr", "incrby", "incrbyfloat", "decr", "decrby",
		"del", "unlink", "expire", "pexpire", "expireat", "pexpireat", "persist", "hset", "hmset", "hsetnx", "hincrby", "hdel",
		"lpush", "rpush", "lrem", "ltrim", "sadd", "srem", "zadd", "zincrby", "zrem", "zremrangebyscore", "xadd", "xack", "pfadd", "publish",
	} {
		specs[command.Lookup([]byte(name))] = true
	}
	return specs
}()

func hasShortReply(spec *command.Spec, args [][]byte) bool {
	if spec == command.Set {
		return !slices.ContainsFunc(args[min(3, len(args)):], func(arg []byte) bool { return resp.Is(arg, "get") })
	}
	return shortWrites[spec]
}

// laneRoute returns the route for an op that has no connection of its own. A sender has one for each node and mode, which keeps its order.
func (pl *Pipeline) laneRoute(o *Op, n *client.Node) *route {
	for i := range pl.routes {
		if r := &pl.routes[i]; r.node == n && r.mode == o.Mode {
			if r.lane != privateLane && r.lane != laneOf(o, n) {
				r.holding, pl.privateRounds = true, stayPrivate
			}
			return r
		}
	}
	next := route{node: n, mode: o.Mode, lane: laneOf(o, n)}
	if pl.isolating || pl.privateRounds > 0 || next.lane == privateLane {
		next.lane, next.conn = privateLane, n.Borrow(pl.connBudget(), o.Mode, client.Stateless)
	} else {
		next.conn = n.SharedConn(client.SharedKey{Mode: o.Mode, Number: pl.affinity % pl.Router.Connections, Writes: next.lane == writeLane})
	}
	pl.routes = append(pl.routes, next)
	return &pl.routes[len(pl.routes)-1]
}

// releasePrivate gives back the connections of the privateLane. Nothing may be in flight.
func (pl *Pipeline) releasePrivate() {
	pl.routes = slices.DeleteFunc(pl.routes, func(r route) bool {
		if r.lane == privateLane {
			r.node.Release(r.conn)
		}
		return r.lane == privateLane
	})
}
