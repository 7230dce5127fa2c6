package hashtable

// A table this small stays in the processor's cache by itself.
const cachedEntries = 4096

// line is the size of a cache line.
const line = 64

// together is about how many entries the processor can wait for at once.
const together = 32

// WorthPrefetching reports whether lookups are likely to miss the processor's cache.
func (t *Table) WorthPrefetching() bool { return t.count > cachedEntries }

// A PrefetchQueue is the lookups that one table expects next, in order. It is only a shortcut: Find
// checks what it leads to, and searches as usual when that is not the key.
type PrefetchQueue struct {
	table       *Table // nil while keys are being added
	next, count int
	lookups     [256]lookup
}

type lookup struct {
	key   *byte // recognises the very argument, without reading it
	slots *fullSegment
	place uint // in slots
	slot  slot // the key's whole hash, until Prefetch has found its place
}

// AddPrefetch adds a key to those that Prefetch will fetch, and reports whether there is room for more.
func (t *Table) AddPrefetch(key []byte) (room bool) {
	f := t.queue
	if f.table != nil {
		f.table, f.count = nil, 0
	}
	if len(key) > 0 && t.depth > 0 && f.count < len(f.lookups) {
		l := &f.lookups[f.count]
		l.key, l.slot = &key[0], slot(Hash(key))
		f.count++
	}
	return f.count < len(f.lookups)
}

// Prefetch brings the entries of the expected keys into the processor's cache.
// The table must not change between the first AddPrefetch and Prefetch.
func (t *Table) Prefetch() {
	f := t.queue
	if f.table != nil {
		return // nothing new is expected
	}
	f.table, f.next = t, 0
	lookups := f.lookups[:f.count]
	for rest := lookups; len(rest) > 0; rest = rest[min(len(rest), together):] {
		t.findSlots(rest[:min(len(rest), together)])
		t.touchHeads(rest[:min(len(rest), together)])
	}
	if len(lookups) > 0 && lookups[0].slot != 0 && len(t.entry(lookups[0].slot).Value()) > 2*line {
		t.touchLongValues(lookups) // the keys of a batch tend to be alike
	}
}

// NextPrefetch is the queue's position, for RewindPrefetch.
func (t *Table) NextPrefetch() int { return t.queue.next }

// RewindPrefetch goes back to an earlier position, for keys that were looked up early and will be again.
func (t *Table) RewindPrefetch(next int) { t.queue.next = next }

// findSlots, like touchHeads, loads in short loops with no branch to guess, so that the misses overlap
// where lookups one after another would wait for each in turn.
func (t *Table) findSlots(lookups []lookup) {
	const usualProbes = 4
	for n := range lookups {
		l := &lookups[n]
		l.slots, l.slot = t.fullSlots[t.directoryIndex(uint64(l.slot))], newSlot(uint64(l.slot), 0)
	}
	var sum slot
	for n := range lookups {
		// The compiler's own check for nil would read the segment's first line too.
		if slots, home := lookups[n].slots, uint(lookups[n].slot.rank()); slots != nil {
			sum += slots.at(home) + slots.at(home+usualProbes)
		}
	}
	t.touched = byte(sum)
	for n := range lookups {
		if l, slots := &lookups[n], lookups[n].slots; slots != nil {
			i := uint(l.slot.rank())
			for slots.at(i) != 0 && !slots.at(i).sameHash(l.slot) {
				i++
			}
			l.place, l.slot = i, slots.at(i)
		}
	}
}

func (t *Table) touchHeads(lookups []lookup) {
	var heads [together]*[2 * line]byte
	count := 0
	for n := range lookups {
		if bytes := t.arena.Bytes(lookups[n].slot.ref()); len(bytes) >= 2*line { // an empty slot leads to page 0, which has none
			heads[count] = (*[2 * line]byte)(bytes)
			count++
		}
	}
	var touched byte
	for _, head := range heads[:count] {
		touched += head[0] + head[line] + head[line+line/2]
	}
	t.touched += touched
}

// touchLongValues is for packed collections, which will be read through.
func (t *Table) touchLongValues(lookups []lookup) {
	var touched byte
	for n := range lookups {
		if found := lookups[n].slot; found != 0 {
			value := t.entry(found).Value()
			for i := line; i < min(len(value), 16*line); i += line {
				touched += value[i]
			}
		}
	}
	t.touched += touched
}

// prefetched returns the slot that Prefetch found, if it is still there and the key is the next expected or the last.
func (t *Table) prefetched(key []byte) slot {
	f := t.queue
	if f == nil || f.table != t || len(key) == 0 {
		return 0
	}
	if f.next < f.count && f.lookups[f.next].key == &key[0] {
		f.next++
	}
	if last := uint(f.next - 1); last < uint(f.count) {
		// As in findSlots, the explicit check for nil spares a cache miss.
		if l := &f.lookups[last]; l.key == &key[0] && l.slots != nil && l.slots.at(l.place) == l.slot {
			return l.slot
		}
	}
	return 0
}

// touchEntries takes slots that are not empty.
func (t *Table) touchEntries(slots []slot) {
	var touched byte
	for _, found := range slots {
		touched += t.arena.Bytes(found.ref())[0]
	}
	t.touched = touched
}
