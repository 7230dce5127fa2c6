package memory

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// programPiece is the most of the program's file that one fault should make resident.
const programPiece = 16 << 10

// ReleaseProgram unmaps the program's file, most of which only start-up needs, so that it takes no
// room from the data. Pages that are needed again come back from the kernel's cache.
func ReleaseProgram() {
	for _, m := range programMappings() {
		m.advise(unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

func (m mapping) advise(advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, advice) // if refused, the pages merely stay
}

// split gives every other piece an advice that changes nothing else. A fault maps as much as the
// kernel happens to cache together, up to 2 MB, but never past the end of a mapping.
func (m mapping) split() {
	piece := uintptr(max(programPiece, os.Getpagesize()))
	for at := m.start + piece; at < m.end; at += 2 * piece {
		mapping{at, min(at+piece, m.end)}.advise(unix.MADV_DONTDUMP)
	}
}

// programMappings leaves out any that a loader or a debugger has written to, since that would be lost.
var programMappings = sync.OnceValue(func() (found []mapping) {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return nil
	}
	text, _ := os.ReadFile("/proc/self/smaps")
	var m mapping
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, " "+program+"\n") && !strings.Contains(line, " rw") {
			_, _ = fmt.Sscanf(line, "%x-%x", &m.start, &m.end) // if it fails, m stays empty
		} else if written, ok := strings.CutPrefix(line, "Anonymous:"); ok {
			if m.start < m.end && strings.TrimSpace(written) == "0 kB" {
				m.split()
				found = append(found, m)
			}
			m = mapping{}
		}
	}
	return found
})
