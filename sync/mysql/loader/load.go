package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// bulkyBytes is the size above which a query's values must be admitted to memory.
const bulkyBytes = 32 << 10

// maxBatchedKey keeps a batch's arguments within max_allowed_packet, past which the server hangs up.
const maxBatchedKey = 4 << 10

// errAlone splits a batch, and so reaches no client.
const errAlone = source.DataError("the key must be loaded alone")

func (p *plan) Load(ctx context.Context, keys []string) []source.Result {
	results, ends, readings := make([]source.Result, len(keys)), make([]int, len(keys)), make([]reading, 0, len(keys))
	for i, key := range keys {
		readings, results[i].Err = p.appendReadings(readings, key)
		ends[i] = len(readings)
	}
	found := make([]source.Result, len(readings))
	for start := 0; start < len(readings); start += p.read.most {
		end := min(start+p.read.most, len(readings))
		p.load(ctx, readings[start:end], found[start:end], len(keys) == 1)
	}
	start := 0
	for i, end := range ends {
		if end > start {
			results[i], start = choose(readings[start:end], found[start:end]), end
		}
	}
	return results
}

func (p *plan) load(ctx context.Context, keys []reading, results []source.Result, alone bool) {
	b := batch{plan: p, keys: keys, results: results}
	err := schema.Classify(p.blame(ctx, b.run(ctx)))
	if _, aboutData := errors.AsType[source.DataError](err); aboutData && len(keys) > 1 {
		// One key's rows must not fail the others.
		part := b.partSize()
		clear(results)
		for start := 0; start < len(keys); start += part {
			end := min(start+part, len(keys))
			p.load(ctx, keys[start:end], results[start:end], false)
		}
		return
	}
	if err == nil && !b.isAdmitted(alone) {
		err = memory.ErrFull
	}
	for i := range results {
		switch r := &results[i]; {
		case err != nil:
			*r = source.Result{Err: err}
		case r.Err != nil:
		case r.Rows > 1 && !p.policy.Load.TakesManyRows():
			*r = source.Result{Err: source.DataError(fmt.Sprintf("the key matches %d rows; use load: rows, or a key that is unique", r.Rows))}
		case r.Value.Type == cache.Nil:
			r.Value = source.Absent(p.policy)
		case p.policy.Load == policy.LoadRows:
			r.Value.Text = append(r.Value.Text, ']')
		}
		p.closeSpan(&results[i], keys[i])
		results[i].Alone = results[i].Rows > 0 && p.read.unique
		if results[i].Rows == 0 && p.policy.Query == nil {
			results[i].Parents = make([][][]byte, len(p.read.parents)) // where a query finds nothing, the row may exist all the same
		}
	}
}

// blame tells an error that a key or its rows caused from one that any key would get. The server has
// no class for the first kind, and a stored function may signal anything, so it tries the query without a key.
func (p *plan) blame(ctx context.Context, err error) error {
	_, aboutData := errors.AsType[source.DataError](schema.Classify(err))
	if aboutData || schema.ErrorNumber(err) == 0 || schema.IsTransient(err) {
		return err
	}
	if _, general := p.describeRead(ctx, 1); general != nil {
		return general
	}
	return source.DataError(err.Error())
}

// A batch is one query under way.
type batch struct {
	*plan
	keys    []reading
	results []source.Result
	first   map[string]int // where each reading's id first appears
	fields  []field
	values  [][]byte
	id      []byte
	parents [][][]byte // of the row at hand
	text    []byte
	bytes   int

	zone      *schema.Zone // the session's
	times     []byte
	ambiguous bool // a TIMESTAMP in the result lies in a repeated hour
	instants  map[wallTime][][]byte
}

// isAdmitted asks for memory, since values stay there until their reads are answered, and one MGET or
// pipeline may wait for thousands. Keys that come in a crowd leave room for one that comes alone.
func (b *batch) isAdmitted(alone bool) bool {
	wanted := b.bytes
	if !alone {
		wanted += b.loader.maxBytes
	}
	return b.unreservedBytes() <= bulkyBytes || b.loader.Admit == nil || b.loader.Admit(int64(wanted))
}

func (b *batch) unreservedBytes() int { return max(0, b.bytes-len(b.keys)*cache.SmallRow) }

// partSize is how many keys to try at a time after a failure. The server sends all of a result that is
// too large, so halving would fetch large values many times over.
func (b *batch) partSize() int {
	half, fitted := (len(b.keys)+1)/2, 0
	if b.bytes <= b.loader.maxBytes {
		return half
	}
	for i := range b.results {
		if b.results[i].Rows > 0 {
			fitted++
		}
	}
	return max(fitted/2, (half+15)/16)
}

func (b *batch) run(ctx context.Context) error {
	b.first, b.zone = make(map[string]int, len(b.keys)), b.usualZone()
	for i, key := range slices.Backward(b.keys) {
		b.first[key.id] = i
	}
	err := b.query(ctx, b.route)
	if err == nil && b.ambiguous {
		if len(b.keys) > 1 {
			return errAlone
		}
		b.instants, err = b.findInstants(ctx)
		if err == nil {
			b.results[0], b.bytes = source.Result{}, 0
			err = b.query(ctx, b.route)
		}
	}
	if err != nil {
		return err
	}
	for i, key := range b.keys {
		if r, first := &b.results[i], b.first[key.id]; first != i {
			*r = b.results[first]
			r.Value.Text = slices.Clone(r.Value.Text)
		} else if b.policy.Load.IsCollection() {
			if err := mergeDuplicates(&r.Value); err != nil {
				*r = source.Result{Err: err}
			}
		}
	}
	return nil
}

// query sends the statement for the keys, and calls visit with each row.
func (b *batch) query(ctx context.Context, visit func(row [][]byte) error) error {
	s := b.read
	args, err := b.arguments()
	if err != nil {
		return err
	}
	b.fields, b.values = s.fields, make([][]byte, len(b.plan.keys))
	b.loader.queries.Add(1)
	m := meter{Reservation: memory.Reservation{Budget: b.loader.Memory}, maxBytes: b.loader.maxBytes}
	defer m.Release()
	return b.loader.read(ctx, b.session(b.zone), s.texts[batchSize(len(b.keys))], args, &m, func(rows schema.Rows) error {
		if b.policy.Query != nil { // its columns can change with a view or a function, before any table does
			b.fields = b.fieldsOf(columnsOf(rows)[s.leading:])
			if err := b.checkFields(b.fields); err != nil {
				return err
			}
		}
		suspect := false
		err := eachRow(rows, func(row [][]byte) error {
			suspect = suspect || b.buildsText && slices.ContainsFunc(row, b.mayBeTruncated)
			if err := m.admit(b.unreservedBytes(), row); err != nil {
				return err
			}
			return visit(row)
		})
		if err == nil && suspect {
			return errMayBeTruncated
		}
		return err
	})
}

// mayBeTruncated reports whether a value looks like text that outgrew max_allowed_packet, which a session cannot raise.
func (b *batch) mayBeTruncated(value []byte) bool {
	return value == nil || len(value) > b.settings.maxPacket/2
}

// arguments binds the keys. For one that is ambiguous in the session's zone, it changes that.
func (b *batch) arguments() ([]driver.Value, error) {
	s, size := b.read, batchSize(len(b.keys))
	args := make([]driver.Value, 0, s.arguments(size))
	for _, key := range b.keys {
		for i, placeholder := range s.params {
			arg, repeated := bindIn(b.zone, b.plan.keys[placeholder], key.values[placeholder])
			switch {
			case len(b.keys) > 1 && (repeated || len(key.id) > maxBatchedKey):
				return nil, errAlone
			case repeated && b.converts != "":
				return nil, source.DataError("the key's TIMESTAMP lies in the hour that the clocks repeat, and the policy computes with " +
					b.converts + "; set mysql.time_zone to UTC or an offset")
			case repeated:
				b.zone = b.presentOffset()
				return b.arguments()
			case b.isCutShort(i, key.values[placeholder]):
				arg = nil
			}
			args = append(args, arg)
		}
	}
	for range size - len(b.keys) {
		if s.routing == byNumber {
			args = append(args, s.blank...)
		} else {
			args = append(args, args[:len(s.params)]...)
		}
	}
	if s.routing == byFlags {
		args = append(args, args...)
	}
	return args, nil
}

// route adds a row to the keys that it belongs to.
func (b *batch) route(row [][]byte) error {
	leading, row := row[:b.read.leading], row[b.read.leading:]
	b.convertTimes(row)
	if b.read.routing == unrouted {
		b.add(&b.results[0], row, true)
	} else if b.read.routing == byNumber {
		i, err := strconv.Atoi(string(leading[0]))
		if b.parents = b.read.parentValues(leading[1:]); err == nil && i < len(b.keys) {
			b.add(&b.results[i], row, true)
		}
	} else if known, _ := b.canonicalValues(b.values, leading, b.zone); known {
		b.id, b.parents = appendID(b.id[:0], b.values), b.read.parentValues(leading[len(b.values):])
		if i, asked := b.first[string(b.id)]; asked && b.read.routing == byKeyColumns {
			b.add(&b.results[i], row, true)
		}
		for i := 0; b.read.routing == byFlags && i < len(b.keys); i++ {
			if flags := leading[len(leading)-1]; i < len(flags) && flags[i] == '1' {
				b.add(&b.results[i], row, b.keys[i].id == string(b.id))
			}
		}
	}
	if b.bytes > b.loader.maxBytes {
		return errTooLarge(b.loader.maxBytes)
	}
	return nil
}

func (b *batch) add(r *source.Result, row [][]byte, canonical bool) {
	r.NonCanonicalKey = !canonical && (r.NonCanonicalKey || r.Rows == 0)
	r.Rows, r.Parents = r.Rows+1, b.parents
	b.extendSpan(r, row)
	b.text = b.text[:0]
	switch load := b.policy.Load; {
	case load == policy.LoadRows:
		opening := byte(',')
		if r.Rows == 1 {
			opening = '['
		}
		b.text = appendObject(append(b.text, opening), b.fields, row)
	case load.IsCollection():
		b.addElement(r, row)
		return
	case r.Rows > 1:
		b.bytes += 64 // so that counting the rows for the error ends too
		return
	case load == policy.LoadJSON:
		b.text = appendObject(b.text, b.fields, row)
	case load == policy.LoadHash:
		b.addFields(r, row)
		return
	case row[0] == nil:
		return
	default:
		b.text = b.fields[0].appendBare(b.text, row[0])
	}
	r.Value.Type, r.Value.Text = cache.String, append(r.Value.Text, b.text...)
	b.bytes += len(b.text)
}

func (b *batch) addFields(r *source.Result, row [][]byte) {
	size := 0
	for _, value := range row {
		size += len(value)
	}
	text, fields := make([]byte, 0, size), make([][]byte, 0, 2*len(row))
	for i, value := range row {
		if value != nil && !b.fields[i].hidden {
			start := len(text)
			text = b.fields[i].appendBare(text, value)
			fields = append(fields, b.fields[i].name, text[start:])
		}
	}
	b.bytes += size
	if len(fields) > 0 {
		r.Value = cache.Value{Type: cache.Hash, Fields: fields}
	}
}
