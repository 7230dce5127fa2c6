package keeper

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

const (
	// A filter has room for twice the rows that it starts with. Full, it lets about 0.5% of absent keys through.
	filterBitsPerKey = 16
	minFilterKeys    = 1 << 12
)

// bloom knows which keys certainly have no row.
type bloom struct {
	filter atomic.Pointer[filter]
	epoch  atomic.Uint64 // counts the changes that may have added rows unseen
	wake   syncx.Signal
}

// A filter keeps each key's bits in one word, so that a test is one load and an addition one atomic OR.
type filter struct {
	words    []atomic.Uint64
	epoch    uint64
	complete atomic.Bool
	room     atomic.Int64
}

func (f *filter) locate(rowHash uint64) (word *atomic.Uint64, mask uint64) {
	index, _ := bits.Mul64(rowHash, uint64(len(f.words)))
	for range 5 {
		mask |= 1 << (rowHash & 63)
		rowHash >>= 6
	}
	return &f.words[index], mask
}

// add must come before the drop of the key's negative entry.
func (b *bloom) add(rowHash uint64) {
	if f := b.filter.Load(); f != nil {
		if word, mask := f.locate(rowHash); word.Or(mask)&mask != mask && f.room.Add(-1) == 0 {
			b.wake.Wake() // still right, but it lets ever more through
		}
	}
}

func (b *bloom) outdate() {
	b.epoch.Add(1)
	b.wake.Wake()
}

// usable returns the filter if it holds every row that the follower has reported.
func (b *bloom) usable() *filter {
	if f := b.filter.Load(); f != nil && f.complete.Load() && f.epoch == b.epoch.Load() {
		return f
	}
	return nil
}

// rulesOut reports whether a key has no row, as freshly as a negative entry would.
func (st *policyState) rulesOut(name []byte, now time.Time) bool {
	if !st.policy.Config.Bloom || !st.isFresh(now) || !st.followed.Load() {
		return false
	}
	f, plan := st.bloom.usable(), st.planInForce()
	if f == nil || plan == nil {
		return false
	}
	rowHash := plan.KeyRowHash(name)
	word, mask := f.locate(rowHash)
	return rowHash != 0 && word.Load()&mask != mask
}

// filterLoop builds the filter whenever it is outdated or full, but scans for at most a tenth of the time.
func (st *policyState) filterLoop(ctx context.Context) {
	defer st.setFilter(nil)
	for st.bloom.wake.Await(ctx) {
		if f := st.bloom.usable(); f != nil && f.room.Load() > 0 || !st.followed.Load() {
			continue
		}
		scanned, err := st.buildFilter(ctx)
		backoff := 9 * scanned
		if err != nil && ctx.Err() == nil {
			st.setFilter(nil)
			backoff = max(backoff, time.Second)
			if errors.Is(err, errUnfilterable) {
				backoff = max(backoff, time.Minute)
			}
			if !st.skipsReadiness() {
				st.k.cfg.Logger.Warn("the Bloom filter was not built, so absent keys cost a query", "policy", st.policy.Name(), "error", err)
			}
			st.bloom.wake.Wake()
		}
		syncx.Sleep(ctx, backoff)
	}
}

var errUnfilterable = errors.New("the table does not fit a filter")

func (st *policyState) setFilter(f *filter) {
	if old := st.bloom.filter.Swap(f); old != nil {
		st.k.filterBytes.Add(-8 * int64(len(old.words)))
	}
	if f != nil {
		st.k.filterBytes.Add(8 * int64(len(f.words)))
	}
}

func (st *policyState) buildFilter(ctx context.Context) (scanned time.Duration, err error) {
	k := st.k
	if err := k.feed.Sync(ctx); err != nil {
		return 0, err
	}
	k.scanning.Lock()
	defer k.scanning.Unlock()
	f := &filter{epoch: st.bloom.epoch.Load()}
	plan, err := st.currentPlan(ctx)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	rows, err := plan.Count(ctx)
	if scanned = time.Since(start); err != nil {
		return scanned, err
	}
	st.setFilter(nil)
	room := max(2*rows, minFilterKeys)
	if size, left := room*filterBitsPerKey/8, k.cfg.Memory/filterShare-k.filterBytes.Load(); size > left {
		return scanned, fmt.Errorf("%w: its %d rows need %d bytes, and %d are left for filters; raise max_memory", errUnfilterable, rows, size, left)
	}
	f.words = make([]atomic.Uint64, room*filterBitsPerKey/64)
	f.room.Store(room)
	// From here the follower adds new rows. Once the earlier ones are visible, the scan finds them.
	st.setFilter(f)
	if err := k.feed.Sync(ctx); err != nil {
		return scanned, err
	}
	start = time.Now()
	err = plan.Scan(ctx, func(values [][]byte) error {
		rowHash := plan.RowHash(values)
		if rowHash == 0 {
			return fmt.Errorf("%w: a key has a character above U+1FFFF in a collation that is not exact", errUnfilterable)
		}
		st.bloom.add(rowHash)
		return nil
	})
	f.complete.Store(err == nil)
	return scanned + time.Since(start), err
}
