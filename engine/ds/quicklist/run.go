package quicklist

import "encoding/binary"

// Run is consecutive elements, which can be read from either end. Positions are byte offsets.
//
// Text lies between two copies of its length, a varint that is mirrored at the far side. No such
// varint starts with the bits 011: a length that would takes two bytes. Those bits mark a number,
// which lies between two bytes of the form 011sssnn. The n are its four lowest bits, and s gives the size of the rest.
type Run []byte

const numberMark = 0x60

var numberSizes = [8]uint8{0, 1, 2, 3, 4, 5, 6, 8}

func marksNumber(b byte) bool { return b&0xe0 == numberMark }

// Put writes an item into a gap of exactly its Size.
func (r Run) Put(item Item) { copy(r.putFrame(item), item.Text) }

// putFrame writes all of an item but its text, and returns the place for that.
func (r Run) putFrame(item Item) []byte {
	last := len(r) - 1
	if n := uint64(item.Number); item.IsNumber() {
		mark := numberMark | item.sizeCode()<<2
		r[0], r[last] = mark|byte(n&3), mark|byte(n>>2&3)
		var rest [8]byte
		binary.LittleEndian.PutUint64(rest[:], n>>4)
		copy(r[1:last], rest[:])
		return nil
	}
	length, i := len(item.Text), 0
	for ; length >= 0x80 || i == 0 && length >= numberMark; length, i = length>>7, i+1 {
		r[i], r[last-i] = byte(length)|0x80, byte(length)|0x80
	}
	r[i], r[last-i] = byte(length), byte(length)
	return r[i+1:]
}

// frame reads the size of an element's content, and of what lies at each side of that.
// It goes from the element's outermost byte in the direction of step.
func (r Run) frame(at, step int) (length, side int) {
	if marksNumber(r[at]) {
		return int(numberSizes[r[at]>>2&7]), 1
	}
	for {
		b := r[at+side*step]
		length |= int(b&0x7f) << (7 * side)
		side++
		if b < 0x80 {
			return length, side
		}
	}
}

// item decodes the element that starts at an offset and has such a frame.
func (r Run) item(start, length, side int) Item {
	if !marksNumber(r[start]) {
		return Item{r[start+side:][:length], -1}
	}
	var n int64
	for i := length; i > 0; i-- {
		n = n<<8 | int64(r[start+i])
	}
	return Item{Number: n<<4 | int64(r[start+1+length]&3<<2|r[start]&3)}
}

// After returns the element that starts at an offset, and where it ends.
func (r Run) After(start int) (_ Item, end int) {
	if length := int(r[start]); length < numberMark {
		return Item{r[start+1 : start+1+length], -1}, start + length + 2
	}
	length, side := r.frame(start, 1)
	return r.item(start, length, side), start + length + 2*side
}

// Before returns the element that ends at an offset, and where it starts.
func (r Run) Before(end int) (_ Item, start int) {
	if length := int(r[end-1]); length < numberMark {
		return Item{r[end-1-length : end-1], -1}, end - length - 2
	}
	length, side := r.frame(end-1, -1)
	start = end - length - 2*side
	return r.item(start, length, side), start
}

// Seek returns where the element at an index starts, in a run of count elements.
// The index may be count itself.
func (r Run) Seek(index, count int) (offset int) {
	if 2*index <= count {
		return r.skip(0, 1, index)
	}
	return r.skip(len(r)-1, -1, count-index) + 1
}

// skip passes elements in the direction of step, from the outermost byte of one to that of another.
func (r Run) skip(at, step, count int) int {
	for range count {
		length, side := int(r[at]), 1
		if length >= numberMark {
			length, side = r.frame(at, step)
		}
		at += step * (length + 2*side)
	}
	return at
}

// Span returns where the elements from one index up to another lie, in a run of count elements.
func (r Run) Span(from, to, count int) (start, end int) {
	start = r.Seek(from, count)
	return start, start + r[start:].Seek(to-from, count-from)
}

// Walk shows the elements to visit, from the last if backward, and reports whether visit wants more.
func (r Run) Walk(backward bool, visit func(Item) bool) bool {
	var element Item
	if backward {
		for offset := len(r); offset > 0; {
			element, offset = r.Before(offset)
			if !visit(element) {
				return false
			}
		}
		return true
	}
	for offset := 0; offset < len(r); {
		element, offset = r.After(offset)
		if !visit(element) {
			return false
		}
	}
	return true
}

// Remove takes out up to limit elements equal to target, the last ones if backward. It moves the
// others to the run's start, and returns the size that they take.
func (r Run) Remove(target Item, limit int, backward bool) (size, removed int) {
	first := 0
	if backward {
		first = len(r)
		for found := 0; first > 0 && found < limit; {
			var element Item
			element, first = r.Before(first)
			if element.Is(target) {
				found++
			}
		}
	}
	size, kept := first, first // r[kept:start] stays, and has yet to move
	for start := first; start < len(r) && removed < limit; {
		element, end := r.After(start)
		if element.Is(target) {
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
