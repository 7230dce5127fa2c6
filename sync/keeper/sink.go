package keeper

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// sink turns the follower's changes into drops. The follower calls it from one goroutine.
type sink struct {
	*Keeper
	drops  drops
	values [][]byte
}

func (s *sink) RowsChanged(ctx context.Context, seq binlog.Seq, w *binlog.Watch, rows []binlog.Row) error {
	to, watched := (*s.watches.Load())[w]
	if !watched {
		return nil
	}
	plan := to.planInForce()
	if plan == nil || to.source == noSource || plan.Coarse(to.source) {
		return to.dropAll(ctx, seq)
	}
	s.drops.begin(to.state, plan, seq)
	for _, row := range rows {
		if !s.add(to, row.Old, false) || !slices.EqualFunc(row.Old, row.New, sameValue) && !s.add(to, row.New, true) {
			return to.dropAll(ctx, seq)
		}
	}
	return s.drops.apply(ctx)
}

func sameValue(a, b binlog.Value) bool { return a.State == b.State && bytes.Equal(a.Text, b.Text) }

// add notes one side of a change, or reports that it cannot tell which keys that touches.
func (s *sink) add(to watcher, image []binlog.Value, isNew bool) (known bool) {
	if image == nil {
		return true
	}
	s.values = s.values[:0]
	lookup := to.policy.Sources[to.source].Lookup
	for _, value := range image {
		switch value.State {
		case binlog.Unknown:
			return false
		case binlog.Null:
			// No key holds NULL, but a query with several placeholders may not need them all.
			return lookup == nil || len(image) == 1
		case binlog.Known:
			s.values = append(s.values, value.Text)
		}
	}
	if lookup != nil {
		return to.deferLookup(s.drops.seq, to.source, s.values)
	}
	identity := s.drops.add(s.values)
	if isNew && to.source == 0 {
		to.bloom.add(identity)
	}
	return identity != 0
}

func (s *sink) TableChanged(ctx context.Context, seq binlog.Seq, w *binlog.Watch) error {
	if to, watched := (*s.watches.Load())[w]; watched {
		return to.dropAll(ctx, seq)
	}
	return nil
}

func (s *sink) TableDefined(ctx context.Context, seq binlog.Seq, w *binlog.Watch, table *schema.Table, problem error) error {
	to, watched := (*s.watches.Load())[w]
	if !watched {
		return nil
	}
	if !to.isConfirmedBy(w, to.source, table) {
		to.edition.Add(1)
	}
	to.missed(seq) // before the policy counts as followed
	to.setProblem(w, problem)
	to.replan.Wake()
	return to.dropAll(ctx, seq)
}

func (s *sink) EverythingChanged(ctx context.Context, seq binlog.Seq, _ string) (err error) {
	for _, st := range s.active.Load().followed {
		err = errors.Join(err, st.dropAll(ctx, seq))
	}
	return err
}

// missed notes a change whose rows are unknown.
func (st *state) missed(seq binlog.Seq) {
	raise(&st.lastWhole, seq)
	st.bloom.outdate()
}

// dropAll is the answer to a change whose keys are unknown.
func (st *state) dropAll(ctx context.Context, seq binlog.Seq) error {
	st.missed(seq)
	st.counts.wholeDrops.Add(1)
	st.deferAnnouncement(seq, nil)
	return st.k.store.DropPolicy(ctx, st.id)
}

// drops gathers the keys of one policy that a change touches. Its buffers are reused.
type drops struct {
	st    *state
	plan  *plan
	seq   binlog.Seq
	names []byte
	keys  []cache.Key
	// identities are those of the rows, and under a grouped plan their groups.
	identities []uint64
}

func (d *drops) begin(st *state, plan *plan, seq binlog.Seq) {
	*d = drops{st: st, plan: plan, seq: seq, names: d.names[:0], keys: d.keys[:0], identities: d.identities[:0]}
}

// add notes the key for some placeholders' values and returns its identity, which is 0 if it has none.
func (d *drops) add(values [][]byte) (identity uint64) {
	identity = d.plan.Identity(values)
	d.mark(identity)
	start, pattern := len(d.names), &d.st.policy.Pattern
	d.names = pattern.AppendKey(d.names, values)
	d.keys = append(d.keys, d.st.key(unsafex.String(d.names[start:])))
	if pattern.HoldsSeparator(values) {
		// The application's writes of this key are known by the values that it splits into.
		if other := d.plan.KeyIdentity(d.names[start:]); other != 0 {
			d.mark(other)
		}
	}
	return identity
}

func (d *drops) mark(identity uint64) {
	d.st.k.changes.mark(identity, d.seq)
	d.identities = append(d.identities, identity)
}

func (d *drops) apply(ctx context.Context) error {
	if len(d.keys) == 0 {
		return nil
	}
	d.st.counts.invalidations.Add(int64(len(d.keys)))
	var err error
	if d.plan.Grouped { // first, since a fleet's members hear of a change with its keys
		err = d.st.k.store.DropGroups(ctx, d.identities)
	}
	err = errors.Join(err, d.st.k.store.Drop(ctx, d.keys))
	d.st.tellTrackers(d.plan, d.identities)
	d.st.deferAnnouncement(d.seq, d.keys)
	return err
}

func (st *state) key(name string) cache.Key {
	return cache.Key{DB: st.policy.DB, Name: name, Policy: st.id, Overwrites: st.rules.Overwrites}
}
