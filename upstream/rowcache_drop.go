package upstream

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Drops is a set of keys and groups to invalidate.
type Drops struct {
	Keys   []cache.Key
	Groups []uint64
	// Remember, if not 0, is how long writes to them stay provisional. It is for cache-aside policies.
	Remember time.Duration
}

// Outcome says what became of some Drops.
type Outcome struct {
	// Reached holds the replication IDs of the primaries that applied any.
	Reached map[string]bool
	// Missed holds the slots of those that may not have been applied.
	Missed []int
	// Forbidden holds the databases in which none could be, since the upstream refuses to select them.
	Forbidden map[int]bool
	// Err is the first cause of either.
	Err error
}

func (out *Outcome) note(pl *pipeline) {
	for i, o := range pl.ops {
		switch err := o.reply.Err(); {
		case err == nil:
			out.Reached[pl.connOf(i).Peer.ReplID] = true
		case o.lacksDatabase(): // so there is nothing to drop
		case o.refusedDatabase() != nil:
			out.Forbidden[int(o.mode.DB)], out.Err = true, cmp.Or(out.Err, err)
		default:
			out.Missed, out.Err = append(out.Missed, int(o.slot)), cmp.Or(out.Err, err)
		}
	}
}

// Apply revokes the leases, and then removes the records and the values that they describe.
func (s *Store) Apply(d Drops) Outcome {
	out, cs := Outcome{Reached: map[string]bool{}, Forbidden: map[int]bool{}}, &s.copies
	end := func(key, mark string) words {
		if d.Remember > 0 {
			return words{"SET", key, mark, "PX", millis(d.Remember)}
		}
		return words{"DEL", key}
	}
	locs, leases := make([]keyLocation, len(d.Keys)), s.internalPipeline()
	for i, key := range d.Keys {
		locs[i] = cs.locateKey(key)
		leases.addRequest(key.DB, locs[i].slot, end(locs[i].lease, "")...)
	}
	for _, group := range d.Groups {
		key := cs.groupKey(group)
		leases.addRequest(0, topology.Slot(unsafex.Bytes(key)), end(key, string(recentChange)+hexToken(rand.Uint64())[1:])...)
	}
	leases.run()
	out.note(leases)

	records := s.internalPipeline()
	for _, loc := range locs {
		records.addRequest(loc.db, loc.slot, "EXISTS", loc.record)
	}
	records.run()
	out.note(records)
	var recorded []keyLocation
	for i, loc := range locs {
		if records.ops[i].reply.HasPrefix(":1") {
			recorded = append(recorded, loc)
		}
	}
	s.discard(recorded, &out)
	return out
}

const (
	discardCopy = scriptguard.Ownership + `return discard(KEYS[1], KEYS[2])`
	// takeRecord and removeDescribed are discardCopy in two steps.
	takeRecord = scriptguard.Ownership + `local head, life = read(KEYS[1])
redis.call('DEL', KEYS[1])
return {head, life}`
	removeDescribed = scriptguard.Ownership + `if describes(KEYS[1], ARGV[1], tonumber(ARGV[2])) then redis.call('UNLINK', KEYS[1]) end`
)

// discard removes each record together with its value, which a fill would take for foreign if it came between them.
// While a slot is moving a Cluster may serve only one key at a time, so it then takes two steps after all.
func (s *Store) discard(locs []keyLocation, out *Outcome) {
	together, records, values := s.internalPipeline(), s.internalPipeline(), s.internalPipeline()
	for _, loc := range locs {
		together.addRequest(loc.db, loc.slot, evalOn(discardCopy, loc.key, loc.record)...)
	}
	together.run()
	var left []keyLocation
	for i, loc := range locs {
		if together.ops[i].reply.IsError() {
			left = append(left, loc)
			records.addRequest(loc.db, loc.slot, evalOn(takeRecord, loc.record)...)
		} else {
			out.Reached[together.connOf(i).Peer.ReplID] = true
		}
	}
	records.run()
	out.note(records)
	for i, loc := range left {
		if record := records.ops[i].reply.Items(); len(record) == 2 {
			values.addRequest(loc.db, loc.slot, append(evalOn(removeDescribed, loc.key), record[0].Text(), strconv.FormatInt(record[1].Int(), 10))...)
		}
	}
	values.run() // for the sake of direct clients only: without its record a value is no copy
}

// Drop implements cache.RowCache, for an operator's own drops. Dropping is never wrong, so it needs no fence.
func (s *Store) Drop(_ context.Context, keys []cache.Key) error {
	err := s.Apply(Drops{Keys: keys}).Err
	for _, key := range keys {
		s.near.versions.Bump(s.near.hash(unsafex.Bytes(key.Name)))
	}
	return err
}

// DropGroups implements cache.RowCache.
func (s *Store) DropGroups(_ context.Context, groups []uint64) error {
	defer s.near.versions.BumpAll()
	return s.Apply(Drops{Groups: groups}).Err
}

// DropPolicy implements cache.RowCache. The copies are the whole fleet's, and count by the generations
// in SetValidGenerations, so one sidecar that starts or stops using a policy forgets only its own L1 and its clients' caches.
func (s *Store) DropPolicy(context.Context, cache.PolicyID) error {
	s.near.versions.BumpAll()
	s.FlushTracking()
	return nil
}

// Publish implements cache.RowCache.
func (s *Store) Publish(_ context.Context, channel string, messages []string) error {
	pl := s.internalPipeline()
	for _, message := range messages {
		o := pl.add()
		o.spec, o.args, o.writes = command.Publish, [][]byte{[]byte("PUBLISH"), unsafex.Bytes(channel), unsafex.Bytes(message)}, true
		pl.dispatch(o)
	}
	pl.run()
	return pl.firstFailure()
}

// removeStale gets the key and its record, and the tag that counts.
const removeStale = scriptguard.Ownership + `local head = redis.call('GETRANGE', KEYS[2], 0, 15)
if head == '' or head:sub(1, 1) == 'P' or head == ARGV[1] then return 0 end
return discard(KEYS[1], KEYS[2])`

// Sweep removes a database's invalid copies, which direct clients could still read. It calls current
// for each batch, and sleeps between batches so as to take a small share of the upstream's time.
func (s *Store) Sweep(ctx context.Context, db int, current func() *ValidGenerations) error {
	began := time.Now()
	return s.walkOwnKeys(ctx, db, string(recordKey), func(keys []cache.Key) error {
		pl, valid := s.internalPipeline(), current()
		for _, key := range keys {
			loc := s.copies.locateKey(key)
			pl.addInternal(db, loc.slot, &internalRequest{compose: func(cn *client.Conn) []words {
				return []words{{"EVAL", removeStale, "2", loc.key, loc.record, valid.tagOn(cn, key.Policy)}}
			}})
		}
		pl.run()
		syncx.Sleep(ctx, 4*time.Since(began))
		began = time.Now()
		return nil
	})
}

// Layout is which primaries there are, and what each serves.
type Layout struct {
	// Histories has each primary's replication ID, or "" while it is unreachable.
	Histories []string
	// Swaps changes with each SWAPDB, which takes copies out of the drops' reach. It is "" while unknown.
	Swaps    string
	topology *topology.Map
}

// Serving returns the replication ID of the primary that has a slot, or "".
func (l Layout) Serving(slot int) string {
	switch {
	case len(l.Histories) == 0:
		return ""
	case l.topology.Slots == nil:
		return l.Histories[0]
	}
	return l.Histories[max(l.topology.Slots[slot], 1)-1]
}

// Moves returns the pairs of replication IDs between which a slot has moved since an earlier layout.
func (l Layout) Moves(earlier Layout) map[[2]string]bool {
	moves := map[[2]string]bool{}
	for slot := 0; slot < topology.SlotCount && l.topology != earlier.topology && l.topology.Slots != nil; slot++ {
		if from, to := earlier.Serving(slot), l.Serving(slot); from != to {
			moves[[2]string{from, to}] = true
		}
	}
	return moves
}

var errNoHistory = errors.New("the upstream's INFO shows no master_replid, by which a failover is noticed; allow INFO with +info, or use a server that reports it")

// Layout says what the sidecar last knew of the primaries.
func (s *Store) Layout() (Layout, error) {
	var err error
	layout := Layout{topology: s.topology.Load()}
	if swaps := s.near.swaps.Load(); swaps != nil {
		layout.Swaps = *swaps
	}
	for _, sh := range layout.topology.Shards {
		id := *sh.Primary.Identity.Load()
		if !id.Primary {
			id.ReplID = ""
		} else if id.ReplID == "" {
			err = errNoHistory
		}
		layout.Histories = append(layout.Histories, id.ReplID)
	}
	return layout, err
}

// Drain returns once L1 has the invalidations of every write that the upstream acknowledged before
// the call, or has been emptied. It waits at most a quarter of max_lag.
func (s *Store) Drain() {
	shards := s.topology.Load().Shards
	if s.near.cache == nil {
		return
	}
	drained, late := make(chan struct{}, len(shards)), time.NewTimer(s.opts.MaxLag/4)
	defer late.Stop()
	for _, sh := range shards {
		go func() {
			s.near.drain(sh.Primary)
			drained <- struct{}{}
		}()
	}
	for range shards {
		select {
		case <-drained:
		case <-late.C:
			s.near.versions.BumpAll()
			return
		}
	}
}

// Eval runs a script on one key of database 0, at most once, and returns the replication ID of the primary that ran it.
func (s *Store) Eval(script, key string, args ...string) (reply Reply, history string, err error) {
	pl := s.internalPipeline()
	o := pl.add()
	o.compound, o.slot, o.writes = &internalRequest{requests: []words{append(words{"EVAL", script, "1", key}, args...)}}, int16(topology.Slot([]byte(key))), true
	pl.dispatch(o)
	if pl.run(); o.reply.IsError() {
		return nil, "", o.reply.Err()
	}
	return o.reply, pl.connOf(0).Peer.ReplID, nil
}

// Listen has a listener woken when any sidecar of the fleet gives a notice. A notice may be lost.
func (s *Store) Listen(notice string, listener syncx.Waker) {
	s.copies.mu.Lock()
	defer s.copies.mu.Unlock()
	s.copies.notices[s.copies.prefix+string(noticeKey)+notice] = listener
}

// Notify gives a notice, without waiting.
func (s *Store) Notify(notice string) {
	key := s.copies.prefix + string(noticeKey) + notice
	if sh := s.topology.Load().Serving(topology.Slot([]byte(key))); sh != nil {
		sh.Primary.SharedConn(client.SharedKey{}).SendNoReply(words{"SET", key, "", "EX", "60"})
	}
}
