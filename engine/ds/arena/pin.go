package arena

import (
	"slices"
	"sync"
)

// A PinHolder has pinned a large block to read it later, unchanged, and so copies it on write.
// In either method it may unpin the block.
type PinHolder interface {
	// WillWrite comes before the owner writes to a part of the block.
	WillWrite(part []byte)
	// OnFree says that the owner has freed the block. It stays in use until all have unpinned it.
	OnFree()
}

// MinPinned is the shortest value that may be pinned. Its block has memory to itself, and is never relocated.
const MinPinned = MaxSlot

type pinState struct {
	to    []PinHolder
	freed bool
}

var pinStates = sync.Pool{New: func() any { return new(pinState) }}

// Pin gives a block another holder, until Unpin.
func (a *Arena) Pin(r Ref, to PinHolder) {
	l := a.pinned[r]
	if l == nil {
		l, _ = pinStates.Get().(*pinState)
		a.pinned[r] = l
	}
	l.to = append(l.to, to)
}

// LatestHolder is nil for a block that is not pinned.
func (a *Arena) LatestHolder(r Ref) PinHolder {
	if l := a.pinned[r]; l != nil {
		return l.to[len(l.to)-1]
	}
	return nil
}

// Unpin removes a holder. The last one frees a block that its owner has freed.
func (a *Arena) Unpin(r Ref, by PinHolder) {
	l := a.pinned[r]
	for i, to := range slices.Backward(l.to) { // as they are notified
		if to == by {
			l.to = slices.Delete(l.to, i, i+1)
			break
		}
	}
	if len(l.to) > 0 {
		return
	}
	delete(a.pinned, r)
	if l.freed {
		a.Free(r)
	}
	l.freed = false
	pinStates.Put(l)
}

// WillWrite must come before a write in place to a block that may be pinned. A table's Reshape and its kin call it.
func (a *Arena) WillWrite(r Ref, part []byte) {
	if len(a.pinned) > 0 {
		a.notifyHolders(r, part)
	}
}

func (a *Arena) notifyHolders(r Ref, part []byte) {
	if a.pages[r.page()].class != wholeClass || len(part) == 0 {
		return
	}
	if l := a.pinned[r]; l != nil {
		for _, to := range slices.Backward(l.to) { // so that one who leaves moves none that is still to come
			to.WillWrite(part)
		}
	}
}

func (a *Arena) freeWhole(r Ref) {
	if l := a.pinned[r]; l != nil {
		l.freed = true
		for _, to := range slices.Backward(l.to) {
			to.OnFree()
		}
		return
	}
	number := r.page()
	a.used -= int64(len(a.memory[number]))
	a.blocks.free(a.memory[number])
	a.memory[number] = nil
	a.vacant = append(a.vacant, number)
}
