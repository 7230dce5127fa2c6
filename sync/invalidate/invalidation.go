package invalidate

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate/windows"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// markAllChanged notes a change whose rows are unknown.
func (p *Policy) markAllChanged(seq source.Seq) {
	p.lastFullInvalidation.Raise(seq)
	p.Filter.Outdate()
	p.inv.Feed.WantVisible(seq)
}

// invalidateAll is the answer to a change whose keys are unknown.
func (p *Policy) invalidateAll(ctx context.Context, seq source.Seq) error {
	p.markAllChanged(seq)
	p.WholeDrops.Add(1)
	err := p.inv.Store.DropPolicy(ctx, p.ID)
	if err == nil {
		p.deferred.allDropped(seq)
	}
	return err
}

// invalidation gathers the keys and groups of one policy that a change touches. Its buffers are reused.
type invalidation struct {
	p     *Policy
	plan  *Plan
	seq   source.Seq
	names []byte
	keys  []cache.Key
	// rows are the keys' row hashes, and ranges the other groups that a key's Scope can have.
	rows, ranges, parents []uint64
	// globs stand for the ranges on the policy's channel.
	globs []string
	// printedKeys, if there are any, stand for the keys there.
	printedKeys []cache.Key
	// moves, if there are any, are all the changes to those keys and groups.
	moves []windows.Move
}

func (d *invalidation) begin(p *Policy, plan *Plan, seq source.Seq) {
	*d = invalidation{
		p: p, plan: plan, seq: seq, names: d.names[:0], keys: d.keys[:0], rows: d.rows[:0], ranges: d.ranges[:0], parents: d.parents[:0], moves: d.moves[:0],
	}
}

func (d *invalidation) size() int { return len(d.keys) + len(d.ranges) }

// add notes the keys that have some placeholders' values, or reports that only all keys would cover them.
func (d *invalidation) add(values [][]byte, known policy.Subset) (narrow bool) {
	if known != 0 && known == d.p.policy.Pattern.All() {
		return d.addKey(values)
	}
	subset := d.plan.rangeWithin(known)
	if subset == 0 {
		return false
	}
	group := d.plan.GroupHash(values, subset)
	if group != 0 && d.markRange(group) && d.p.policy.Config.Publish != "" {
		d.globs = append(d.globs, d.p.policy.Pattern.GlobOf(d.printed(values), subset))
	}
	return group != 0
}

func (d *invalidation) addKey(values [][]byte) (hashed bool) {
	rowHash := d.plan.RowHash(values)
	d.markRow(rowHash)
	start, pattern := len(d.names), &d.p.policy.Pattern
	d.names = pattern.AppendKey(d.names, values)
	d.keys = append(d.keys, d.p.Key(unsafex.String(d.names[start:])))
	if d.plan.Printed != nil && d.p.policy.Config.Publish != "" {
		d.printedKeys = append(d.printedKeys, d.p.Key(string(pattern.AppendKey(nil, d.printed(values)))))
	}
	return rowHash != 0
}

func (d *invalidation) printed(values [][]byte) [][]byte {
	if d.plan.Printed == nil {
		return values
	}
	return d.plan.Printed(values)
}

// addParent notes the copies whose rows had some values in a foreign key.
func (d *invalidation) addParent(foreignKey int, values [][]byte) {
	if d.markRange(d.plan.anyParent) && d.p.policy.Config.Publish != "" {
		d.globs = append(d.globs, d.p.policy.Pattern.Glob())
	}
	d.parents = append(d.parents, d.plan.parentGroup(foreignKey, values))
}

func (d *invalidation) markRow(rowHash uint64) {
	d.p.inv.changes.Mark(rowHash, d.seq)
	d.rows = append(d.rows, rowHash)
}

// markRange passes over a group that is among the latest, as in a statement that changes many rows of a few.
func (d *invalidation) markRange(group uint64) (isNew bool) {
	const latest = 8
	d.p.inv.changes.Mark(group, d.seq)
	if slices.Contains(d.ranges[max(0, len(d.ranges)-latest):], group) {
		return false
	}
	d.ranges = append(d.ranges, group)
	return true
}

func (d *invalidation) apply(ctx context.Context) (err error) {
	if d.size() == 0 {
		return nil
	}
	store, groups := d.p.inv.Store, cache.GroupDrop{Policy: d.p.ID, Ranges: d.ranges, Parents: d.parents}
	d.p.Invalidations.Add(int64(d.size()))
	if !d.p.policy.Loads() { // a load asks for itself, but the fill window must start unasked
		d.p.inv.Feed.WantVisible(d.seq)
	}
	if d.plan.byRow {
		groups.Rows = d.rows
	}
	keys := d.keys
	if reached, known := d.reachedByMoves(); known {
		keys, groups = reached, cache.GroupDrop{}
	}
	if len(groups.Rows)+len(groups.Ranges) > 0 { // first, since a fleet's members hear of a change with its keys
		err = store.DropGroups(ctx, groups)
	}
	if len(keys) > 0 {
		err = errors.Join(err, store.Drop(ctx, keys))
	}
	d.notifyTrackers()
	if keys = d.keys; d.printedKeys != nil {
		keys = d.printedKeys
	}
	d.p.deferred.addAnnouncement(d.seq, keys, d.globs)
	return err
}
