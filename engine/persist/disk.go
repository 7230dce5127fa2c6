// Package persist keeps a keyspace in a data directory, as a snapshot and a log of the effects since.
// It encodes and replays the effects, holds replies back until the log has them, decides when a snapshot
// replaces the log, and refuses what a full or failed disk could not keep. The files are package wal's.
package persist

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/propagate"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Options says how to keep the keyspace on disk.
type Options struct {
	Dir string
	// SyncAlways syncs the log before each reply, and not once a second.
	SyncAlways bool
	Logger     *slog.Logger
	// Progress, if set, hears how many bytes have been loaded.
	Progress func(loaded int64)
	// Intercept is for tests: see wal.Dir.
	Intercept func(name string, file wal.File) wal.File
}

// A Disk keeps a keyspace in a data directory. It is safe for concurrent use.
//
// Locks are taken in the order: the keyspace's, the compactor's, the log's own.
type Disk struct {
	ks        *keyspace.Keyspace
	stream    *propagate.Stream
	snapshots *snapshot.Source
	dir       *wal.Dir
	log       *wal.Log
	logger    *slog.Logger

	syncAlways atomic.Bool
	syncsAsked atomic.Uint64 // by WAITAOF
	logFailure atomic.Pointer[logFailure]

	records   recordWriter
	space     space
	compactor compactor

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Open loads a data directory into an empty keyspace, and logs the stream's effects there from then on.
// After an error the directory is as it was.
func Open(ctx context.Context, options Options, ks *keyspace.Keyspace, stream *propagate.Stream, snapshots *snapshot.Source) (*Disk, error) {
	dir, err := wal.Lock(options.Dir)
	if err != nil {
		return nil, err
	}
	dir.Intercept, snapshots.Dir = options.Intercept, dir.Path("")
	d := &Disk{ks: ks, stream: stream, snapshots: snapshots, dir: dir, logger: options.Logger}
	d.syncAlways.Store(options.SyncAlways)

	d.ks.Lock()
	defer d.ks.Unlock()
	saves, err := d.load(ctx, options.Progress)
	if err != nil {
		dir.Unlock()
		return nil, err
	}
	d.compactor.init(d.log, saves)
	d.space = space{dir: dir, log: d.log, logger: d.logger, arena: d.ks.Arena, compactor: &d.compactor}
	d.records = recordWriter{log: d.log, space: &d.space, stream: stream, failure: &d.logFailure, batch: wal.NewBatch()}
	stream.Attach(&d.records)
	d.ks.Stats = store.Stats{}
	d.ks.Tick()
	if d.space.reserveAtStart() {
		_ = d.records.Admit(0, false) // a full disk shows at once
	}
	for _, db := range d.ks.DBs {
		for more := true; more; {
			more = db.ExpireSome() || db.ExpireSomeFields()
		}
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stop = stop
	d.stopped.Go(func() { d.syncEachSecond(background) })
	d.stopped.Go(func() { d.compactWhenAsked(background) })
	return d, nil
}

func (d *Disk) syncEachSecond(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		_ = d.log.Sync(d.log.Appended()) // checkLog learns of a failure from the log
		d.checkLog()
		d.retrySpace()
		if d.isSnapshotDue() {
			d.StartSave()
		}
	}
}

// retrySpace notices that a full disk has cleared, though nobody writes.
func (d *Disk) retrySpace() {
	const usualWrite = 1 << 20 // at most
	if d.space.full.Load() && d.compactor.stall.Load() == nil {
		d.ks.Lock()
		defer d.ks.Unlock()
		_ = d.records.Admit(min(d.space.refusedBytes, usualWrite), false) // the space keeps the outcome
	}
}

// Stats describes a data directory.
type Stats struct {
	Saves
	LogSize, Unwritten int64
	// Refusing is set while writes are refused for the disk's sake.
	Refusing bool
}

// Stats may be called under the keyspace's lock.
func (d *Disk) Stats() Stats {
	written := d.log.Written()
	return Stats{d.compactor.describe(), d.log.Size(), int64(d.log.Appended() - written), d.space.full.Load() || d.logFailure.Load() != nil}
}

// Close syncs the log and gives the directory up. Every connection must have been closed, and the keyspace must not.
func (d *Disk) Close() error {
	d.stop()
	d.stopped.Wait()
	d.ks.Lock()
	d.stream.Detach(&d.records)
	d.ks.Unlock()
	defer d.dir.Unlock()
	if err := d.log.Close(); err != nil {
		return fmt.Errorf("syncing the log in %s: %w", d.dir.Path(""), err)
	}
	return nil
}
