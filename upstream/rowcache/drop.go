package rowcache

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Drops is a set of keys and groups to invalidate.
type Drops struct {
	Keys []cache.Key
	// Parents are groups that are dropped after the other Groups, as cache.GroupDrop says.
	Groups, Parents []uint64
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

// note passes on the ops that it has looked at.
func (out *Outcome) note(ops []pipeline.Op) []pipeline.Op {
	for _, o := range ops {
		switch err, refusal := o.Reply.Err(), o.RefusedDatabase(); {
		case err == nil:
			out.Reached[o.Batch.Conn.Peer.ReplID] = true
		case refusal == nil:
			out.Missed, out.Err = append(out.Missed, o.Slot), cmp.Or(out.Err, err)
		case !refusal.Missing: // or there is nothing to drop
			out.Forbidden[int(o.Mode.DB)], out.Err = true, cmp.Or(out.Err, err)
		}
	}
	return ops
}

// dropBatch bounds the working memory of Apply, which is about 1 KB for each key.
const dropBatch = 512

// Apply revokes the leases, and then removes the records and the values that they describe.
func (c *Cache) Apply(d Drops) Outcome {
	out := Outcome{Reached: map[string]bool{}, Forbidden: map[int]bool{}}
	c.revoke(d, &out)
	for keys := range slices.Chunk(d.Keys, dropBatch) {
		c.discard(c.findRecorded(keys, &out), &out)
	}
	return out
}

// revoke ends the keys' leases and the groups' tokens.
func (c *Cache) revoke(d Drops, out *Outcome) {
	pl := c.router.Internal()
	run := func() {
		out.note(pl.Run())
		pl = c.router.Internal()
	}
	end := func(db, slot int, key, mark string) {
		if len(pl.Ops()) == dropBatch {
			run()
		}
		if d.Remember > 0 {
			pl.AddCommand(db, slot, "SET", key, mark, "PX", client.Millis(d.Remember))
		} else {
			pl.AddCommand(db, slot, "DEL", key)
		}
	}
	endGroups := func(groups []uint64) {
		for _, group := range groups {
			key := c.groupKey(group)
			end(0, topology.Slot(unsafex.Bytes(key)), key, string(recentChange)+hexToken(rand.Uint64())[1:])
		}
		run()
	}
	for _, key := range d.Keys {
		loc := c.locateKey(key)
		end(key.DB, loc.slot, loc.lease, "")
	}
	endGroups(d.Groups)
	if len(out.Missed) == 0 {
		endGroups(d.Parents)
	} else { // a load whose lease is still live could take a parent's next token
		for _, group := range d.Parents {
			out.Missed = append(out.Missed, topology.Slot(unsafex.Bytes(c.groupKey(group))))
		}
	}
}

// findRecorded returns those of the keys that have a record.
func (c *Cache) findRecorded(keys []cache.Key, out *Outcome) (recorded []keyLocation) {
	locs, records := make([]keyLocation, len(keys)), c.router.Internal()
	for i, key := range keys {
		locs[i] = c.locateKey(key)
		records.AddCommand(locs[i].db, locs[i].slot, "EXISTS", locs[i].record)
	}
	for i, o := range out.note(records.Run()) {
		if o.Reply.HasPrefix(":1") {
			recorded = append(recorded, locs[i])
		}
	}
	return recorded
}

const (
	discardRow = scriptguard.Ownership + `return discard(KEYS[1], KEYS[2])`
	// takeRecord and removeDescribed are discardRow in two steps.
	takeRecord = scriptguard.Ownership + `local head, life = read(KEYS[1])
redis.call('DEL', KEYS[1])
return {head, life}`
	removeDescribed = scriptguard.Ownership + `if describes(KEYS[1], ARGV[1], tonumber(ARGV[2])) then redis.call('UNLINK', KEYS[1]) end`
)

// discard removes each record together with its value, which a fill would take for foreign if it came between them.
// While a slot is moving a Cluster may serve only one key at a time, so it then takes two steps after all.
func (c *Cache) discard(locs []keyLocation, out *Outcome) {
	together, records, values := c.router.Internal(), c.router.Internal(), c.router.Internal()
	for _, loc := range locs {
		together.AddCommand(loc.db, loc.slot, evalOn(discardRow, loc.key, loc.record)...)
	}
	var left []keyLocation
	for i, o := range together.Run() {
		if loc := locs[i]; o.Reply.IsError() {
			left = append(left, loc)
			records.AddCommand(loc.db, loc.slot, evalOn(takeRecord, loc.record)...)
		} else {
			out.Reached[o.Batch.Conn.Peer.ReplID] = true
		}
	}
	for i, o := range out.note(records.Run()) {
		if loc, record := left[i], o.Reply.Items(); len(record) == 2 {
			values.AddCommand(loc.db, loc.slot, append(evalOn(removeDescribed, loc.key), record[0].Text(), strconv.FormatInt(record[1].Int(), 10))...)
		}
	}
	values.Run() // for the sake of direct clients only: without its record a value is no copy
}

// Drop implements cache.RowCache, for an operator's own drops. Dropping is never wrong, so it needs no fence.
func (c *Cache) Drop(_ context.Context, keys []cache.Key) error {
	err := c.Apply(Drops{Keys: keys}).Err
	for _, key := range keys {
		c.l1.Invalidate(unsafex.Bytes(key.Name))
	}
	return err
}

// DropGroups implements cache.RowCache.
func (c *Cache) DropGroups(_ context.Context, drop cache.GroupDrop) error {
	defer c.l1.InvalidateAll()
	return c.Apply(Drops{Groups: slices.Concat(drop.Rows, drop.Ranges), Parents: drop.Parents}).Err
}

// DropPolicy implements cache.RowCache. The copies are the whole fleet's, and count by the generations
// in SetValidGenerations, so one sidecar that starts or stops using a policy forgets only its own L1 and its clients' caches.
func (c *Cache) DropPolicy(context.Context, cache.PolicyID) error {
	c.forgetAll()
	return nil
}

// Publish implements cache.RowCache.
func (c *Cache) Publish(_ context.Context, channel string, messages []string) error {
	pl := c.router.Internal()
	for _, message := range messages {
		pl.Send(pipeline.Op{Spec: command.Publish, Args: [][]byte{[]byte("PUBLISH"), unsafex.Bytes(channel), unsafex.Bytes(message)}, Writes: true})
	}
	return pipeline.FirstFailure(pl.Run())
}

// removeStale gets the key and its record, and the tag that counts.
const removeStale = scriptguard.Ownership + `local head = redis.call('GETRANGE', KEYS[2], 0, 15)
if head == '' or head:sub(1, 1) == 'P' or head == ARGV[1] then return 0 end
return discard(KEYS[1], KEYS[2])`

// Sweep removes a database's invalid copies, which direct clients could still read. It calls current
// for each batch, and sleeps between batches so as to take a small share of the upstream's time.
func (c *Cache) Sweep(ctx context.Context, db int, current func() *ValidGenerations) error {
	began := time.Now()
	return c.walkOwnKeys(ctx, db, string(recordKey), func(keys []cache.Key) error {
		pl, valid := c.router.Internal(), current()
		for _, key := range keys {
			loc := c.locateKey(key)
			pl.AddInternal(db, loc.slot, &pipeline.Request{Compose: func(cn *client.Conn) client.Words {
				return append(evalOn(removeStale, loc.key, loc.record), valid.tagOn(cn, key.Policy))
			}})
		}
		pl.Run()
		syncx.Sleep(ctx, 4*time.Since(began))
		began = time.Now()
		return nil
	})
}
