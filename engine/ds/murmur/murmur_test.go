package murmur

import (
	"encoding/binary"
	"testing"
)

// This is SMHasher's verification: it hashes a key of each length, and then the hashes.
func TestSum64IsMurmurHash64A(t *testing.T) {
	const want = 0x1f0d3804
	var key, hashes []byte
	for n := range 256 {
		hashes = binary.LittleEndian.AppendUint64(hashes, Sum64(key, uint64(256-n)))
		key = append(key, byte(n))
	}
	if got := uint32(Sum64(hashes, 0)); got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}
