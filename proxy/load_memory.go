package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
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
	// manyFetched is the number of keys from which an MGET waits its turn to fetch them from an upstream.
	manyFetched = 256
)

// loadMemory is what a connection has reserved for the keys that it waits for.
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

// settle comes after a run of the queue. Unless the connection waits, it gives up its place in the line,
// and its memory too if it has no loads.
func (m *loadMemory) settle(hasLoads bool) {
	if m.InUse() && !m.parked {
		m.Leave()
		if !hasLoads {
			m.Lower(0)
		}
	}
	m.parked = false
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

// awaitFetch comes before the dependencies of a large MGET are listed and fetched from an upstream.
// It waits its turn with no call ahead of it.
func (c *Conn) awaitFetch(keys int) (fits bool, err error) {
	const fetchedBytes = 768
	switch {
	case c.server.backend.Remote == nil || c.server.readThrough == nil || c.tx.open:
		return true, nil
	case c.head < len(c.queue):
		c.atBarrier = true
		return false, nil
	}
	fits, err = c.loads.await(int64(min(keys, lookaheadKeys)) * fetchedBytes)
	c.loads.parked = !fits && err == nil
	return fits, err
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
