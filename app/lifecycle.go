package app

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/script"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// FinishPatience bounds the wait for commands in flight, and for clients to take their replies. Only tests change it.
var FinishPatience = 5 * time.Second

const (
	readinessPoll = 100 * time.Millisecond
	progressEvery = 5 * time.Second
)

// The phases of an App.
const (
	starting int32 = iota
	serving
	stopping
)

// lifecycle knows whether an App is ready, and how to stop it.
type lifecycle struct {
	log          *slog.Logger
	phase        atomic.Int32
	stopRequests syncx.Signal
	closers      []func() error // in the order of starting

	mu              sync.Mutex
	readinessChecks []func() error
}

func (l *lifecycle) onClose(stop func()) {
	l.onStop(func() error { stop(); return nil })
}

// onStop is onClose for a part that can lose data as it stops.
func (l *lifecycle) onStop(stop func() error) { l.closers = append(l.closers, stop) }

// addReadinessCheck adds a condition of readiness. Its error says what is awaited, and how far that has come.
func (l *lifecycle) addReadinessCheck(ready func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readinessChecks = append(l.readinessChecks, ready)
}

// Ready says why the application should not be sent traffic, or returns nil.
func (l *lifecycle) Ready() error {
	phase := l.phase.Load()
	if phase == stopping {
		return errors.New("stopping")
	}
	l.mu.Lock()
	checks := l.readinessChecks
	l.mu.Unlock()
	var awaited error
	for _, ready := range checks {
		awaited = errors.Join(awaited, ready())
	}
	if awaited == nil && phase == starting {
		return errors.New("starting")
	}
	return awaited
}

// inBackground starts a job, which stopping cancels and waits for.
func (l *lifecycle) inBackground(job func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { job(ctx) })
	l.onClose(func() {
		cancel()
		running.Wait()
	})
}

// logUntilReady logs what a slow start is waiting for, whenever that has changed, and its end.
func (l *lifecycle) logUntilReady(ctx context.Context) {
	began, said := time.Now(), ""
	for saidAt := began; l.phase.Load() != stopping; {
		err := l.Ready()
		if err == nil {
			if took := time.Since(began); took > time.Second {
				l.log.Info("ready", "after", took.Round(readinessPoll).String())
			}
			return
		}
		if time.Since(saidAt) >= progressEvery && err.Error() != said {
			said, saidAt = err.Error(), time.Now()
			l.log.Info("not ready yet", "reason", said)
		}
		if !syncx.Sleep(ctx, readinessPoll) {
			return
		}
	}
}

// RequestStop asks whoever runs the App to stop it. It never blocks.
func (l *lifecycle) RequestStop() { l.stopRequests.Wake() }

// StopRequests receives a value after RequestStop.
func (l *lifecycle) StopRequests() <-chan struct{} { return l.stopRequests }

// Drain makes the App report that it is not ready, while it goes on serving.
func (l *lifecycle) Drain() { l.phase.Store(stopping) }

// Shutdown finishes the commands in flight and then stops everything. An error means that data may be lost.
func (a *App) Shutdown() error {
	a.Drain()
	if unfinished := a.server.Finish(FinishPatience); unfinished > 0 {
		a.log.Warn("closing connections that did not finish in time", "count", unfinished, "waited", FinishPatience.String())
	}
	return a.stop()
}

// Close stops everything at once. A second call does nothing.
func (l *lifecycle) Close() {
	if err := l.stop(); err != nil {
		l.log.Error("stopping failed", "error", err)
	}
}

func (l *lifecycle) stop() (err error) {
	l.Drain()
	for _, stop := range slices.Backward(l.closers) {
		err = errors.Join(err, stop())
		if errors.Is(err, script.ErrRunning) {
			break // the others would wait for it for ever
		}
	}
	l.closers = nil
	return err
}
