package memory

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var baseline = flag.String("baseline", "", "another build of Tiercel, in which no more data may fit than in this one")

// The program's file is left out, since how much of it is resident depends on how the kernel has cached it.
func TestLittleIsKeptFromTheData(t *testing.T) {
	p := start(t, 128*megabyte)
	p.fill(filler)
	if rest := p.limit - p.info("used_memory_dataset") - max(p.status("RssFile"), 18*megabyte); rest > 24*megabyte {
		t.Errorf("%.1f MB hold neither data nor the program", float64(rest)/megabyte)
	}
}

func TestAsMuchFitsAsInTheBaseline(t *testing.T) {
	if *baseline == "" {
		t.Skip("it needs -baseline")
	}
	all := map[string]shape{}
	for _, size := range []int{16, 100, 1000, 20_000} {
		value := strings.Repeat("v", size)
		all[fmt.Sprint(size, " bytes")] = shape{each: func(i int) []string { return []string{"SET", fmt.Sprintf("key:%012d", i), value} }}
	}
	for _, name := range []string{"a hash", "hashes", "a set", "a sorted set", "a list", "a stream", "streams"} {
		all[name] = shapes[name]
	}
	for name, s := range all {
		t.Run(name, func(t *testing.T) {
			before, now := startBinary(t, *baseline, 128*megabyte).fill(s.each), start(t, 128*megabyte).fill(s.each)
			if t.Logf("%d writes fit, and %d in the baseline", now, before); now < before {
				t.Fail()
			}
		})
	}
}
