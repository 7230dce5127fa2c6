package binlog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/rowevent"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// cascade is a change to an ancestor that reaches a watched table through
// foreign keys, which the log does not record.
type cascade struct {
	target *binding
	rowevent.Cascade
}

// findCascades adds the cascades that can delete the watched table's rows, or change the columns that it reads.
func (res *resolver) findCascades(ctx context.Context, b *binding) error {
	if err := res.climb(ctx, b, rowevent.Cascade{Ancestor: b.table, OnDelete: true, From: b.columns}, true); err != nil {
		return err
	}
	reads := b.reads
	if reads == nil {
		reads = b.table.Columns
	}
	return res.climb(ctx, b, rowevent.Cascade{Ancestor: b.table, Key: reads, From: b.columns, Outcome: rowevent.Updated}, true)
}

// climb adds the changes to the parents of below's Ancestor that start it in turn. isWatched says that this is the first step.
func (res *resolver) climb(ctx context.Context, b *binding, below rowevent.Cascade, isWatched bool) error {
	for _, key := range below.Ancestor.ForeignKeys {
		for _, onDelete := range []bool{true, false} {
			action := key.OnUpdate
			if onDelete {
				action = key.OnDelete
			}
			deletes := onDelete && action == schema.Cascade
			if action == schema.Restrict || deletes != below.OnDelete || !deletes && updatedBy(key, below.Key) == nil {
				continue
			}
			c := rowevent.Cascade{OnDelete: onDelete, Outcome: below.Outcome, Changed: below.Changed}
			if !deletes && isWatched {
				c.Changed = updatedBy(key, b.columns)
			}
			if c.Outcome == rowevent.Updated && action == schema.SetNull {
				c.Outcome = rowevent.Nulled
			} else if c.Outcome == rowevent.Updated && action == schema.SetDefault {
				c.Outcome = rowevent.Defaulted
			}
			if err := res.addCascade(ctx, b, c, key, below.From); err != nil {
				return err
			}
		}
	}
	return nil
}

// updatedBy returns the places of the columns that may change with a foreign key's.
func updatedBy(key schema.ForeignKey, columns []*schema.Column) (places []int) {
	for i, c := range columns {
		if c.Generated || placeIn(key, c) >= 0 {
			places = append(places, i)
		}
	}
	return places
}

func placeIn(key schema.ForeignKey, c *schema.Column) int {
	return slices.IndexFunc(key.Columns, func(name string) bool { return c != nil && strings.EqualFold(name, c.Name) })
}

// addCascade completes c with the key's parent. from holds the watched columns' counterparts in the key's own table.
func (res *resolver) addCascade(ctx context.Context, b *binding, c rowevent.Cascade, key schema.ForeignKey, from []*schema.Column) (err error) {
	if !slices.Contains(b.depends, key.Parent) {
		b.depends = append(b.depends, key.Parent)
	}
	c.Ancestor, err = res.table(ctx, key.Parent)
	c.Key = make([]*schema.Column, len(key.ParentColumns))
	for i := 0; err == nil && i < len(c.Key); i++ {
		c.Key[i], err = c.Ancestor.Column(key.ParentColumns[i])
	}
	if problem, ok := errors.AsType[*source.MisfitError](err); ok {
		if problem.Absent {
			return nil
		}
		return source.Misfit("changes cascade into %s from %s, but %v", b.watch.Table, key.Parent, problem)
	}
	if err != nil {
		return err
	}
	c.From = make([]*schema.Column, len(from))
	for i, column := range from {
		if at := placeIn(key, column); at >= 0 && at < len(c.Key) && column.LoggedLike(c.Key[at]) {
			c.From[i] = c.Key[at]
		}
	}
	if slices.ContainsFunc(b.cascades, func(known cascade) bool { return known.Equal(&c) }) {
		return nil
	}
	b.cascades = append(b.cascades, cascade{b, c})
	return res.climb(ctx, b, c, false)
}
