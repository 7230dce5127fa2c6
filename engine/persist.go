package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Persistence says how to keep the keyspace on disk.
type Persistence struct {
	Dir string
	// SyncAlways syncs the log before each reply, and not once a second.
	SyncAlways bool
	Logger     *slog.Logger
	// Progress, if set, hears how many bytes have been loaded.
	Progress func(loaded int64)
	// Intercept is for tests: see wal.Dir.
	Intercept func(name string, file wal.File) wal.File
}

// disk keeps the keyspace in a data directory, as a snapshot and a log of the effects since.
type disk struct {
	engine     *Engine
	dir        *wal.Dir
	log        *wal.Log
	logger     *slog.Logger
	syncAlways atomic.Bool
	syncsAsked atomic.Uint64 // by WAITAOF

	// Under the engine's lock.
	effects effects
	refusal error // why the outermost command under way may not write
	// deferring is set while records that found no room wait for the next write.
	deferring    bool
	refusedBytes int // of the last write that found no room

	logFailure atomic.Pointer[logFailure]
	// full is set while writes find no room, and wasFull until the next snapshot begins with room for them.
	full, wasFull atomic.Bool
	// unreserved is set from a start without room for a snapshot until there is some.
	unreserved atomic.Bool
	// promised is the log's position after the last write of a client.
	promised atomic.Uint64
	compactor

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Persist loads a data directory into a new engine, and logs every change there from now on.
// After an error the directory is as it was, and the engine is good only to be closed.
func (e *Engine) Persist(ctx context.Context, p Persistence) error {
	dir, err := wal.Lock(p.Dir)
	if err != nil {
		return err
	}
	dir.Intercept = p.Intercept
	d := &disk{engine: e, dir: dir, logger: p.Logger}
	d.syncAlways.Store(p.SyncAlways)
	d.initCompactor()

	e.lock()
	defer e.unlock()
	if err := d.load(ctx, p.Progress); err != nil {
		dir.Unlock()
		return err
	}
	d.effects = effects{ks: e.ks, out: recordWriter{batch: wal.NewBatch(), disk: d}}
	e.disk, e.effects, e.commands, e.ks.Stats = d, &d.effects, d.loggedHandlers(), store.Stats{}
	e.ks.Hooks.Log = e.effects
	e.ks.ObserveChanges()
	e.ks.Tick()
	d.reserveAtStart()
	for _, db := range e.ks.DBs {
		for more := true; more; {
			more = db.ExpireSome() || db.ExpireSomeFields()
		}
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stop = stop
	d.stopped.Go(func() { d.syncEachSecond(background) })
	d.stopped.Go(func() { d.compactWhenAsked(background) })
	return nil
}

func (d *disk) syncEachSecond(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		_ = d.log.Sync(d.log.Appended()) // review learns of a failure from the log
		d.review()
		d.retrySpace()
		if d.isDue() {
			d.ask()
		}
	}
}

// IsPersistent reports whether Persist has succeeded.
func (e *Engine) IsPersistent() bool { return e.disk != nil }

// ClosePersistence syncs the log and gives the directory up. Every connection must have been
// closed. It needs Persist, and comes before Close.
func (e *Engine) ClosePersistence() error {
	d := e.disk
	d.stop()
	d.stopped.Wait()
	e.lock()
	e.effects, e.ks.Hooks.Log = nil, nil
	e.unlock()
	defer d.dir.Unlock()
	if err := d.log.Close(); err != nil {
		return fmt.Errorf("syncing the log in %s: %w", d.dir.Path(""), err)
	}
	return nil
}
