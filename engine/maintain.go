package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// Background work looks for something to do ten times a second. It holds the lock for half a
// millisecond at most, and while it has more to do takes about a third of the engine's time.
const (
	maintenancePeriod = 100 * time.Millisecond
	maintenanceSlice  = 500 * time.Microsecond
	maintenancePause  = time.Millisecond
	entriesPerStep    = 512
	pagesPerStep      = 8
)

func (e *Engine) maintain() {
	timer := time.NewTimer(maintenancePeriod)
	defer timer.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-timer.C:
		}
		if e.maintainBriefly() {
			timer.Reset(maintenancePause)
		} else {
			timer.Reset(maintenancePeriod)
		}
	}
}

func (e *Engine) maintainBriefly() (more bool) {
	e.lock()
	defer e.unlock()
	defer e.serveWaiters()
	e.clock.adjust()
	e.releaseEndedPins()
	for began := time.Now(); time.Since(began) < maintenanceSlice; {
		more = e.objects.collect(entriesPerStep)
		for _, db := range e.dbs {
			if !e.paused.Load() {
				more = db.expireSome() || more
				more = db.expireSomeFields() || more
			}
		}
		more = e.sweepInvalidatedCopies() || more
		if more = e.tendMemory() || more; !more {
			break
		}
	}
	return more
}

// expireSome removes keys whose time has come though nobody asked for them.
func (db *database) expireSome() (more bool) {
	var scratch [64]hashtable.Entry
	expired, moreKeys := db.keys.AppendExpired(scratch[:0], db.engine.now, entriesPerStep)
	for _, e := range expired {
		db.deleteExpired(e)
	}
	expired, moreNegatives := db.negatives.AppendExpired(scratch[:0], db.engine.now, entriesPerStep)
	for _, e := range expired {
		db.negatives.Remove(e)
	}
	return moreKeys || moreNegatives
}
