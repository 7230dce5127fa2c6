package resp

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestShortBulksAreWrittenAsBulkWould(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		var run []byte
		for range random.IntN(12) {
			size := random.IntN(36)
			run = append(run, byte(size))
			for range size {
				run = append(run, byte(random.Uint32()))
			}
		}
		var want Writer
		got := Writer{Buf: make([]byte, 0, random.IntN(400))}
		for done := run[:len(run)-len(got.ShortBulks(run))]; len(done) > 0; done = done[1+done[0]:] {
			want.Bulk(done[1:][:done[0]])
			taken++
		}
		if !bytes.Equal(got.Buf, want.Buf) {
			t.Fatalf("%q became %q, not %q", run, got.Buf, want.Buf)
		}
	}
	if taken < 2000 {
		t.Errorf("only %d strings were taken", taken)
	}
}
