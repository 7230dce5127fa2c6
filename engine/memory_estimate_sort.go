package engine

import "slices"

func (c *session) estimateSort(args [][]byte) memoryEstimate {
	m := c.measure(args[1])
	r, err := parseSort(args[2:], true)
	if err != nil {
		return memoryEstimate{}
	}
	from, to := r.window(int(m.elements))
	a := memoryEstimate{scratch: m.elements * scratchPerElement}
	if r.unsorted {
		a.scratch /= 4
	}
	switch {
	case !r.stores:
	case slices.ContainsFunc(r.gets, func(p sortPattern) bool { return p.starred }):
		a.data = c.estimateLookups(args[1], &r)
	default:
		a.data = m.bytes / max(m.elements, 1) * int64(to-from) * int64(len(r.gets))
	}
	return a
}

// estimateLookups returns the most that SORT's GETs can find. It uses none of the keys.
func (c *session) estimateLookups(key []byte, r *sortRequest) int64 {
	const bytesPerValue = 8
	var total, largest int64
	var name []byte
	length := c.visitSortable(key, r, func(element []byte) bool {
		var bytes int64
		for i := range r.gets {
			p, value := &r.gets[i], element
			if p.starred {
				name = append(append(append(name[:0], p.prefix...), element...), p.suffix...)
				value = c.peekAt(name, p.field)
			}
			bytes += int64(len(value) + bytesPerValue)
		}
		total, largest = total+bytes, max(largest, bytes)
		return true
	})
	from, to := r.window(length)
	return min(total, largest*int64(to-from))
}

// peekAt returns a string, or a field of a hash if one is named.
func (c *session) peekAt(key, field []byte) []byte {
	if field == nil {
		return c.stringAt(key)
	}
	e, _ := ofKind(c.db.keys.Find(key), kindHash)
	h := c.db.hashIn(key, e)
	value, _ := h.get(field)
	return value
}

// visitSortable shows the elements that may come to lie within a SORT's LIMIT, and returns how many there are in all.
func (c *session) visitSortable(key []byte, r *sortRequest, visit func(element []byte) bool) (length int) {
	switch e := c.db.keys.Find(key); {
	case !e.Exists():
	case e.Kind() == kindList:
		var l listValue
		l.open(c.db, key, e)
		from, to, _ := r.span(l.len())
		l.walkSpelled(from, to, false, visit)
		return l.len()
	case e.Kind() == kindSortedSet:
		z := c.db.zsetIn(key, e)
		from, to, _ := r.span(z.len())
		z.walk(from, to, false, func(member []byte, _ float64) bool { return visit(member) })
		return z.len()
	case e.Kind() == kindSet:
		set := c.db.setIn(key, e)
		set.members(visit)
		return set.len()
	}
	return 0
}
