package engine

import (
	"runtime"
	"strings"
	"testing"
)

// allocatedBy returns how many bytes the heap gave out meanwhile.
func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// expireAfter moves the clock, and does all the background work that is then due.
func (c *crampedEngine) expireAfter(seconds int64) {
	c.ks.Lock()
	defer c.ks.Unlock()
	c.seconds.Add(seconds)
	c.ks.Tick()
	for more := true; more; {
		more = c.ks.Maintain()
	}
}

func TestExpiryDoesNotCopyALongKey(t *testing.T) {
	key := strings.Repeat("k", 1<<20)
	for _, write := range []string{"EXPIRE %s 1", "HEXPIRE %s 1 FIELDS 1 f"} {
		c := newCrampedEngine(t, "noeviction")
		c.do("HSET %s f v", key)
		c.do(write, key)
		if taken := allocatedBy(func() { c.expireAfter(2) }); taken >= len(key) {
			t.Errorf("%s: %d bytes were allocated", write, taken)
		}
		if left := c.Stats().DataBytes; left >= int64(len(key)) {
			t.Errorf("%s: %d bytes are left", write, left)
		}
	}
}

func TestFieldsThatNobodyReadsExpireInTurn(t *testing.T) {
	const together = 5000 // more than one step removes
	c := newCrampedEngine(t, "noeviction")
	for i := range together {
		c.do("HSETEX h EX 1 FIELDS 1 %d v", i)
	}
	c.do("HSETEX h EX 10 FIELDS 1 later v")
	for _, step := range []struct{ seconds, expired int64 }{{2, together}, {10, together + 1}} {
		if c.expireAfter(step.seconds); c.Stats().ExpiredFields != step.expired {
			t.Errorf("%d fields have expired, want %d", c.Stats().ExpiredFields, step.expired)
		}
	}
}
