package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// load fills the keyspace, opens the log, and describes the snapshot that it has found.
func (d *Disk) load(ctx context.Context, progress func(loaded int64)) (Saves, error) {
	began, loaded := time.Now(), int64(0)
	advance := func(bytes int) error {
		if (loaded+int64(bytes))/rdb.UsualWindow > loaded/rdb.UsualWindow {
			d.ks.Memory.Budget.CollectIfCrowded()
		}
		loaded += int64(bytes)
		if progress != nil {
			progress(loaded)
		}
		return cmp.Or(ctx.Err(), d.ks.Memory.CheckLoaded(bytes))
	}
	saves, path := Saves{Last: began}, d.dir.Path(wal.SnapshotName)
	from, err := readSnapshot(path, advance, func(file *rdb.Decoder, info fs.FileInfo) (wal.Origin, error) {
		saves.Size, saves.Last = info.Size(), info.ModTime()
		return d.snapshots.Load(file)
	})
	if err != nil {
		return saves, err
	}
	replay := NewReplay(d.ks, d.stream.Commands())
	defer replay.End()
	d.dir.ExpectFrame = d.ks.Memory.ReserveForReplay
	d.log, err = d.dir.Recover(from, d.logger, func(records []byte) error {
		return cmp.Or(advance(len(records)), replay.Apply(records))
	})
	d.ks.Memory.ReserveForReplay(0)
	if err == nil && loaded > 0 {
		d.ks.Memory.Budget.MeasureNow() // or keys would be evicted for the load's buffers
		keys := 0
		for _, db := range d.ks.DBs {
			keys += db.Keys.Len()
		}
		d.logger.Info("loaded the data", "dir", d.dir.Path(""), "keys", keys, "bytes", loaded, "took", time.Since(began).Round(time.Millisecond))
	}
	return saves, err
}

// readSnapshot has a file read, if there is one. advance hears of each piece, and may end the reading.
func readSnapshot(path string, advance func(bytes int) error, read func(*rdb.Decoder, fs.FileInfo) (wal.Origin, error)) (from wal.Origin, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return from, nil
	} else if err != nil {
		return from, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return from, err
	}
	decoder := rdb.OpenFile(watchedReader{file, advance}, info.Size(), rdb.UsualWindow)
	defer decoder.Map(file)()
	from, err = read(decoder, info)
	if err != nil {
		return from, fmt.Errorf("%s: %w", path, err)
	}
	return from, nil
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

// A Replay runs logged commands again, each at the time at which it first ran. It needs the keyspace's lock.
type Replay struct {
	tx       *keyspace.Tx
	commands *cmd.Table
	// ahead runs before reader, to fetch the keys that it will come to.
	reader, ahead recordReader
}

// NewReplay keeps keys from expiring of themselves until End.
func NewReplay(ks *keyspace.Keyspace, commands *cmd.Table) *Replay {
	ks.Replaying = true
	return &Replay{tx: &keyspace.Tx{Keyspace: ks, Client: new(store.Client), Out: new(resp.Writer), Nested: true}, commands: commands}
}

// End lets keys expire again.
func (r *Replay) End() { r.tx.Keyspace.Replaying = false }

// Apply runs the commands of one frame.
func (r *Replay) Apply(records []byte) error {
	tx, ks, call := r.tx, r.tx.Keyspace, &r.reader.call
	for r.reader.rest, r.ahead.rest = records, records; len(r.reader.rest) > 0; {
		if len(r.ahead.rest) == len(r.reader.rest) {
			r.prefetch(ks.DBs[r.reader.db].Keys)
		}
		if err := r.reader.next(); err != nil {
			return err
		}
		ks.SetNow(r.reader.clock)
		tx.DB, tx.Call = ks.DBs[r.reader.db], call
		tx.Out.Truncate(0)
		entry := &r.commands[call.Spec.ID]
		switch {
		case entry.Run == nil:
			return errNotLogged(call.Args[0])
		case entry.Estimate != nil:
			ks.Memory.CompactLoaded(keyspace.BytesFor(call.Args) + entry.Estimate(tx, call.Args).Data)
		case len(records) > snapshot.KeptByLoad:
			ks.Memory.CompactLoaded(keyspace.BytesFor(call.Args))
		}
		if err := entry.Run(tx, call.Args); err != nil {
			return fmt.Errorf("a logged %s fails: %w", call.Spec, err)
		}
		for ks.Objects.Collect(keyspace.EntriesPerStep) { // maintenance is locked out meanwhile
		}
		ks.Memory.CompactLoaded(0)
	}
	if len(records)+cap(tx.Out.Buf) > snapshot.KeptByLoad {
		r.reader, r.ahead, tx.Out.Buf = recordReader{}, recordReader{}, nil
		ks.ForgetPrefetched()
	}
	return nil
}

func (r *Replay) prefetch(keys *hashtable.Table) {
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
