// Package rowevent decodes the binlog's table map and row events into the canonical values of chosen columns.
package rowevent

import (
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Format describes a type of row event.
type Format struct {
	old, new   bool // which images each row has
	extra      bool // the header has a part of variable size
	Compressed bool
	partial    bool // a new image says which JSON values are diffs
}

// Formats has the types of row event.
var Formats = map[replication.EventType]Format{
	replication.WRITE_ROWS_EVENTv1:  {new: true},
	replication.UPDATE_ROWS_EVENTv1: {old: true, new: true},
	replication.DELETE_ROWS_EVENTv1: {old: true},
	replication.WRITE_ROWS_EVENTv2:  {new: true, extra: true},
	replication.UPDATE_ROWS_EVENTv2: {old: true, new: true, extra: true},
	replication.DELETE_ROWS_EVENTv2: {old: true, extra: true},

	replication.PARTIAL_UPDATE_ROWS_EVENT:               {old: true, new: true, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {new: true, Compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {old: true, new: true, Compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {old: true, Compressed: true},
}

const (
	endsStatement = 1    // a flag of row events
	maxBatch      = 1024 // rows in one call of the sink
)

// image is one side of the current row. A cell's Text is its logged bytes, and
// a column that the log left out is Unknown.
type image struct {
	present wire.Bitmap
	count   uint64 // of present columns
	cells   []source.Value
}

// Decoder walks the rows of one event. It reuses its memory, so that
// following allocates nothing for each row.
type Decoder struct {
	Format
	layout        *Layout
	before, after image
	all           []byte // the rows
	rest          wire.Cursor
	diffs         wire.Bitmap // the current row's JSON columns that are logged as diffs, if any are

	rows   []source.Row
	values []source.Value
	text   []byte
}

// An Event is a row event, as far as it can be read without the table's definition.
type Event struct {
	Map           *TableMap // nil for an empty event that only ends the statement
	Width         uint64    // the number of columns
	Rows          []byte
	EndsStatement bool
}

// Begin reads an event's header, and reports whether it could.
func (d *Decoder) Begin(format Format, body []byte, maps *TableMaps) (e Event, ok bool) {
	c := wire.Cursor{Rest: body}
	e.Map = maps.find(c.Uint(6))
	e.EndsStatement = c.Uint(2)&endsStatement != 0
	if format.extra {
		c.Bytes(c.Uint(2) - 2)
	}
	e.Width = c.Packed()
	d.Format, d.before.present, d.after.present = format, nil, nil
	if format.old {
		d.before.present = c.Bitmap(e.Width)
	}
	if format.new {
		d.after.present = c.Bitmap(e.Width)
	}
	e.Rows = c.Rest
	return e, !c.Short && (e.Map != nil || len(c.Rest) == 0)
}

// Start takes the rows of the event that Begin read, inflated if need be.
func (d *Decoder) Start(l *Layout, rows []byte) {
	d.layout, d.all = l, rows
	for _, im := range []*image{&d.before, &d.after} {
		im.cells, im.count = append(im.cells[:0], make([]source.Value, len(l.fields))...), 0
		for i := range l.fields {
			if im.present != nil && im.present.Has(i) {
				im.count++
			}
		}
	}
}

// Release lets go of the event, which may be large.
func (d *Decoder) Release() {
	clear(d.before.cells)
	clear(d.after.cells)
	d.all, d.rest, d.diffs, d.before.present, d.after.present = nil, wire.Cursor{}, nil, nil, nil
	if cap(d.text) > 1<<20 {
		d.text, d.values, d.rows = nil, nil, nil
	}
}

// Rewind goes back to the first row.
func (d *Decoder) Rewind() { d.rest = wire.Cursor{Rest: d.all} }

// More reports whether rows are left.
func (d *Decoder) More() bool { return len(d.rest.Rest) > 0 }

// next reads a row into the images, and reports whether it could.
func (d *Decoder) next() bool {
	c := &d.rest
	left := len(c.Rest)
	if d.old {
		d.readImage(&d.before)
	}
	d.diffs = nil
	if d.partial && c.Packed()&1 != 0 {
		d.diffs = c.Bitmap(d.layout.jsonColumns) // a diff has a length, like a whole value
	}
	if d.new {
		d.readImage(&d.after)
	}
	return !c.Short && len(c.Rest) < left
}

func (d *Decoder) readImage(im *image) {
	c := &d.rest
	nulls := c.Bitmap(im.count)
	if c.Short {
		return
	}
	n := 0
	for i, f := range d.layout.fields {
		switch {
		case !im.present.Has(i):
			continue
		case nulls.Has(n):
			im.cells[i] = source.Value{State: source.Null}
		default:
			im.cells[i] = source.Value{Text: c.Bytes(f.size + c.Uint(f.prefix)), State: source.Known}
		}
		n++
	}
}

// Batch decodes the next rows, which are valid until its next call, and reports whether it could.
// Unless reads is nil, it leaves out the updates that change none of those columns.
func (d *Decoder) Batch(columns, reads []*schema.Column) ([]source.Row, bool) {
	d.rows, d.values, d.text = d.rows[:0], d.values[:0], d.text[:0]
	filtered := d.old && d.new && reads != nil
	for d.More() && len(d.rows) < maxBatch {
		if !d.next() {
			return nil, false
		}
		if filtered && !d.changesAny(reads) {
			continue
		}
		var row source.Row
		if d.old {
			row.Old = d.canonicalValues(columns, d.before.cells, nil)
		}
		if d.new {
			row.New = d.canonicalValues(columns, d.after.cells, row.Old)
		}
		d.rows = append(d.rows, row)
	}
	return d.rows, true
}

// changesAny reports whether the current row's update may change one of the columns.
// A minimal or noblob image leaves out of the new row what the statement did not assign.
func (d *Decoder) changesAny(columns []*schema.Column) bool {
	for _, c := range columns {
		if c.Index >= len(d.after.cells) {
			return true
		}
		switch after, f := &d.after.cells[c.Index], &d.layout.fields[c.Index]; {
		case after.State == source.Unknown:
			if c.Generated {
				return true
			}
		case d.diffs != nil && f.code == mysql.MYSQL_TYPE_JSON && d.diffs.Has(f.jsonIndex):
			if after.State != source.Known || len(after.Text) > 0 { // an untouched value is an empty diff
				return true
			}
		case !after.Equal(d.before.cells[c.Index]):
			return true
		}
	}
	return false
}

// canonicalValues returns the columns' values. One that an update left out kept its old value. A nil one is unknown.
func (d *Decoder) canonicalValues(columns []*schema.Column, cells, old []source.Value) []source.Value {
	first := len(d.values)
	for i, c := range columns {
		var v source.Value
		switch cell := cell(cells, c); {
		case cell.State == source.Null:
			v.State = source.Null
		case cell.State == source.Known && !d.layout.fields[c.Index].compressed():
			start := len(d.text)
			if text, ok := c.AppendLogged(d.text, cell.Text); ok {
				d.text, v = text, source.Value{Text: text[start:len(text):len(text)], State: source.Known}
			}
		case cell.State == source.Unknown && old != nil && c != nil && !c.Generated:
			v = old[i]
		}
		d.values = append(d.values, v)
	}
	return d.values[first:len(d.values):len(d.values)]
}

// cell allows for a watch whose definition is older or newer than its plan's.
func cell(cells []source.Value, c *schema.Column) source.Value {
	if c != nil && c.Index < len(cells) {
		return cells[c.Index]
	}
	return source.Value{}
}

// Growth returns the number of rows that the event inserts, or the negative of those that it deletes.
func (d *Decoder) Growth() (rows int64) {
	for d.Rewind(); d.old != d.new && d.More() && d.next(); {
		rows++
	}
	if d.old {
		return -rows
	}
	return rows
}
