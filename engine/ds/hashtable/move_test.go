package hashtable

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestLongValuesStayInPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, size := range []int{10, longestNarrow, longestNarrow + 1, 1 << 20} {
		mem, from := newTestTable(t)
		to, value := New(mem), make([]byte, size)
		for i := range value {
			value[i] = byte(random.Uint32())
		}
		e := from.Insert([]byte("k"), Shape{}, size)
		copy(e.Value(), value)
		for step := range 200 {
			key, shape, was := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(size>>10+1)), randomShape(random), &e.Value()[0]
			tooLong := step%50 == 49
			if tooLong {
				key = bytes.Repeat(key[:1], 20_000*(1+step/50))
			}
			e = to.SetLifetime(from.Move(e, to, key, shape), shape.ExpireAt/2, shape.Tag%2, shape.Tag%2*shape.TagTail)
			shape.ExpireAt, shape.Tag, shape.TagTail = shape.ExpireAt/2, shape.Tag%2, shape.Tag%2*shape.TagTail
			if found := to.Find(key); !found.Exists() || found.Shape() != shape || !bytes.Equal(found.Value(), value) {
				t.Fatalf("%d bytes, step %d: the entry is wrong", size, step)
			}
			if size > longestNarrow && !tooLong && was != &e.Value()[0] {
				t.Fatalf("%d bytes, step %d: the value was copied", size, step)
			}
			if from.Len() != 0 || from.Expiring() != 0 || to.Len() != 1 || int64(from.Bytes()+to.Bytes()) != mem.Used() {
				t.Fatalf("%d bytes, step %d: the counts are wrong", size, step)
			}
			from, to = to, from
		}
	}
}
