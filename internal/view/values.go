package view

import (
	"fmt"
	"reflect"
	"unsafe"
)

// A Field is a field, of type F, of a struct S that another package keeps to itself.
type Field[S, F any] struct{ offset uintptr }

// FieldOf finds a field. It panics if there is none of that name and type.
func FieldOf[S, F any](name string) Field[S, F] {
	field, found := reflect.TypeFor[S]().FieldByName(name)
	if !found || len(field.Index) > 1 || field.Type != reflect.TypeFor[F]() {
		panic(fmt.Sprintf("%v has no field %s of type %v", reflect.TypeFor[S](), name, reflect.TypeFor[F]()))
	}
	return Field[S, F]{field.Offset}
}

// In returns where the field lies in s.
func (f Field[S, F]) In(s *S) *F { return (*F)(unsafe.Add(unsafe.Pointer(s), f.offset)) }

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
