package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/statement"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// keepCopies gives new definitions, without telling the sink, to the bindings whose values DDL cannot have changed:
// it was on a table that only cascades into theirs, and DDL starts no cascade, or it added columns that they do not use.
func (r *reader) keepCopies(ctx context.Context, d *statement.DDL) (kept map[*binding]bool, err error) {
	res := r.newResolver()
	if len(r.bindings) > schema.TablesPerQuery {
		res.alike = &r.session.alike
	}
	var old, fresh []*binding
	for _, b := range r.bindings {
		if !r.mayKeep(b, d) {
			continue
		}
		now, err := res.bind(ctx, b.watch)
		if err != nil {
			return nil, fmt.Errorf("reading the definition of %s: %w", b.watch.Table, err)
		}
		if b.holdsFor(now, d) {
			old, fresh = append(old, b), append(fresh, now)
		}
	}
	if len(fresh) == 0 {
		return nil, nil
	}
	if err := r.markDefined(ctx, fresh); err != nil {
		return nil, err
	}
	kept = map[*binding]bool{}
	for i, b := range old {
		b.adopt(fresh[i])
		kept[b] = true
	}
	for name := range res.tables {
		if t := r.tables[name]; t != nil && d.Affects(name) {
			// A comparison that is under way has the old definition, so it gets the old state. The next has the new.
			next := *t
			next.RebuiltAt, next.Reread, next.Redefined = r.session.now(), true, t.Redefined && r.balance.AnyOutstanding()
			r.tables[name] = &next
		}
	}
	r.replan()
	return kept, nil
}

// mayKeep is what can be told without asking the server.
func (r *reader) mayKeep(b *binding, d *statement.DDL) bool {
	w := b.watch
	switch {
	case b.problem != nil, !slices.ContainsFunc(b.depends, d.Affects), w.Indirect && d.Renames:
		return false
	case b.definedAt.file == "", !b.definedAt.before(r.at):
		return false // its definitions may be from after the statement, so that earlier rows were misread
	case slices.ContainsFunc(b.depends, func(name source.TableName) bool { return r.session.restores[name] != nil }):
		return false
	}
	return !d.Affects(w.Table) || w.Reads != nil && w.Queries != "" && d.AddsOnlyUnusedColumns(w.Queries)
}

// holdsFor reports whether a later binding of the same watch differs only in columns that the statement accounts for,
// and that nothing rests on. Any other difference comes from DDL that is still to come in the log, or was never logged.
func (b *binding) holdsFor(later *binding, d *statement.DDL) bool {
	added := func(column string) bool { return d.Affects(b.watch.Table) && d.Adds(column) }
	readable := func(b *binding) []string { return slices.DeleteFunc(strings.Split(b.readable, "\x00"), added) }
	return later.problem == nil && slices.Equal(b.depends, later.depends) &&
		b.table.Without(added).HoldsFor(later.table.Without(added)) && slices.Equal(readable(b), readable(later)) &&
		slices.EqualFunc(b.cascades, later.cascades, func(was, is cascade) bool { return was.holdsFor(is, d) })
}

func (c cascade) holdsFor(later cascade, d *statement.DDL) bool {
	same := func(a, b []*schema.Column) bool { return slices.EqualFunc(a, b, (*schema.Column).SameAs) }
	named := func(column string) bool { return d.Affects(c.Ancestor.Name) && d.Mentions(column) }
	was, is := c.Ancestor.Without(named), later.Ancestor.Without(named)
	return was.Name == is.Name && was.Versioned == is.Versioned && same(was.Columns, is.Columns) &&
		c.OnDelete == later.OnDelete && c.Outcome == later.Outcome && slices.Equal(c.Changed, later.Changed) &&
		same(c.Key, later.Key) && same(c.From, later.From)
}

// adopt takes the definitions of a later binding of the same watch.
func (b *binding) adopt(later *binding) {
	b.table, b.columns, b.reads, b.cascades = later.table, later.columns, later.reads, later.cascades
	b.readable, b.definedAt = later.readable, later.definedAt
	for i := range b.cascades {
		b.cascades[i].target = b
	}
}
