package resp

import (
	"strings"
	"testing"
)

type guardAt int

func (most guardAt) Grant(_, size int) int {
	if size > int(most) {
		return 0
	}
	return size
}

func TestAnOverflowedWriterCountsAndTakesNoMemory(t *testing.T) {
	const most, times = 1 << 20, 600_000
	long := strings.Repeat("v", 120)
	for name, write := range map[string]func(*Writer){
		"bulks": func(w *Writer) { w.Texts("short", long) }, "numbers": func(w *Writer) { w.Int(123456) },
		"nulls": (*Writer).Null, "doubles": func(w *Writer) { w.Double(1.5) }, "statuses": func(w *Writer) { w.Status("done") },
		"booleans": func(w *Writer) { w.Bool(true) }, "verbatim": func(w *Writer) { w.Verbatim("text") },
		"wrapped": func(w *Writer) {
			start := w.Len()
			w.Text("a")
			w.Wrap(start, Array, 1)
		},
	} {
		one, w := Writer{RESP3: true}, Writer{RESP3: true, Guard: guardAt(most)}
		write(&one)
		w.OK()
		for range times {
			write(&w)
		}
		if want := len("+OK\r\n") + times*one.Len(); !w.Overflowed() || w.Wanted() != want || cap(w.Buf) > most {
			t.Errorf("%s: wants %d bytes of %d, and holds %d", name, w.Wanted(), want, cap(w.Buf))
		}
		w.Truncate(len("+OK\r\n"))
		write(&w)
		if w.Overflowed() || string(w.Buf) != "+OK\r\n"+string(one.Buf) {
			t.Errorf("%s: %q follows the overflow", name, w.Buf)
		}
	}
}
