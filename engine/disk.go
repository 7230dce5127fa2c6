package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/journal"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Persistence says how to keep the keyspace on disk.
type Persistence struct {
	Dir string
	// SyncAlways syncs the log before each reply, and not once a second.
	SyncAlways bool
	Logger     *slog.Logger
	// Progress, if set, hears how many bytes have been loaded.
	Progress func(loaded int64)
	// Intercept is for tests: see journal.Dir.
	Intercept func(name string, file journal.File) journal.File
}

// disk keeps the keyspace in a data directory, as a snapshot and a log of the effects since.
type disk struct {
	dir        *journal.Dir
	log        *journal.Log
	logger     *slog.Logger
	syncAlways atomic.Bool
	syncsAsked atomic.Uint64 // by WAITAOF

	// Under the engine's lock.
	effects effects
	refusal error // why the outermost command under way may not write

	trouble atomic.Pointer[trouble]
	full    atomic.Bool
	compactor

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Persist loads a data directory into a new engine, and logs every change there from now on.
// After an error the directory is as it was, and the engine is good only to be closed.
func (e *Engine) Persist(ctx context.Context, p Persistence) error {
	dir, err := journal.Lock(p.Dir)
	if err != nil {
		return err
	}
	dir.Intercept = p.Intercept
	d := &disk{dir: dir, logger: p.Logger}
	d.syncAlways.Store(p.SyncAlways)
	d.compactor.init()

	e.lock()
	defer e.unlock()
	if err := e.load(ctx, d, p); err != nil {
		dir.Unlock()
		return err
	}
	d.effects = effects{engine: e, log: d.log, out: recordWriter{batch: journal.NewBatch()}}
	e.disk, e.effects, e.handlers, e.stats = d, &d.effects, d.loggedHandlers(), l2.Stats{}
	e.followed = true
	e.tick()
	for _, db := range e.dbs {
		for more := true; more; {
			more = db.expireSome() || db.expireSomeFields()
		}
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stop = stop
	d.stopped.Go(func() { d.syncEachSecond(background) })
	d.stopped.Go(func() { d.compactWhenAsked(background) })
	return nil
}

func (e *Engine) load(ctx context.Context, d *disk, p Persistence) (err error) {
	began, loaded := time.Now(), int64(0)
	advance := func(bytes int) error {
		if loaded += int64(bytes); p.Progress != nil {
			p.Progress(loaded)
		}
		return cmp.Or(ctx.Err(), e.checkLoaded())
	}
	from, err := e.loadSnapshotFile(d, advance)
	if err != nil {
		return fmt.Errorf("%s: %w", d.dir.Path(journal.SnapshotName), err)
	}
	replay := e.newReplay()
	defer replay.end()
	d.log, err = d.dir.Recover(from, d.logger, func(records []byte) error {
		return cmp.Or(advance(len(records)), replay.apply(records))
	})
	if err == nil && loaded > 0 {
		keys := 0
		for _, db := range e.dbs {
			keys += db.keys.Len()
		}
		d.logger.Info("loaded the data", "dir", d.dir.Path(""), "keys", keys, "bytes", loaded, "took", time.Since(began).Round(time.Millisecond))
	}
	return err
}

func (e *Engine) loadSnapshotFile(d *disk, advance func(bytes int) error) (journal.Origin, error) {
	file, err := os.Open(d.dir.Path(journal.SnapshotName))
	if errors.Is(err, fs.ErrNotExist) {
		return journal.Origin{}, nil
	} else if err != nil {
		return journal.Origin{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return journal.Origin{}, err
	}
	d.saves.Size, d.saves.Last = info.Size(), info.ModTime()
	return e.loadSnapshot(watchedReader{file, advance}, info.Size())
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
	reader  recordReader
}

func (e *Engine) newReplay() *replay {
	e.replaying = true
	return &replay{session: session{engine: e, client: new(l2.Client), out: new(resp.Writer), nested: true, holdsLock: true}}
}

func (r *replay) end() { r.session.engine.replaying = false }

func (r *replay) apply(records []byte) error {
	c, call := &r.session, &r.reader.call
	for r.reader.rest = records; len(r.reader.rest) > 0; {
		if err := r.reader.next(); err != nil {
			return err
		}
		c.engine.now, c.db, c.call = r.reader.clock, c.engine.dbs[r.reader.db], call
		c.out.Truncate(0)
		if err := handlers[call.Spec.ID](c, call.Args); err != nil {
			return fmt.Errorf("a logged %s fails: %w", call.Spec, err)
		}
		for c.engine.objects.collect(entriesPerStep) { //nolint:revive // maintenance is locked out meanwhile
		}
		c.engine.compactLoaded()
	}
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
	e.effects = nil
	e.unlock()
	defer d.dir.Unlock()
	if err := d.log.Close(); err != nil {
		return fmt.Errorf("syncing the log in %s: %w", d.dir.Path(""), err)
	}
	return nil
}
