package engine

import "time"

// Background work looks for something to do ten times a second. It holds the lock for half a
// millisecond at most, and while it has more to do takes about a third of the engine's time.
const (
	maintenancePeriod = 100 * time.Millisecond
	maintenancePause  = time.Millisecond
)

func (e *Engine) maintain() {
	timer := time.NewTimer(maintenancePeriod)
	for {
		select {
		case <-e.stop:
			return
		case <-timer.C:
		}
		e.lockVerified()
		more := e.ks.Maintain()
		e.ks.Unlock()
		if more {
			timer.Reset(maintenancePause)
		} else {
			timer.Reset(maintenancePeriod)
		}
	}
}

// lockVerified takes the lock for work that may evict. If garbage may be the cause, it first collects without the lock.
func (e *Engine) lockVerified() {
	e.ks.Lock()
	if e.ks.Memory.MustVerify(0) {
		e.ks.Unlock()
		e.ks.Memory.Budget.VerifyRoom()
		e.ks.Lock()
	}
}
