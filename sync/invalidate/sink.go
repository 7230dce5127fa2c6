package invalidate

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// sink turns a log's changes into invalidations. The log calls it from one goroutine.
type sink struct {
	inv     *Invalidator
	pending invalidation
	texts   [][]byte
	values  [policy.MaxPlaceholders][]byte
}

func (s *sink) RowsChanged(ctx context.Context, seq source.Seq, w *source.Watch, rows []source.Row) error {
	to := (*s.inv.watches.Load())[w]
	if to == nil {
		return nil
	}
	plan := to.owner.PlanInForce()
	if plan == nil || len(plan.rules[to]) == 0 {
		return to.owner.invalidateAll(ctx, seq)
	}
	s.pending.begin(to.owner, plan, seq)
	placed := plan.window != nil
	for i, rules := 0, plan.rules[to]; i < len(rules); i++ {
		for _, row := range rows {
			if !s.addRow(&rules[i], row) {
				return to.owner.invalidateAll(ctx, seq)
			}
			placed = placed && s.addMoves(&rules[i], row)
		}
	}
	if !placed {
		s.pending.moves = s.pending.moves[:0]
	}
	return s.pending.apply(ctx)
}

// addRow notes what a changed row reaches by a rule, or reports that this may be any key.
func (s *sink) addRow(r *rule, row source.Row) (narrow bool) {
	n := len(r.Columns)
	switch {
	case row.Cascade && s.addCascade(r, row):
		return true
	case row.Old == nil:
		return s.addImage(r, row.New[:n], true)
	case !s.addImage(r, row.Old[:n], false):
		return false
	}
	return row.New == nil || !slices.ContainsFunc(row.New[:n], isUnknown) && slices.EqualFunc(row.Old[:n], row.New[:n], source.Value.Equal) ||
		s.addImage(r, row.New[:n], true)
}

func isUnknown(v source.Value) bool { return v.State == source.Unknown }

func isKnown(v source.Value) bool { return v.State == source.Known }

// addImage notes one side of a change.
func (s *sink) addImage(r *rule, image []source.Value, isNew bool) (narrow bool) {
	d := &s.pending
	if r.Lookup {
		if s.setTexts(image) {
			return d.p.deferred.addLookup(d.plan, d.seq, r.index, s.texts)
		}
		// No key holds NULL, but a query with several placeholders may not need them all.
		return (r.Strict || len(image) == 1) && slices.ContainsFunc(image, func(v source.Value) bool { return v.State == source.Null })
	}
	var known policy.Subset
	for i, value := range image {
		switch value.State {
		case source.Null:
			return true
		case source.Known:
			known, s.values[r.Placeholders[i]] = known|1<<r.Placeholders[i], value.Text
		case source.Unknown:
		}
	}
	values, filtered := s.values[:len(d.p.policy.Pattern.Names())], isNew && d.p.policy.Config.Bloom
	if filtered && known != r.gives {
		return false // the filter would lack a new row
	} else if filtered && known.Len() == len(values) {
		d.p.Filter.Add(d.plan.RowHash(values))
	}
	return d.add(values, known)
}

// addCascade notes the copies that a cascade reaches, if they are known by their parent and not by their keys.
func (s *sink) addCascade(r *rule, row source.Row) (added bool) {
	n := len(r.Columns)
	if len(r.parents) == 0 || !slices.ContainsFunc(row.Old[:n], isUnknown) || row.New != nil && slices.ContainsFunc(row.New[:n], isKnown) {
		return false // in the last case the rows may come to stand behind other keys
	}
	for i, columns := range r.parents {
		if s.setTexts(row.Old[n:][:len(columns)]) {
			s.pending.addParent(i, s.texts)
			return true
		}
		n += len(columns)
	}
	return false
}

// setTexts reports whether all the values are known.
func (s *sink) setTexts(values []source.Value) bool {
	s.texts = s.texts[:0]
	for _, value := range values {
		if !isKnown(value) {
			return false
		}
		if value.Text == nil {
			value.Text = []byte{} // nil is NULL to parentGroup
		}
		s.texts = append(s.texts, value.Text)
	}
	return true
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
