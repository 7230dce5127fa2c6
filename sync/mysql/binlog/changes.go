package binlog

import (
	"bytes"
	"context"

	"github.com/tiercel-cache/tiercel/sync/mysql/rowevent"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func (r *reader) readRows(ctx context.Context, format rowevent.Format, body []byte) (err error) {
	e, ok := r.decoder.Begin(format, body, &r.maps)
	if e.EndsStatement {
		defer r.maps.Reset()
	}
	if !ok {
		return errMalformed
	}
	if e.Map == nil {
		return nil
	}
	r.tableKey = appendTableKey(r.tableKey[:0], e.Map.Database, e.Map.Table, r.session.server.FoldsNames)
	p := r.plans[string(r.tableKey)]
	if p == nil {
		return nil
	}
	if p.layout == nil || !bytes.Equal(p.layout.Logged, e.Map.Columns) {
		p.layout = rowevent.NewLayout(e.Map.Columns, p.table)
	}
	if !p.layout.Fits(e.Width) {
		return r.misfit(ctx, p)
	}
	if r.isCut {
		e.Rows = nil
	} else if format.Compressed {
		e.Rows, err = r.inflateMariaDB(e.Rows)
		if err != nil {
			return err
		}
	}
	r.decoder.Start(p.layout, e.Rows)
	defer r.decoder.Release()
	r.noteRows(p.table.Name, e.Map)
	if r.isCut {
		return r.unknownRows(ctx, p)
	}
	return r.reportRows(ctx, p)
}

// misfit handles rows that cannot be decoded by the table's definition.
func (r *reader) misfit(ctx context.Context, p *plan) error {
	if err := r.unknownRows(ctx, p); err != nil {
		return err
	}
	// If the stream is not lagging, the DDL may never have been logged. Look once.
	name, logged := p.table.Name, string(p.layout.Logged)
	if r.at.before(r.definedAt) || r.doubted[name] == logged {
		return nil
	}
	if r.doubted == nil {
		r.doubted = map[source.TableName]string{}
	}
	r.doubted[name] = logged
	r.session.logger.Warn("a table's logged rows do not fit its definition; while that lasts, each change drops all its keys", "table", name.String())
	return r.redefine(ctx, func(n source.TableName) bool { return n == name })
}

// unknownRows reports that any of a table's rows may have changed.
func (r *reader) unknownRows(ctx context.Context, p *plan) error {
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
	return nil
}

func (r *reader) reportRows(ctx context.Context, p *plan) error {
	d := &r.decoder
	for i := range p.cascades {
		c := &p.cascades[i]
		if !d.Starts(&c.Cascade) {
			continue
		}
		if err := r.reportBatches(ctx, c.target, c.KnowsAny(), func() ([]source.Row, bool) { return d.CascadeBatch(&c.Cascade) }); err != nil {
			return err
		}
	}
	for _, b := range p.watches {
		if err := r.reportBatches(ctx, b, len(b.columns) > 0, func() ([]source.Row, bool) { return d.Batch(b.columns, b.reads) }); err != nil {
			return err
		}
	}
	return nil
}

// reportBatches reports the rows that next makes of the event. Without values, any such row changes the whole table.
func (r *reader) reportBatches(ctx context.Context, b *binding, withValues bool, next func() ([]source.Row, bool)) error {
	d := &r.decoder
	d.Rewind()
	b.written = r.seq
	if !d.More() { // a row of defaults alone has no bytes in a minimal image
		return r.wholeTable(ctx, b)
	}
	for d.More() && !r.wholeAlready(b) {
		switch rows, ok := next(); {
		case !ok, len(rows) > 0 && !withValues:
			return r.wholeTable(ctx, b)
		case len(rows) > 0:
			if err := r.someRows(ctx, b, rows); err != nil {
				return err
			}
		}
	}
	return nil
}
