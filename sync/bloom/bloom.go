// Package bloom keeps a blocked Bloom filter of a table's row hashes, so that a key with no row costs no query.
package bloom

import (
	"math/bits"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

const (
	// A filter has room for twice the rows that it starts with. Full, it lets about 0.5% of absent keys through.
	bitsPerKey = 16
	minKeys    = 1 << 12
)

// Index holds the current Filter. Rebuild is woken when that is outdated or full.
type Index struct {
	filter  atomic.Pointer[Filter]
	Epoch   atomic.Uint64 // counts the changes that may have added rows unseen
	Rebuild syncx.Signal
}

// A Filter keeps each key's bits in one word, so that a test is one load and an addition one atomic OR.
type Filter struct {
	words    []atomic.Uint64
	epoch    uint64
	Complete atomic.Bool
	room     atomic.Int64
}

// Size returns the bytes of a Filter for a table of so many rows.
func Size(rows int64) int64 { return max(2*rows, minKeys) * bitsPerKey / 8 }

// New returns an empty Filter. epoch is the Index's from before the table was read.
func New(rows int64, epoch uint64) *Filter {
	f := &Filter{words: make([]atomic.Uint64, Size(rows)/8), epoch: epoch}
	f.room.Store(max(2*rows, minKeys))
	return f
}

// Full reports whether the Filter has had as many rows as it was made for.
func (f *Filter) Full() bool { return f.room.Load() <= 0 }

// Lacks reports whether a row was certainly not added.
func (f *Filter) Lacks(rowHash uint64) bool {
	word, mask := f.locate(rowHash)
	return word.Load()&mask != mask
}

func (f *Filter) locate(rowHash uint64) (word *atomic.Uint64, mask uint64) {
	index, _ := bits.Mul64(rowHash, uint64(len(f.words)))
	for range 5 {
		mask |= 1 << (rowHash & 63)
		rowHash >>= 6
	}
	return &f.words[index], mask
}

// Add must come before the drop of the key's negative entry.
func (b *Index) Add(rowHash uint64) {
	if f := b.filter.Load(); f != nil {
		if word, mask := f.locate(rowHash); word.Or(mask)&mask != mask && f.room.Add(-1) == 0 {
			b.Rebuild.Wake() // still right, but it lets ever more through
		}
	}
}

// Outdate makes every Filter of an earlier Epoch unusable.
func (b *Index) Outdate() {
	b.Epoch.Add(1)
	b.Rebuild.Wake()
}

// Usable returns the filter if it holds every row that the follower has reported.
func (b *Index) Usable() *Filter {
	if f := b.filter.Load(); f != nil && f.Complete.Load() && f.epoch == b.Epoch.Load() {
		return f
	}
	return nil
}

// Replace puts f, which may be nil, to use, and returns the change in bytes.
func (b *Index) Replace(f *Filter) (grown int64) {
	if old := b.filter.Swap(f); old != nil {
		grown -= 8 * int64(len(old.words))
	}
	if f != nil {
		grown += 8 * int64(len(f.words))
	}
	return grown
}
