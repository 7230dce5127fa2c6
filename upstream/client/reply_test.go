package client

import (
	"errors"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// However a stream is cut up, the scanner ends a reply where the whole-reply parser does.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{"+OK\r\n", "$-1\r\n", "$0\r\n\r\n", "*2\r\n$3\r\na\r\n\r\n%1\r\n:1\r\n_\r\n+next", "|1\r\n+a\r\n+b\r\n#t\r\n", "*-1\r\n", "$x\r\n", "?\r\n", "0-1\r\n"} {
		f.Add([]byte(seed), uint8(1))
		f.Add([]byte(seed), uint8(200))
	}
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		var s scanner
		var ended bool
		var err error
		taken := 0
		for arrived := 0; !ended && err == nil && arrived < len(stream); {
			arrived = min(arrived+max(int(step), 1), len(stream))
			var n int
			n, ended, err = s.scan(stream[taken:arrived])
			taken += n
		}
		size, wantErr := resp.ReplySize(stream)
		if wantErr == nil && (!ended || taken != size) || errors.Is(wantErr, resp.ErrIncomplete) && ended {
			t.Errorf("took %d, ended %t, %v; want %d, %v", taken, ended, err, size, wantErr)
		}
	})
}
