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
	holders []PinHolder
	freed   bool
}

var pinStates = sync.Pool{New: func() any { return new(pinState) }}

// Pin gives a block another holder, until Unpin.
func (a *Arena) Pin(r Ref, holder PinHolder) {
	p := a.pinned[r]
	if p == nil {
		p, _ = pinStates.Get().(*pinState)
		a.pinned[r] = p
	}
	p.holders = append(p.holders, holder)
}

// LatestHolder is nil for a block that is not pinned.
func (a *Arena) LatestHolder(r Ref) PinHolder {
	if p := a.pinned[r]; p != nil {
		return p.holders[len(p.holders)-1]
	}
	return nil
}

// Unpin removes a holder. The last one frees a block that its owner has freed.
func (a *Arena) Unpin(r Ref, by PinHolder) {
	p := a.pinned[r]
	for i, holder := range slices.Backward(p.holders) { // as they are notified
		if holder == by {
			p.holders = slices.Delete(p.holders, i, i+1)
			break
		}
	}
	if len(p.holders) > 0 {
		return
	}
	delete(a.pinned, r)
	if p.freed {
		a.Free(r)
	}
	p.freed = false
	pinStates.Put(p)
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
	if p := a.pinned[r]; p != nil {
		for _, holder := range slices.Backward(p.holders) { // so that one who leaves moves none that is still to come
			holder.WillWrite(part)
		}
	}
}

func (a *Arena) freeWhole(r Ref) {
	if p := a.pinned[r]; p != nil {
		p.freed = true
		for _, holder := range slices.Backward(p.holders) {
			holder.OnFree()
		}
		return
	}
	number := r.page()
	a.used -= int64(len(a.memory[number]))
	a.blocks.free(a.memory[number])
	a.memory[number] = nil
	a.vacant = append(a.vacant, number)
}
