package keeper

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// sink turns the follower's changes into invalidations. The follower calls it from one goroutine.
type sink struct {
	*Keeper
	pending invalidation
	values  [][]byte
}

func (s *sink) RowsChanged(ctx context.Context, seq source.Seq, w *source.Watch, rows []source.Row) error {
	to, watched := (*s.watches.Load())[w]
	if !watched {
		return nil
	}
	plan := to.planInForce()
	if plan == nil || to.source == noSource || plan.Coarse(to.source) {
		return to.invalidateAll(ctx, seq)
	}
	s.pending.begin(to.policyState, plan, seq)
	for _, row := range rows {
		if !s.add(to, row.Old, false) || !slices.EqualFunc(row.Old, row.New, sameValue) && !s.add(to, row.New, true) {
			return to.invalidateAll(ctx, seq)
		}
	}
	return s.pending.apply(ctx)
}

func sameValue(a, b source.Value) bool { return a.State == b.State && bytes.Equal(a.Text, b.Text) }

// add notes one side of a change, or reports that it cannot tell which keys that touches.
func (s *sink) add(to watcher, image []source.Value, isNew bool) (known bool) {
	if image == nil {
		return true
	}
	s.values = s.values[:0]
	lookup := to.policy.Sources[to.source].Lookup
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
		return to.deferLookup(s.pending.seq, to.source, s.values)
	}
	rowHash := s.pending.add(s.values)
	if isNew && to.source == 0 {
		to.bloom.Add(rowHash)
	}
	return rowHash != 0
}

func (s *sink) TableChanged(ctx context.Context, seq source.Seq, w *source.Watch) error {
	if to, watched := (*s.watches.Load())[w]; watched {
		return to.invalidateAll(ctx, seq)
	}
	return nil
}

func (s *sink) TableDefined(ctx context.Context, seq source.Seq, w *source.Watch, table *schema.Table, problem error) error {
	to, watched := (*s.watches.Load())[w]
	if !watched {
		return nil
	}
	if !to.isConfirmedBy(w, to.source, table) {
		to.schemaVersion.Add(1)
	}
	to.markAllChanged(seq) // before the policy counts as followed
	to.setProblem(w, problem)
	to.replan.Wake()
	return to.invalidateAll(ctx, seq)
}

func (s *sink) EverythingChanged(ctx context.Context, seq source.Seq, _ string) (err error) {
	for _, st := range s.active.Load().followed {
		err = errors.Join(err, st.invalidateAll(ctx, seq))
	}
	return err
}

// markAllChanged notes a change whose rows are unknown.
func (st *policyState) markAllChanged(seq source.Seq) {
	st.lastFullInvalidation.Raise(seq)
	st.bloom.Outdate()
}

// invalidateAll is the answer to a change whose keys are unknown.
func (st *policyState) invalidateAll(ctx context.Context, seq source.Seq) error {
	st.markAllChanged(seq)
	st.counts.wholeDrops.Add(1)
	st.deferAnnouncement(seq, nil)
	return st.k.store.DropPolicy(ctx, st.id)
}

// invalidation gathers the keys of one policy that a change touches. Its buffers are reused.
type invalidation struct {
	st    *policyState
	plan  *plan
	seq   source.Seq
	names []byte
	keys  []cache.Key
	// rowHashes are also the groups, under a grouped plan.
	rowHashes []uint64
}

func (d *invalidation) begin(st *policyState, plan *plan, seq source.Seq) {
	*d = invalidation{st: st, plan: plan, seq: seq, names: d.names[:0], keys: d.keys[:0], rowHashes: d.rowHashes[:0]}
}

// add notes the key for some placeholders' values and returns its row hash, which is 0 if it has none.
func (d *invalidation) add(values [][]byte) (rowHash uint64) {
	rowHash = d.plan.RowHash(values)
	d.mark(rowHash)
	start, pattern := len(d.names), &d.st.policy.Pattern
	d.names = pattern.AppendKey(d.names, values)
	d.keys = append(d.keys, d.st.key(unsafex.String(d.names[start:])))
	if pattern.HoldsSeparator(values) {
		// The application's writes of this key are known by the values that it splits into.
		if other := d.plan.KeyRowHash(d.names[start:]); other != 0 {
			d.mark(other)
		}
	}
	return rowHash
}

func (d *invalidation) mark(rowHash uint64) {
	d.st.k.changes.Mark(rowHash, d.seq)
	d.rowHashes = append(d.rowHashes, rowHash)
}

func (d *invalidation) apply(ctx context.Context) error {
	if len(d.keys) == 0 {
		return nil
	}
	d.st.counts.invalidations.Add(int64(len(d.keys)))
	var err error
	if d.plan.Grouped { // first, since a fleet's members hear of a change with its keys
		err = d.st.k.store.DropGroups(ctx, d.rowHashes)
	}
	err = errors.Join(err, d.st.k.store.Drop(ctx, d.keys))
	d.st.notifyTrackers(d.plan, d.rowHashes)
	d.st.deferAnnouncement(d.seq, d.keys)
	return err
}

func (st *policyState) key(name string) cache.Key {
	return cache.Key{DB: st.policy.DB, Name: name, Policy: st.id, Overwrites: st.hooks.Overwrites}
}
