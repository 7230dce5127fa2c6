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

// A countingGuard counts the buffers that it grants.
type countingGuard struct {
	guardAt
	granted int
}

func (g *countingGuard) Grant(least, size int) int {
	capacity := g.guardAt.Grant(least, size)
	g.granted += min(capacity, 1)
	return capacity
}

func TestAnExpectedReplyGrowsOnce(t *testing.T) {
	const values, size = 2000, 2000*len("$1000\r\n\r\n") + 2000*1000
	value := strings.Repeat("v", 1000)
	for name, c := range map[string]struct{ hint, grants int }{
		"none": {0, 4}, "exact": {size, 1}, "too low": {size * 3 / 4, 2}, "refused": {100 * size, 4},
	} {
		guard := &countingGuard{guardAt: guardAt(4 * size)}
		w := Writer{Guard: guard}
		w.Expect(c.hint)
		for range values {
			w.Text(value)
		}
		if guard.granted != c.grants || string(w.Buf) != strings.Repeat("$1000\r\n"+value+"\r\n", values) {
			t.Errorf("%s: %d buffers for %d bytes", name, guard.granted, w.Len())
		}
	}
	w := Writer{Guard: guardAt(4 * size)}
	w.Expect(size)
	w.EndExpected()
	if w.Text(value); cap(w.Buf) >= size {
		t.Errorf("a later reply took %d bytes", cap(w.Buf))
	}
}
