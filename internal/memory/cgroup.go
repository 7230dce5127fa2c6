package memory

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// memoryHigh returns the lowest memory.high of the process's cgroup and its ancestors, or math.MaxUint64.
// Past it the kernel throttles the process, which then hardly runs. Only cgroup v2 has it.
func memoryHigh(root fs.FS) uint64 {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/")) // what is missing sets no limit
		return string(text)
	}
	_, own, _ := strings.Cut("\n"+read("/proc/self/cgroup"), "\n0::")
	own, _, _ = strings.Cut(own, "\n")
	lowest := uint64(math.MaxUint64)
	for line := range strings.Lines(read("/proc/self/mountinfo")) {
		fields := strings.Fields(line)
		if len(fields) < 5 || !strings.Contains(line, " - cgroup2 ") {
			continue
		}
		// A mount shows the hierarchy from one cgroup down.
		top, mountPoint := mountEscapes.Replace(fields[3]), mountEscapes.Replace(fields[4])
		below, shown := strings.CutPrefix(own+"/", strings.TrimSuffix(top, "/")+"/")
		if !shown || strings.HasPrefix(below, "../") {
			continue
		}
		dir := mountPoint
		for name := range strings.SplitSeq("/"+strings.TrimSuffix(below, "/"), "/") {
			dir = path.Join(dir, name)
			if high, err := strconv.ParseUint(strings.TrimSpace(read(dir+"/memory.high")), 10, 64); err == nil {
				lowest = min(lowest, high)
			}
		}
	}
	return lowest
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
