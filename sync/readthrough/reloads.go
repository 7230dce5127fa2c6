package readthrough

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// A loadHistory remembers a checksum of what keys were last loaded as, to count the reloads that found nothing new.
// Its size is fixed, so among many keys it knows a sample.
type loadHistory struct {
	slots [1 << 16]atomic.Uint64 // the high half of a key's hash, and the low half of its value's
}

// note reports whether the key is remembered, and if so whether its value has changed.
func (h *loadHistory) note(key cache.Key, value *cache.Value) (reloaded, changed bool) {
	const half = 32
	hash := xxhash.Sum64String(key.Name) + uint64(key.Policy)
	now := hash>>half<<half | uint64(uint32(value.Checksum()))
	before := h.slots[hash%uint64(len(h.slots))].Swap(now)
	reloaded = before>>half == now>>half
	return reloaded, reloaded && before != now
}

// countReload takes a key that a query has answered.
func (st *policyState) countReload(key cache.Key, value *cache.Value) {
	reloaded, changed := st.c.history.note(key, value)
	if reloaded {
		st.counts.reloads.Add(1)
	}
	if changed {
		st.counts.changedReloads.Add(1)
	}
}
