package resp

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestRepeatsStopAtTheFirstDifference(t *testing.T) {
	const get = "*2\r\n$3\r\nGET\r\n$5\r\nkey:1\r\n"
	for other, why := range map[string]string{
		"*2\r\n$3\r\nGEt\r\n$5\r\nkey:1\r\n":                       "another spelling",
		"*2\r\n$3\r\nDEL\r\n$5\r\nkey:1\r\n":                       "another name",
		"*3\r\n$3\r\nGET\r\n$1\r\na\r\n$1\r\nb\r\n":                "another count",
		"*2\r\n$3\r\nGET\r\n$1000\r\n" + strings.Repeat("k", 1002): "a long argument",
		"*2\r\n$3\r\nGET\r\n$500\r\n":                              "an incomplete request",
	} {
		in := []byte(get + get + get + other + get)
		if taken, count := ParseRepeats(make([][]byte, 20), make([]int, 10), in, len(get)); taken != 2 || count != 2 || !SeemsRepeated(in, len(get)) {
			t.Errorf("took %d of the two requests before %s", taken, why)
		}
	}
}

// FuzzRepeats holds ParseRepeats to what Parse makes of the same bytes.
func FuzzRepeats(f *testing.F) {
	for _, request := range []string{"*1\r\n$4\r\nPING\r\n", "*2\r\n$8\r\nSMEMBERS\r\n$10\r\n0123456789\r\n", "*3\r\n$3\r\nset\r\n$1\r\nk\r\n$0\r\n\r\n"} {
		f.Add([]byte(strings.Repeat(request, 5)), uint8(7))
	}
	f.Fuzz(func(t *testing.T, in []byte, room uint8) {
		model, at, err := new(Parser).Parse(nil, in)
		if err != nil || len(model) == 0 {
			return
		}
		args, ends := make([][]byte, room), make([]int, 8)
		taken, count := ParseRepeats(args, ends, in, at)
		for i, end := range ends[:taken] {
			want, size, err := new(Parser).Parse(nil, in[at:])
			if at += size; err != nil || at != end || !slices.EqualFunc(args[i*count:][:count], want, bytes.Equal) || !bytes.Equal(want[0], model[0]) {
				t.Fatalf("repeat %d is %q up to %d, but parses as %q up to %d, with %v", i, args[i*count:][:count], end, want, at, err)
			}
		}
	})
}
