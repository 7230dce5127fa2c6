package invalidate

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// sink turns a log's changes into invalidations. The log calls it from one goroutine.
type sink struct {
	inv     *Invalidator
	pending invalidation
	values  [][]byte
}

func (s *sink) RowsChanged(ctx context.Context, seq source.Seq, w *source.Watch, rows []source.Row) error {
	to := (*s.inv.watches.Load())[w]
	if to == nil {
		return nil
	}
	plan := to.owner.PlanInForce()
	if plan == nil || to.src == noSource || plan.Coarse[to.src] {
		return to.owner.invalidateAll(ctx, seq)
	}
	s.pending.begin(to.owner, plan, seq)
	for _, row := range rows {
		if !s.add(to, row.Old, false) || !slices.EqualFunc(row.Old, row.New, source.Value.Equal) && !s.add(to, row.New, true) {
			return to.owner.invalidateAll(ctx, seq)
		}
	}
	return s.pending.apply(ctx)
}

// add notes one side of a change, or reports that it cannot tell which keys that touches.
func (s *sink) add(to *watch, image []source.Value, isNew bool) (known bool) {
	if image == nil {
		return true
	}
	s.values = s.values[:0]
	lookup := to.owner.policy.Sources[to.src].Lookup
	for _, value := range image {
		switch value.State {
		case source.Unknown:
			return false
		case source.Null:
			// No key holds NULL, but a query with several placeholders may not need them all.
			return lookup == nil || len(image) == 1
		case source.Known:
			s.values = append(s.values, value.Text)
		}
	}
	if lookup != nil {
		return to.owner.deferred.addLookup(s.pending.seq, to.src, s.values)
	}
	rowHash := s.pending.add(s.values)
	if isNew && to.src == ownTable {
		to.owner.Filter.Add(rowHash)
	}
	return rowHash != 0
}

func (s *sink) TableChanged(ctx context.Context, seq source.Seq, w *source.Watch) error {
	if to := (*s.inv.watches.Load())[w]; to != nil {
		return to.owner.invalidateAll(ctx, seq)
	}
	return nil
}

func (s *sink) TableDefined(ctx context.Context, seq source.Seq, w *source.Watch, table source.Definition, problem error) error {
	to := (*s.inv.watches.Load())[w]
	if to == nil {
		return nil
	}
	p := to.owner
	if to.inherited.Swap(false) && problem == nil {
		p.setProblem(nil, to)
		return nil
	}
	// A leader's plan confirms nothing, since the other sidecars made theirs at other times.
	if s.inv.role == leader || !p.isConfirmedBy(to, table) {
		p.outdatePlan()
	}
	p.markAllChanged(seq) // before the policy counts as reporting
	p.setProblem(problem, to)
	return p.invalidateAll(ctx, seq)
}

func (s *sink) EverythingChanged(ctx context.Context, seq source.Seq, _ string) (err error) {
	for _, p := range s.inv.Policies() {
		err = errors.Join(err, p.invalidateAll(ctx, seq))
	}
	return err
}

// markAllChanged notes a change whose rows are unknown.
func (p *Policy) markAllChanged(seq source.Seq) {
	p.lastFullInvalidation.Raise(seq)
	p.Filter.Outdate()
}

// invalidateAll is the answer to a change whose keys are unknown.
func (p *Policy) invalidateAll(ctx context.Context, seq source.Seq) error {
	p.markAllChanged(seq)
	p.WholeDrops.Add(1)
	p.deferred.addAnnouncement(seq, nil)
	return p.inv.Store.DropPolicy(ctx, p.ID)
}

// invalidation gathers the keys of one policy that a change touches. Its buffers are reused.
type invalidation struct {
	p     *Policy
	plan  *Plan
	seq   source.Seq
	names []byte
	keys  []cache.Key
	// rowHashes are also the groups, under a grouped plan.
	rowHashes []uint64
}

func (d *invalidation) begin(p *Policy, plan *Plan, seq source.Seq) {
	*d = invalidation{p: p, plan: plan, seq: seq, names: d.names[:0], keys: d.keys[:0], rowHashes: d.rowHashes[:0]}
}

// add notes the key for some placeholders' values and returns its row hash, which is 0 if it has none.
func (d *invalidation) add(values [][]byte) (rowHash uint64) {
	rowHash = d.plan.RowHash(values)
	d.mark(rowHash)
	start, pattern := len(d.names), &d.p.policy.Pattern
	d.names = pattern.AppendKey(d.names, values)
	d.keys = append(d.keys, d.p.Key(unsafex.String(d.names[start:])))
	if pattern.HoldsSeparator(values) {
		// The application's writes of this key are known by the values that it splits into.
		if other := d.plan.KeyRowHash(d.names[start:]); other != 0 {
			d.mark(other)
		}
	}
	return rowHash
}

func (d *invalidation) mark(rowHash uint64) {
	d.p.inv.changes.Mark(rowHash, d.seq)
	d.rowHashes = append(d.rowHashes, rowHash)
}

func (d *invalidation) apply(ctx context.Context) error {
	if len(d.keys) == 0 {
		return nil
	}
	d.p.Invalidations.Add(int64(len(d.keys)))
	var err error
	if d.plan.Grouped { // first, since a fleet's members hear of a change with its keys
		err = d.p.inv.Store.DropGroups(ctx, d.rowHashes)
	}
	err = errors.Join(err, d.p.inv.Store.Drop(ctx, d.keys))
	d.p.notifyTrackers(d.plan, d.rowHashes)
	d.p.deferred.addAnnouncement(d.seq, d.keys)
	return err
}
