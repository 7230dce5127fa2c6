package bulk

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestSameAsTheBuiltIns(t *testing.T) {
	all := make([]byte, 2*step+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	for _, size := range []int{0, 5, step, step + 1, len(all)} {
		src := all[:size]
		if got := Append([]byte("ab"), src); string(got[:2]) != "ab" || !bytes.Equal(got[2:], src) {
			t.Errorf("Append of %d bytes differs", size)
		}
		if got := Grow(src[:size:size], step); !bytes.Equal(got, src) || cap(got) < size+step {
			t.Errorf("Grow of %d bytes differs, or has room for only %d", size, cap(got))
		}
		for _, room := range []int{size / 2, size + 1} {
			got, want := make([]byte, room), make([]byte, room)
			copy(want, src)
			if Copy(got, src); !bytes.Equal(got, want) {
				t.Errorf("Copy of %d bytes to %d differs", size, room)
			}
		}
	}
}
