package binlog

import (
	"bytes"
	"context"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// rowFormat describes a type of row event.
type rowFormat struct {
	old, new   bool // which images each row has
	extra      bool // the header has a part of variable size
	compressed bool
	partial    bool // a new image says which JSON values are diffs
}

var rowFormats = map[replication.EventType]rowFormat{
	replication.WRITE_ROWS_EVENTv1:  {new: true},
	replication.UPDATE_ROWS_EVENTv1: {old: true, new: true},
	replication.DELETE_ROWS_EVENTv1: {old: true},
	replication.WRITE_ROWS_EVENTv2:  {new: true, extra: true},
	replication.UPDATE_ROWS_EVENTv2: {old: true, new: true, extra: true},
	replication.DELETE_ROWS_EVENTv2: {old: true, extra: true},

	replication.PARTIAL_UPDATE_ROWS_EVENT:               {old: true, new: true, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {new: true, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {old: true, new: true, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {old: true, compressed: true},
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

// rowDecoder walks the rows of one event. It reuses its memory, so that
// following allocates nothing for each row.
type rowDecoder struct {
	rowFormat
	layout        *layout
	before, after image
	rest          wire.Cursor

	key    []byte
	rows   []source.Row
	values []source.Value
	text   []byte
}

func (r *reader) readRows(ctx context.Context, format rowFormat, body []byte) error {
	c := wire.Cursor{Rest: body}
	id, flags := c.Uint(6), c.Uint(2)
	if flags&endsStatement != 0 {
		defer r.maps.reset()
	}
	if format.extra {
		c.Bytes(c.Uint(2) - 2)
	}
	d := &r.decoder
	d.rowFormat = format
	width := c.Packed()
	d.before.present, d.after.present = nil, nil
	if format.old {
		d.before.present = c.Bitmap(width)
	}
	if format.new {
		d.after.present = c.Bitmap(width)
	}
	m := r.maps.find(id)
	if c.Short || m == nil && len(c.Rest) > 0 {
		return errMalformed
	}
	if m == nil { // an empty event that only ends the statement
		return nil
	}
	d.key = appendTableKey(d.key[:0], m.database, m.table, r.session.server.FoldsNames)
	p := r.plans[string(d.key)]
	if p == nil {
		return nil
	}
	if p.layout == nil || !bytes.Equal(p.layout.logged, m.columns) {
		p.layout = newLayout(m.columns, p.table)
	}
	if !p.layout.fits || width != uint64(len(p.layout.fields)) {
		return r.misfit(ctx, p)
	}
	rows := c.Rest
	if format.compressed {
		var err error
		if rows, err = r.inflateMariaDB(rows); err != nil {
			return err
		}
	}
	d.start(p.layout)
	defer d.release()
	r.noteRows(p.table.Name, m, rows)
	return r.reportRows(ctx, p, rows)
}

// misfit handles rows that cannot be decoded by the table's definition.
func (r *reader) misfit(ctx context.Context, p *plan) error {
	for _, b := range p.watches {
		if err := r.wholeTable(ctx, b); err != nil {
			return err
		}
	}
	for _, c := range p.cascades {
		if err := r.wholeTable(ctx, c.target); err != nil {
			return err
		}
	}
	// If the stream is not lagging, the DDL may never have been logged. Look once.
	name, logged := p.table.Name, string(p.layout.logged)
	if r.at.before(r.definedAt) || r.doubted[name] == logged {
		return nil
	}
	if r.doubted == nil {
		r.doubted = map[schema.Name]string{}
	}
	r.doubted[name] = logged
	r.session.cfg.Logger.Warn("a table's logged rows do not fit its definition; while that lasts, each change drops all its keys", "table", name.String())
	return r.redefine(ctx, func(n schema.Name) bool { return n == name })
}

func (r *reader) reportRows(ctx context.Context, p *plan, rows []byte) error {
	for _, c := range p.cascades {
		if !r.wholeAlready(c.target) && r.decoder.triggers(c, rows) {
			if err := r.wholeTable(ctx, c.target); err != nil {
				return err
			}
		}
	}
	d := &r.decoder
	for _, b := range p.watches {
		for d.rest = (wire.Cursor{Rest: rows}); len(d.rest.Rest) > 0 && !r.wholeAlready(b); {
			var err error
			if len(b.columns) > 0 && d.batch(b.columns) {
				err = r.someRows(ctx, b, d.rows)
			} else {
				err = r.wholeTable(ctx, b)
			}
			if err != nil {
				return err
			}
		}
		if len(rows) == 0 { // a row of defaults alone, in a minimal image
			if err := r.wholeTable(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *rowDecoder) start(l *layout) {
	d.layout = l
	for _, im := range []*image{&d.before, &d.after} {
		im.cells, im.count = append(im.cells[:0], make([]source.Value, len(l.fields))...), 0
		for i := range l.fields {
			if im.present != nil && im.present.Has(i) {
				im.count++
			}
		}
	}
}

// release lets go of the event, which may be large.
func (d *rowDecoder) release() {
	clear(d.before.cells)
	clear(d.after.cells)
	d.rest, d.before.present, d.after.present = wire.Cursor{}, nil, nil
	if cap(d.text) > 1<<20 {
		d.text, d.values, d.rows = nil, nil, nil
	}
}

// next reads a row into the images, and reports whether it could.
func (d *rowDecoder) next() bool {
	c := &d.rest
	left := len(c.Rest)
	if d.old {
		d.readImage(&d.before)
	}
	if d.partial && c.Packed()&1 != 0 {
		c.Bitmap(d.layout.jsonColumns) // a diff has a length, like a whole value
	}
	if d.new {
		d.readImage(&d.after)
	}
	return !c.Short && len(c.Rest) < left
}

func (d *rowDecoder) readImage(im *image) {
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

// batch decodes the next rows into d.rows, and reports whether it could.
func (d *rowDecoder) batch(columns []*schema.Column) bool {
	d.rows, d.values, d.text = d.rows[:0], d.values[:0], d.text[:0]
	for len(d.rest.Rest) > 0 && len(d.rows) < maxBatch {
		if !d.next() {
			return false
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
	return true
}

// canonicalValues returns the columns' values. One that an update left out kept its old value.
func (d *rowDecoder) canonicalValues(columns []*schema.Column, cells, old []source.Value) []source.Value {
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
		case cell.State == source.Unknown && old != nil && !c.Generated:
			v = old[i]
		}
		d.values = append(d.values, v)
	}
	return d.values[first:len(d.values):len(d.values)]
}

// cell allows for a watch whose definition is older or newer than its plan's.
func cell(cells []source.Value, c *schema.Column) source.Value {
	if c.Index < len(cells) {
		return cells[c.Index]
	}
	return source.Value{}
}

// triggers reports whether the rows may set off the cascade.
func (d *rowDecoder) triggers(c cascade, rows []byte) bool {
	if c.column == nil {
		return d.old && (!d.new || c.table.Versioned)
	}
	if !d.old || !d.new {
		return false
	}
	for d.rest = (wire.Cursor{Rest: rows}); len(d.rest.Rest) > 0; {
		if !d.next() {
			return true
		}
		before, after := cell(d.before.cells, c.column), cell(d.after.cells, c.column)
		if after.State != source.Unknown && (before.State != after.State || !bytes.Equal(before.Text, after.Text)) {
			return true
		}
	}
	return false
}
