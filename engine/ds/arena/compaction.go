package arena

import "slices"

// A compaction empties sparse pages, so that they can serve other sizes or go back to the system.
// The arena cannot know who refers to a block. So it only marks the pages, and the owners of blocks
// then pass each through Relocate, at their own pace.

// Waste is about how much a compaction would free.
func (a *Arena) Waste() int64 { return a.Footprint() - a.Load() }

// BeginCompaction marks the sparsest pages of each size, as many as the others have room to take in.
func (a *Arena) BeginCompaction() {
	var roomy []int32
	for class, size := range slotSizes[1:] {
		perPage, free := pageSize/size, 0
		roomy = roomy[:0]
		for number := a.roomy[class+1]; number != 0; number = a.pages[number].next {
			roomy, free = append(roomy, number), free+perPage-int(a.pages[number].blocks)
		}
		slices.SortFunc(roomy, func(x, y int32) int { return int(a.pages[x].blocks) - int(a.pages[y].blocks) })
		for _, number := range roomy[:free/perPage] {
			a.unlink(number)
			if a.pages[number].blocks == 0 {
				a.closePage(number)
			} else {
				a.pages[number].draining, a.draining = true, append(a.draining, number)
			}
		}
	}
}

// EndCompaction puts pages that still hold a block back to use.
func (a *Arena) EndCompaction() {
	for _, number := range a.draining {
		if p := &a.pages[number]; p.draining {
			p.draining = false
			a.link(number)
		}
	}
	a.draining = nil
}

// IsLeaving reports whether a block should be relocated.
func (a *Arena) IsLeaving(r Ref) bool { return a.pages[r.page()].draining }

// Relocate returns a block's address, which is a new one if it had to leave its page.
func (a *Arena) Relocate(r Ref) Ref {
	if !a.IsLeaving(r) {
		return r
	}
	size := a.Size(r)
	moved := a.Alloc(size)
	copy(a.Bytes(moved), a.Bytes(r)[:size])
	a.Free(r)
	return moved
}
