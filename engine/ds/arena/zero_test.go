package arena

import (
	"bytes"
	"testing"
)

func TestZeroClearsExactlyItsPart(t *testing.T) {
	const size = 9 << 20
	a := New()
	defer a.Close()
	block := a.Bytes(a.Alloc(size))[:size]
	copy(block, bytes.Repeat([]byte{1}, size))
	Zero(block[3 : size-5])
	if bytes.Count(block, []byte{0}) != size-8 || block[2] != 1 || block[size-5] != 1 {
		t.Error("the wrong bytes are zero")
	}
}
