package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const (
	// missBytes is what a key takes from its miss until its answer: its lease, its load and a small row.
	missBytes = 768 + cache.SmallRow
	// callBytes is a call's place in the queue, with a dependency and an L1 lookup.
	callBytes = 768
	// smallStep is how many calls, each with a miss, a connection may have in hand without reserving memory.
	smallStep  = 8
	unreserved = smallStep * (callBytes + missBytes)
	// lookaheadKeys ends a batch of calls that have several keys each, since each key has a dependency.
	lookaheadKeys = 2048
	// fewArguments is the most that a request may have and be queued without a look at the memory.
	fewArguments = 16
)

// loadMemory is what a connection has reserved for the keys and the upstream's replies that it waits for.
type loadMemory struct {
	memory.Claim
	// parked is set when the connection begins to wait for a load or for its turn.
	parked bool
}

// covers reserves for so many bytes if they are to be had at once.
func (m *loadMemory) covers(bytes int64) bool {
	return bytes <= unreserved || m.Try((bytes/unreserved+1)*unreserved) // rounded up, so that few calls take the quota's lock
}

// await reserves for a call that cannot go in steps.
func (m *loadMemory) await(bytes int64) (fits bool, err error) {
	if bytes <= unreserved {
		m.Leave()
		return true, nil
	}
	fits, err = m.Await(bytes)
	if fits || err != nil {
		m.Leave()
	}
	return fits, err
}

// step is how many calls to parse at a time. Any of them may have to wait for a load.
func (m *loadMemory) step() int {
	if m.Quota.IsContended() {
		return smallStep
	}
	return batchCalls
}

// loadBytes is what calls take whose misses are known. Rows that an upstream has sent are reserved as replies.
func loadBytes(calls []store.Call) int64 {
	bytes := int64(len(calls)) * callBytes
	for i := range calls {
		for n := range calls[i].Dependencies {
			if dep := &calls[i].Dependencies[n]; dep.Missing || dep.Load != nil && dep.Load.Era == 0 {
				bytes += missBytes
			}
		}
	}
	return bytes
}

// settleLoads comes after a run of the queue. Unless the connection waits for a load, it gives up its place in
// the line. If it has no loads, it keeps only the memory for the calls that an upstream has.
func (c *Conn) settleLoads() {
	if m := &c.loads; m.InUse() && !m.parked {
		m.Leave()
		switch {
		case c.probed > c.head:
		case c.head < len(c.queue) && c.server.backend.Remote != nil:
			m.Lower(c.relayedBytes(0) + unreserved)
		default:
			m.Lower(0)
		}
	}
	c.loads.parked = false
}

// relayedBytes is what the queue takes before an upstream, with so many more calls.
func (c *Conn) relayedBytes(more int) int64 {
	return int64(len(c.queue)+more)*callBytes + max(c.admittedBytes, int64(c.parsedArgs)*listedArgument)
}

// parseBehindRelayed parses more calls while there is memory for them.
func (c *Conn) parseBehindRelayed() {
	for queued := -1; queued < len(c.queue); {
		queued = len(c.queue)
		step := min(batchCalls, c.head+lookaheadCalls-queued, len(c.Wire.Unparsed()))
		if !c.loads.covers(c.relayedBytes(max(0, step))) {
			return
		}
		c.parseRequests(min(queued-c.head+batchCalls, lookaheadCalls))
	}
}

// needsOf returns about how much memory a request takes until it is answered, beside its bytes, and whether
// that is too much for many clients to take at once.
func (c *Conn) needsOf(spec *command.Spec, arguments int) (bytes int64, takesTurns bool) {
	const largeRequest, checkedKey = 1024, 4 << 10
	hasPolicies, remote := c.server.readThrough != nil, c.server.backend.Remote != nil
	switch {
	case spec == command.Exec && hasPolicies && remote:
		return int64(max(len(c.tx.queued()), c.tx.arguments/4)) * (fetchedKey + checkedKey), true
	case spec == command.Exec && hasPolicies:
		return int64(c.tx.arguments) * listedKey, c.tx.arguments > largeRequest
	case spec == command.Exec:
		return 0, false
	case c.tx.open:
		return int64(arguments) * listedArgument, false
	case spec == command.MGet && hasPolicies && remote:
		return int64(arguments) * fetchedKey, true
	case hasPolicies:
		bytes = int64(arguments) * listedKey
	}
	return bytes + int64(arguments)*listedArgument, largeRequest < arguments && arguments <= manyArguments
}

// admit comes before an EXEC, or a request with several arguments, is queued. Without memory for it and those ahead,
// it goes alone, and a large one waits its turn.
func (c *Conn) admit(spec *command.Spec, arguments int) (admitted bool) {
	const largestTurn = 1 << 20 // a request that needs more reserves that itself
	m := &c.loads
	bytes, takesTurns := c.needsOf(spec, arguments)
	bytes = min(bytes, largestTurn)
	switch {
	case !m.IsWaiting() && m.covers(c.admittedBytes+bytes):
	case c.head < len(c.queue):
		c.atBarrier = true
		return false
	case takesTurns:
		if fits, err := m.await(bytes); !fits && err == nil {
			m.parked, c.relaying = true, c.server.backend.Remote != nil
			return false
		}
	}
	c.admittedBytes += bytes
	return true
}

// lookAhead returns the end of the calls whose keys may be requested, and parses more while there is memory for them.
// The calls before from are covered, and take so many bytes.
func (c *Conn) lookAhead(from int, bytes int64) (end int) {
	m := &c.loads
	for end = from; ; end++ {
		if end == len(c.queue) {
			step := min(batchCalls, c.head+lookaheadCalls-end)
			if step <= 0 || c.atBarrier || len(c.Wire.Unparsed()) == 0 && !c.Wire.IsDiscarding() {
				return end
			}
			if !m.covers(bytes + int64(step)*(callBytes+missBytes)) {
				step = c.head + smallStep - end
			}
			if c.parseRequests(end - c.head + step); end == len(c.queue) {
				return end
			}
		}
		bytes += callBytes + int64(len(c.queue[end].Dependencies))*missBytes
		if !m.covers(bytes) {
			return end
		}
	}
}
