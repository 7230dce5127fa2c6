package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// keptByLoad bounds the buffers that a load reuses. A larger one would take room from the data that follows.
const keptByLoad = 1 << 20

func (d *disk) load(ctx context.Context, progress func(loaded int64)) error {
	e, began, loaded := d.engine, time.Now(), int64(0)
	advance := func(bytes int) error {
		if loaded += int64(bytes); progress != nil {
			progress(loaded)
		}
		return cmp.Or(ctx.Err(), e.ks.Memory.CheckLoaded(bytes))
	}
	from, err := d.loadSnapshotFile(advance)
	if err != nil {
		return fmt.Errorf("%s: %w", d.dir.Path(wal.SnapshotName), err)
	}
	replay := e.newReplay()
	defer replay.end()
	d.log, err = d.dir.Recover(from, d.logger, func(records []byte) error {
		return cmp.Or(advance(len(records)), replay.apply(records))
	})
	if err == nil && loaded > 0 {
		e.ks.Memory.Budget.MeasureNow() // or keys would be evicted for the load's buffers
		keys := 0
		for _, db := range e.ks.DBs {
			keys += db.Keys.Len()
		}
		d.logger.Info("loaded the data", "dir", d.dir.Path(""), "keys", keys, "bytes", loaded, "took", time.Since(began).Round(time.Millisecond))
	}
	return err
}

func (d *disk) loadSnapshotFile(advance func(bytes int) error) (wal.Origin, error) {
	file, err := os.Open(d.dir.Path(wal.SnapshotName))
	if errors.Is(err, fs.ErrNotExist) {
		return wal.Origin{}, nil
	} else if err != nil {
		return wal.Origin{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return wal.Origin{}, err
	}
	d.saves.Size, d.saves.Last = info.Size(), info.ModTime()
	return d.engine.loadSnapshot(rdb.OpenFile(watchedReader{file, advance}, info.Size(), rdb.UsualWindow))
}

type watchedReader struct {
	from    io.Reader
	advance func(bytes int) error
}

func (r watchedReader) Read(p []byte) (int, error) {
	if err := r.advance(len(p)); err != nil {
		return 0, err
	}
	return r.from.Read(p)
}

// A replay runs logged commands again, each at the time at which it first ran.
type replay struct {
	session session
	// ahead runs before reader, to fetch the keys that it will come to.
	reader, ahead recordReader
}

func (e *Engine) newReplay() *replay {
	e.ks.Replaying = true
	r := &replay{session: session{engine: e, holdsLock: true}}
	r.session.tx = keyspace.Tx{Keyspace: e.ks, Client: new(store.Client), Session: &r.session, Out: new(resp.Writer), Nested: true}
	return r
}

func (r *replay) end() { r.session.engine.ks.Replaying = false }

func (r *replay) apply(records []byte) error {
	c, call := &r.session, &r.reader.call
	for r.reader.rest, r.ahead.rest = records, records; len(r.reader.rest) > 0; {
		if len(r.ahead.rest) == len(r.reader.rest) {
			r.prefetch(c.engine.ks.DBs[r.reader.db].Keys)
		}
		if err := r.reader.next(); err != nil {
			return err
		}
		c.engine.ks.SetNow(r.reader.clock)
		c.tx.DB, c.tx.Call = c.engine.ks.DBs[r.reader.db], call
		c.tx.Out.Truncate(0)
		run := c.engine.served[call.Spec.ID].Run
		if run == nil {
			return errNotLogged(call.Args[0])
		}
		if err := run(&c.tx, call.Args); err != nil {
			return fmt.Errorf("a logged %s fails: %w", call.Spec, err)
		}
		for c.engine.ks.Objects.Collect(keyspace.EntriesPerStep) { // maintenance is locked out meanwhile
		}
		c.engine.ks.Memory.CompactLoaded()
	}
	if len(records)+cap(c.tx.Out.Buf) > keptByLoad {
		r.reader, r.ahead, c.tx.Out.Buf = recordReader{}, recordReader{}, nil
	}
	return nil
}

func (r *replay) prefetch(keys *hashtable.Table) {
	const commands = 32
	if !keys.WorthPrefetching() {
		return
	}
	for n := 0; n < commands && len(r.ahead.rest) > 0 && r.ahead.next() == nil; n++ {
		if call := &r.ahead.call; call.Spec.FirstKey > 0 {
			keys.AddPrefetch(call.Args[call.Spec.FirstKey])
		}
	}
	keys.Prefetch()
}
