package binlog

import (
	"context"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxRowsPerTransaction is where dropping a table's keys at once becomes
// cheaper than naming them, and keeps a huge transaction from delaying others.
const maxRowsPerTransaction = 100_000

// told notes a call of the sink. A failed one leaves unknown what it applied.
func (r *reader) told(err error) error {
	r.reported = r.seq
	if err != nil {
		return gapf("a change could not be applied: %w", err)
	}
	return nil
}

// wholeAlready reports whether the rest of this transaction can tell b nothing
// new: no fill is stored until all of the transaction is visible.
func (r *reader) wholeAlready(b *binding) bool { return b.whole == r.seq || r.allWhole == r.seq }

func (r *reader) everything(ctx context.Context, reason string) error {
	r.xa.recordEverything()
	if r.allWhole == r.seq {
		return nil
	}
	r.allWhole = r.seq
	r.session.resets.Add(1)
	return r.told(r.session.sink.EverythingChanged(ctx, r.seq, reason))
}

func (r *reader) wholeTable(ctx context.Context, b *binding) error {
	if r.wholeAlready(b) {
		return nil
	}
	r.xa.recordTable(b)
	b.whole = r.seq
	return r.told(r.session.sink.TableChanged(ctx, r.seq, b.watch))
}

func (r *reader) someRows(ctx context.Context, b *binding, rows []source.Row) error {
	if b.counted != r.seq {
		b.counted, b.count = r.seq, 0
	}
	b.count += len(rows)
	if b.count > maxRowsPerTransaction {
		return r.wholeTable(ctx, b)
	}
	r.xa.recordRows(b, rows)
	r.session.rows.Add(uint64(len(rows)))
	return r.told(r.session.sink.RowsChanged(ctx, r.seq, b.watch, rows))
}
