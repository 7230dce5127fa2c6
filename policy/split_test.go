package policy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// everySplit finds the ways to split the rest of a key by trying each length of each value.
func everySplit(p *Pattern, columns []Spelling, values [][]byte, rest []byte) (ways []string) {
	i := len(values)
	rest, ok := bytes.CutPrefix(rest, p.literals[i])
	if ok && i == len(p.names) && (len(rest) == 0 || p.wildcard) {
		return []string{fmt.Sprintf("%q", values)}
	}
	for n := 0; ok && i < len(p.names) && n <= len(rest); n++ {
		if columns[i] == nil || columns[i].Accepts(rest[:n]) {
			ways = append(ways, everySplit(p, columns, append(values, rest[:n]), rest[n:])...)
		}
	}
	return ways
}

func FuzzSplits(f *testing.F) {
	for _, pattern := range []string{"p:<a>:<b>", "p:<a>:<n>", "p:<a>::<b>:z", "p:<n>:<a>:<m>:*", "<a>:*", "p:", "p:*"} {
		for _, key := range []string{"p:", "p:org:admin:7", "p:a:::b:z:z", "p:1:2:3:4:5", "p:1:x:2:", "q"} {
			f.Add(pattern, []byte(key))
		}
	}
	f.Fuzz(func(t *testing.T, pattern string, key []byte) {
		set, err := Compile([]Config{{Key: pattern}})
		if err != nil || len(key) > 20 {
			return
		}
		p := &set.Policies()[0].Pattern
		columns := digitColumns(p)
		var got []string
		splits := p.Splits(key, columns)
		for splits.Next() {
			values := splits.Values(nil)
			if got = append(got, fmt.Sprintf("%q", values)); len(got) > 1 && !p.HoldsSeparator(values) {
				t.Errorf("%q, a later way, is said to hold no separator", values)
			}
		}
		set.Policies()[0].SetSpellings(columns)
		if want := everySplit(p, columns, nil, key); !splits.GaveUp() && (!slices.Equal(got, want) || set.Policies()[0].Covers(key) != (want != nil)) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestSplittingIsBounded(t *testing.T) {
	p := typedSet(t, "p:<a>:<b>:<c>:<d>:<n>").Policies()[0]
	key := []byte("p" + strings.Repeat(":x", 10_000))
	if splits := p.Pattern.Splits(key, digitColumns(&p.Pattern)); splits.Next() || !splits.GaveUp() || !p.Covers(key) {
		t.Error("a key that cannot be judged must stay under its policy")
	}
	key = []byte("p:org:admin:b:c:d:7")
	if n := testing.AllocsPerRun(10, func() { p.set.Match(0, key) }); n != 0 {
		t.Errorf("a match allocates %v times", n)
	}
}
