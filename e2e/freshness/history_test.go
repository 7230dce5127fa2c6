package freshness

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

var epoch = time.Now()

// now is the one clock of writers and readers. It is never 0.
func now() time.Duration { return time.Since(epoch) + 1 }

// version is one state of a row. Its number is its index in the history.
type version struct {
	absent bool
	sent   bool          // its commit has been sent, so it may be seen
	acked  time.Duration // when the commit returned; 0 if it has not, or failed
}

// history holds the versions of one row.
type history struct {
	writing sync.Mutex // held across a write, so that versions commit in order

	mu       sync.Mutex
	versions []version
}

func (h *history) add(absent bool) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.versions = append(h.versions, version{absent: absent})
	return len(h.versions) - 1
}

func (h *history) update(n int, change func(*version)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.versions[n])
}

// floorLocked returns the last version that was acknowledged before the horizon, or 0.
func (h *history) floorLocked(horizon time.Duration) int {
	n := len(h.versions) - 1
	for n > 0 && (h.versions[n].acked == 0 || h.versions[n].acked >= horizon) {
		n--
	}
	return n
}

// judge says what is wrong with reading version n, when every commit before the horizon must show.
func (h *history) judge(n int, horizon time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n >= len(h.versions) || !h.versions[n].sent || h.versions[n].absent {
		return fmt.Errorf("version %d was never committed", n)
	}
	if floor := h.floorLocked(horizon); n < floor {
		return fmt.Errorf("read version %d, but %d was committed %v before the horizon", n, floor, horizon-h.versions[floor].acked)
	}
	return nil
}

// judgeNil is judge for finding no row. A key may also lack one in versions for which elsewhere holds.
func (h *history) judgeNil(horizon time.Duration, elsewhere func(n int) bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	floor := h.floorLocked(horizon)
	for n := floor; n < len(h.versions); n++ {
		if v := h.versions[n]; v.sent && (v.absent || elsewhere(n)) {
			return nil
		}
	}
	return fmt.Errorf("read nil, but the row has existed since version %d, committed %v before the horizon", floor, horizon-h.versions[floor].acked)
}

func TestHistoryJudges(t *testing.T) {
	h := history{versions: []version{
		{sent: true, acked: 10},
		{sent: true, acked: 20, absent: true},
		{sent: true, acked: 30},
		{},           // rolled back
		{sent: true}, // in doubt
	}}
	never := func(int) bool { return false }
	for i, c := range []struct {
		verdict error
		allowed bool
	}{
		{h.judge(0, 20), true}, {h.judge(0, 21), false}, {h.judge(1, 15), false}, {h.judge(2, 15), true}, {h.judge(2, 99), true},
		{h.judge(3, 99), false}, {h.judge(4, 99), true}, {h.judge(5, 99), false},
		{h.judgeNil(30, never), true}, {h.judgeNil(31, never), false}, {h.judgeNil(31, func(n int) bool { return n == 4 }), true},
	} {
		if (c.verdict == nil) != c.allowed {
			t.Errorf("case %d: %v", i, c.verdict)
		}
	}
}
