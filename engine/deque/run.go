package deque

import "math/bits"

// Run is consecutive elements. Each lies between two copies of its length, a varint that is
// mirrored at the far side, so that a run can be read from either end. Positions are byte offsets.
type Run []byte

// Size is how many bytes an element takes in a Run.
func Size(element []byte) int { return len(element) + 2*lengthSize(len(element)) }

func lengthSize(length int) int { return (bits.Len(uint(length|1)) + 6) / 7 }

// Put writes an element into a gap of exactly its Size.
func (r Run) Put(element []byte) {
	length, i := len(element), 0
	for ; length >= 0x80; length, i = length>>7, i+1 {
		r[i], r[len(r)-1-i] = byte(length)|0x80, byte(length)|0x80
	}
	r[i], r[len(r)-1-i] = byte(length), byte(length)
	copy(r[i+1:], element)
}

// length reads a varint from at on, going in the direction of step, and also returns its size.
func (r Run) length(at, step int) (length, size int) {
	for {
		b := r[at+size*step]
		length |= int(b&0x7f) << (7 * size)
		if size++; b < 0x80 {
			return length, size
		}
	}
}

// After returns the element that starts at an offset, and where it ends.
func (r Run) After(start int) (element []byte, end int) {
	length, size := int(r[start]), 1
	if length >= 0x80 {
		length, size = r.length(start, 1)
	}
	start += size
	return r[start : start+length], start + length + size
}

// Before returns the element that ends at an offset, and where it starts.
func (r Run) Before(end int) (element []byte, start int) {
	length, size := int(r[end-1]), 1
	if length >= 0x80 {
		length, size = r.length(end-1, -1)
	}
	end -= size
	return r[end-length : end], end - length - size
}

// Seek returns where the element at an index starts, in a run of count elements.
// The index may be count itself.
func (r Run) Seek(index, count int) (offset int) {
	if 2*index <= count {
		for range index {
			_, offset = r.After(offset)
		}
		return offset
	}
	offset = len(r)
	for range count - index {
		_, offset = r.Before(offset)
	}
	return offset
}

// Span returns where the elements from one index up to another lie, in a run of count elements.
func (r Run) Span(from, to, count int) (start, end int) {
	start = r.Seek(from, count)
	return start, start + r[start:].Seek(to-from, count-from)
}

// Walk shows the elements to visit, from the last if backward, and reports whether visit wants more.
func (r Run) Walk(backward bool, visit func(element []byte) bool) bool {
	var element []byte
	if backward {
		for offset := len(r); offset > 0; {
			if element, offset = r.Before(offset); !visit(element) {
				return false
			}
		}
		return true
	}
	for offset := 0; offset < len(r); {
		if element, offset = r.After(offset); !visit(element) {
			return false
		}
	}
	return true
}

// Remove takes out up to limit elements equal to target, the last ones if backward. It moves the
// others to the run's start, and returns the size that they take.
func (r Run) Remove(target []byte, limit int, backward bool) (size, removed int) {
	first := 0
	if backward {
		first = len(r)
		for found := 0; first > 0 && found < limit; {
			var element []byte
			if element, first = r.Before(first); string(element) == string(target) {
				found++
			}
		}
	}
	size, kept := first, first // r[kept:start] stays, and has yet to move
	for start := first; start < len(r) && removed < limit; {
		element, end := r.After(start)
		if string(element) == string(target) {
			size += copy(r[size:], r[kept:start])
			kept = end
			removed++
		}
		start = end
	}
	if removed == 0 {
		return len(r), 0
	}
	return size + copy(r[size:], r[kept:]), removed
}
