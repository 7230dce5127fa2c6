package unsafex

import "unsafe"

// A Box is a place for a T, and an interface value I that shows whatever the place holds. Converting
// a T to an I would allocate a copy instead.
type Box[I, T any] struct {
	Value    I
	Contents T
}

// NewBoxes returns boxes, which must stay where they are. I must be an interface that T implements.
func NewBoxes[I any, T ~string | ~float64](count int) []Box[I, T] {
	type words struct{ kind, contents unsafe.Pointer }
	boxes := make([]Box[I, T], count)
	for i := range boxes {
		box := &boxes[i]
		box.Value = any(box.Contents).(I)
		(*words)(unsafe.Pointer(&box.Value)).contents = unsafe.Pointer(&box.Contents)
	}
	return boxes
}
