package memory

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheLowestLimitOfTheCgroupsCounts(t *testing.T) {
	const (
		machine, byMachine = 8000 << 20, 6000 << 20
		low, high          = "209715200\n", "524288000\n" // 200 and 500 MB
	)
	for name, c := range map[string]struct {
		cgroup, top string
		highs       map[string]string // by directory, below the mount point
		hard        uint64
		want        int64
		source      string
	}{
		"in a namespace":          {"0::/", "/", map[string]string{"": low}, 1000 << 20, 180 << 20, "memory.high"},
		"without memory.max":      {"0::/a", "/", map[string]string{"a/": low}, 0, 180 << 20, "memory.high"},
		"above memory.max":        {"0::/a", "/", map[string]string{"a/": high}, 100 << 20, 90 << 20, "container's limit"},
		"of a parent":             {"0::/a/b/c", "/", map[string]string{"a/": low, "a/b/": "max\n", "a/b/c/": high}, 0, 180 << 20, "memory.high"},
		"of a sibling or a child": {"0::/a", "/", map[string]string{"b/": low, "a/": high, "a/b/": low}, 0, 450 << 20, "memory.high"},
		"in a mounted subtree":    {"0::/pods/a/b", "/pods/a", map[string]string{"": high, "b/": low}, 0, 180 << 20, "memory.high"},
		"with an escaped name":    {`0::/a\x2db`, `/a\134x2db`, map[string]string{"": low}, 0, 180 << 20, "memory.high"},
		"beside cgroup v1":        {"4:cpu:/x\n0::/a", "/", map[string]string{"a/": low}, 0, 180 << 20, "memory.high"},
		"in another subtree":      {"0::/ab", "/a", map[string]string{"": low}, 0, byMachine, "machine"},
		"outside the namespace":   {"0::/../b", "/", map[string]string{"": low}, 0, byMachine, "machine"},
		"unset":                   {"0::/a", "/", map[string]string{"a/": "max\n"}, 0, byMachine, "machine"},
		"above the machine's":     {"0::/a", "/", map[string]string{"a/": "99999999999\n"}, 0, byMachine, "machine"},
		"below the minimum":       {"0::/a", "/", map[string]string{"a/": "0\n"}, 0, Minimum, "memory.high"},
	} {
		files := fstest.MapFS{
			"proc/self/cgroup":    {Data: []byte(c.cgroup + "\n")},
			"proc/self/mountinfo": {Data: []byte("21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 0:26 " + c.top + " /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n")},
		}
		for dir, text := range c.highs {
			files["sys/fs/cgroup/"+dir+"memory.high"] = &fstest.MapFile{Data: []byte(text)}
		}
		if got, source := limitFor(machine, c.hard, memoryHigh(files)); got != c.want || !strings.Contains(source, c.source) {
			t.Errorf("%s: the limit is %d MB, by %s; want %d MB, by %s", name, got>>20, source, c.want>>20, c.source)
		}
	}
	if got, _ := limitFor(0, 0, memoryHigh(fstest.MapFS{})); got != Unlimited {
		t.Errorf("with nothing known, the limit is %d", got)
	}
}
