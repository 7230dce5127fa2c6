package packed

// A table this small stays in the processor's cache by itself.
const cachedEntries = 4096

// line is the size of a cache line.
const line = 64

// WorthPrefetching reports whether lookups are likely to miss the processor's cache.
func (t *Table) WorthPrefetching() bool { return t.count > cachedEntries }

// Prefetch brings the slots and entries of a batch of key hashes into the processor's cache, and
// overwrites the hashes. Each pass is a short loop of independent loads, so their misses overlap
// where lookups one after another would wait for each in turn.
func (t *Table) Prefetch(hashes []uint64) {
	if t.count == 0 {
		return
	}
	var sum uint64
	for _, hash := range hashes {
		s := t.segmentOf(hash)
		sum += s.slots[s.home(newSlot(hash, 0))]
	}
	t.touched = byte(sum)
	for n, hash := range hashes {
		s, want := t.segmentOf(hash), newSlot(hash, 0)
		i := s.home(want)
		for s.slots[i] != 0 && !slot(s.slots[i]).sameHash(want) {
			i = s.after(i)
		}
		hashes[n] = s.slots[i]
	}
	var touched byte
	for _, word := range hashes {
		if word != 0 {
			bytes := t.arena.Bytes(slot(word).ref())
			last := len(bytes) - 1
			touched += bytes[0] + bytes[min(line, last)] + bytes[min(line+line/2, last)]
		}
	}
	for _, word := range hashes { // a packed collection will be read through
		if word == 0 {
			continue
		}
		if e := t.entry(slot(word)); len(e.Value()) > 2*line {
			value := e.Value()
			for i := line; i < min(len(value), 16*line); i += line {
				touched += value[i]
			}
		}
	}
	t.touched += touched
}

func (t *Table) touchEntries(slots []uint64) {
	var touched byte
	for _, word := range slots {
		if word != 0 {
			touched += t.arena.Bytes(slot(word).ref())[0]
		}
	}
	t.touched = touched
}
