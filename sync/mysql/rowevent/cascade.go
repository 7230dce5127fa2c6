package rowevent

import (
	"slices"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Cascade says how a change to an ancestor's row reaches a descendant's rows through foreign keys.
type Cascade struct {
	Ancestor *schema.Table
	Key      []*schema.Column // the ancestor's columns that the next table refers to
	OnDelete bool             // a delete of the ancestor's row starts it, and not an update of Key
	// From has, for each wanted column of the descendant, the ancestor's column that it equals, or nil.
	From    []*schema.Column
	Outcome Outcome
	Changed []int // the wanted columns that it may update
}

// Outcome is what becomes of the descendant's rows.
type Outcome uint8

// The outcomes.
const (
	Deleted   Outcome = iota
	Updated           // their columns take the ancestor's new values
	Nulled            // their columns become NULL
	Defaulted         // their columns take values that are not known
)

// Equal reports whether two cascades, made from the same definitions, report the same rows.
func (c *Cascade) Equal(other *Cascade) bool {
	return c.Ancestor == other.Ancestor && c.OnDelete == other.OnDelete && c.Outcome == other.Outcome &&
		slices.Equal(c.Key, other.Key) && slices.Equal(c.From, other.From) && slices.Equal(c.Changed, other.Changed)
}

// KnowsAny reports whether the ancestor's row gives any of the wanted columns.
func (c *Cascade) KnowsAny() bool {
	return slices.ContainsFunc(c.From, func(from *schema.Column) bool { return from != nil })
}

// Starts reports whether the event is of a type that can start a cascade. A versioned table logs a delete as an update.
func (d *Decoder) Starts(c *Cascade) bool {
	return d.old && (d.new != c.OnDelete || d.new && c.Ancestor.Versioned)
}

// CascadeBatch is Batch for the descendant: it makes a row of each of the ancestor's that starts the cascade.
func (d *Decoder) CascadeBatch(c *Cascade) ([]source.Row, bool) {
	d.rows, d.values, d.text = d.rows[:0], d.values[:0], d.text[:0]
	wasNull := func(key *schema.Column) bool { return cell(d.before.cells, key).State == source.Null } // nothing refers to NULL
	for d.More() && len(d.rows) < maxBatch {
		if !d.next() {
			return nil, false
		}
		if !c.OnDelete && !d.changesAny(c.Key) || slices.ContainsFunc(c.Key, wasNull) {
			continue
		}
		row := source.Row{Old: d.canonicalValues(c.From, d.before.cells, nil)}
		switch c.Outcome {
		case Updated:
			row.New = d.canonicalValues(c.From, d.after.cells, row.Old)
		case Nulled, Defaulted:
			row.New = d.canonicalValues(c.From, nil, nil)
			for i, from := range c.From {
				if from != nil && c.Outcome == Nulled {
					row.New[i].State = source.Null
				}
			}
		case Deleted:
		}
		row.Cascade = !slices.ContainsFunc(c.Changed, func(i int) bool {
			return row.Old[i].State == source.Unknown || row.New[i].State == source.Unknown
		})
		d.rows = append(d.rows, row)
	}
	return d.rows, true
}
