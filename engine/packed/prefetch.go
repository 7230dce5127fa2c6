package packed

// A table this small stays in the processor's cache by itself.
const cachedEntries = 4096

// line is the size of a cache line.
const line = 64

// WorthPrefetching reports whether lookups are likely to miss the processor's cache.
func (t *Table) WorthPrefetching() bool { return t.count > cachedEntries }

// A forecast is the lookups that one table expects next, in order. It is only a shortcut: Find
// checks what it leads to, and searches as usual when that is not the key.
type forecast struct {
	table       *Table // nil while keys are being added
	next, count int
	lookups     [256]lookup
}

type lookup struct {
	key   *byte // recognises the very argument, without reading it
	slots *[maxSlots]uint64
	index uint
	slot  slot
}

// Expect adds a key to those that Prefetch will fetch, and reports whether there is room for more.
func (t *Table) Expect(key []byte) (room bool) {
	f := &t.arena.forecast
	if f.table != nil {
		f.table, f.count = nil, 0
	}
	if len(key) > 0 && t.depth > 0 && f.count < len(f.lookups) {
		hash := Hash(key)
		want := newSlot(hash, 0)
		f.lookups[f.count] = lookup{&key[0], t.fullSlots[t.directoryIndex(hash)], uint(want.rank()), want}
		f.count++
	}
	return f.count < len(f.lookups)
}

// Prefetch brings the entries of the expected keys into the processor's cache. Each pass is a short
// loop of independent loads, so their misses overlap where lookups one after another would wait for
// each in turn. The table must not change between the first Expect and Prefetch.
func (t *Table) Prefetch() {
	f := &t.arena.forecast
	if f.table != nil {
		return // nothing new is expected
	}
	f.table, f.next = t, 0
	lookups := f.lookups[:f.count]
	var sum uint64
	for n := range lookups {
		sum += lookups[n].slots[lookups[n].index%maxSlots]
	}
	t.touched = byte(sum)
	for n := range lookups {
		l := &lookups[n]
		i := l.index % maxSlots
		for l.slots[i] != 0 && !slot(l.slots[i]).sameHash(l.slot) {
			i = (i + 1) % maxSlots
		}
		l.index, l.slot = i, slot(l.slots[i])
	}
	var touched, sizes byte
	for n := range lookups {
		if found := lookups[n].slot; found != 0 {
			bytes := t.arena.Bytes(found.ref())
			last := len(bytes) - 1
			sizes |= bytes[valueLenOffset]&^(2*line-1) | bytes[valueLenOffset+1]
			touched += bytes[0] + bytes[min(line, last)] + bytes[min(line+line/2, last)]
		}
	}
	if t.touched += touched; sizes != 0 {
		t.touchLongValues(lookups)
	}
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

// foreseen returns the slot that Prefetch found, if the key is the next expected and the slot is still there.
func (t *Table) foreseen(key []byte) slot {
	f := &t.arena.forecast
	if f.table != t || f.next >= f.count || len(key) == 0 {
		return 0
	}
	l := &f.lookups[f.next]
	if l.key != &key[0] {
		return 0
	}
	if f.next++; slot(l.slots[l.index%maxSlots]) != l.slot {
		return 0
	}
	return l.slot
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
