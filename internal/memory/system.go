package memory

import (
	"cmp"
	"fmt"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// DefaultLimit is most of the container's limit, which also counts the kernel's buffers for sockets
// and files, or else a smaller part of the machine, which other programs share. It names its source.
func DefaultLimit() (limit int64, source string) {
	hard, _ := memlimit.FromCgroup() // 0 if there is none
	return limitFor(Machine(), hard, memoryHigh(os.DirFS("/")))
}

func limitFor(machine int64, hard, high uint64) (limit int64, source string) {
	lowest := uint64(cmp.Or(machine, Unlimited))
	switch {
	case hard > 0 && hard < lowest && hard <= high:
		limit, source = int64(hard/10*9), "nine tenths of the container's limit"
	case high < lowest:
		limit, source = int64(high/10*9), "nine tenths of the cgroup's memory.high"
	case machine > 0:
		limit, source = machine/4*3, "three quarters of the machine's memory"
	default:
		return Unlimited, "no limit is known"
	}
	return max(limit, Minimum), source
}

// Machine is the size of the machine's memory, or 0 if that is unknown.
func Machine() int64 {
	bytes, _ := memlimit.FromSystem()
	return int64(bytes)
}

// readProcess returns how much of the process is resident, and how much of that is the program's file.
func readProcess() (resident, code int64, known bool) {
	var size int64
	text, _ := os.ReadFile("/proc/self/statm") // only Linux has it
	if _, err := fmt.Sscan(string(text), &size, &resident, &code); err != nil {
		return 0, program, false
	}
	return resident * int64(os.Getpagesize()), code * int64(os.Getpagesize()), true
}
