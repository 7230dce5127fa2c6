package arena

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Zero clears part of an arena's block. A long part goes back to the system instead, which Linux
// then fills with zeros page by page as it is touched, so that nobody waits for all of it.
func Zero(memory []byte) {
	const long = 4 * hugePageSize
	if len(memory) >= long && runtime.GOOS == "linux" {
		start := padding(memory, systemPage)
		end := start + (len(memory)-start)/systemPage*systemPage
		if unix.Madvise(memory[start:end], unix.MADV_DONTNEED) == nil {
			clear(memory[:start])
			memory = memory[end:]
		}
	}
	clear(memory)
}
