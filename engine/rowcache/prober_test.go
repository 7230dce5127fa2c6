package rowcache

import (
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

type countedLock struct {
	sync.Mutex
	taken int
}

func (l *countedLock) Lock() {
	l.Mutex.Lock()
	l.taken++
}

var grouped = &cache.PolicyHooks{Groups: func([]byte) cache.Groups { return cache.Groups{7} }}

// miss has a new client miss a key, and returns the Key that read-through would then lease.
func (r *rig) miss(name string) (cache.Key, *Prober) {
	p, calls := r.NewProber(), []store.Call{*readOf(name, grouped)}
	p.Missed(calls)
	return cache.Key{Name: name, Policy: 1, Groups: cache.Groups{7}, Reservation: calls[0].Dependencies[0].Reservation}, &p
}

func TestMissedLeavesNothingToLockFor(t *testing.T) {
	r, lock := newRig(t), new(countedLock)
	r.load(keyOf("hit"), text("row"))
	r.ks.Locker = lock
	p, calls := r.NewProber(), []store.Call{*readOf("a", grouped), {}, *readOf("hit", grouped), *readOf("b", grouped)}
	p.Missed(calls)
	p.Probe(calls)
	var leases []cache.Lease
	for _, call := range calls {
		for _, dep := range call.Dependencies {
			if dep.Missing {
				leases = append(leases, r.lease(cache.Key{Name: string(dep.Key), Policy: 1, Groups: cache.Groups{7}, Reservation: dep.Reservation}))
			}
		}
	}
	if lock.taken != 0 || len(leases) != 2 {
		t.Fatalf("%d misses took the lock %d times", len(leases), lock.taken)
	}
	p.CancelUnclaimed()
	if !r.fill(leases[0], text("a")) || !r.fill(leases[1], text("b")) {
		t.Error("a claimed lease did not store")
	}
}

func TestMissedStopsAtADeletion(t *testing.T) {
	r := newRig(t)
	r.load(keyOf("b"), text("row"))
	p, calls := r.NewProber(), []store.Call{*readOf("a", grouped), *readOf("b", grouped), *readOf("b", grouped)}
	calls[1].Dependencies[0].Use, calls[1].Dependencies[0].Loads = cache.Delete, false
	p.Missed(calls)
	deleteRow(r.db, &calls[1].Dependencies[0])
	p.Probe(calls[2:])
	if !calls[2].Dependencies[0].Missing {
		t.Error("the read behind the deletion was probed before it")
	}
}

// A reader must not be given the token of a load that was revoked after its miss, or it would share an old answer.
func TestRevokedReservationIsReplaced(t *testing.T) {
	for name, revoke := range revocations {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first, _ := r.miss("k")
			old := r.lease(first)
			second, _ := r.miss("k")
			must(t, revoke(r, old))
			if current := r.lease(second); current.Token == old.Token || !r.fill(current, text("new")) {
				t.Error("the reader has the revoked lease")
			}
		})
	}
}

func TestReservationOfAKeyThatIsFilledMeanwhile(t *testing.T) {
	r := newRig(t)
	first, _ := r.miss("k")
	second, _ := r.miss("k")
	r.load(first, text("row"))
	if r.lease(second).Token != 0 {
		t.Error("the key would be loaded again")
	}
}

func TestUnclaimedReservationIsCancelled(t *testing.T) {
	r := newRig(t)
	_, filtered := r.miss("k")
	key, _ := r.miss("k")
	filtered.CancelUnclaimed()
	if len(r.db.Leases) != 0 {
		t.Error("the lease is kept")
	}
	r.load(key, text("row"))

	_, filtered = r.miss("warmed")
	lease := r.lease(keyOf("warmed"))
	filtered.CancelUnclaimed()
	if !r.fill(lease, text("row")) {
		t.Error("a lease that another had taken was cancelled")
	}
}
