package schema

import (
	"slices"
	"testing"
)

func TestPacketsAreAnnouncedWithTheirHeaders(t *testing.T) {
	stream := slices.Concat([]byte{2, 0, 0, 1, 'a', 'b'}, []byte{0, 0, 0, 2}, []byte{1, 0, 0, 3, 'c'}, []byte{0, 0, 0x40, 4})
	for size := 1; size <= len(stream); size++ {
		s, total := socket{}, 0
		for read := range slices.Chunk(stream, size) {
			total += s.announced(read)
		}
		if total != 3+4<<20 {
			t.Errorf("in reads of %d bytes, %d were announced", size, total)
		}
	}
}
