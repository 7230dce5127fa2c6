package arena

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func residentBytes(t *testing.T, a *Arena) (bytes int64) {
	for _, ch := range slices.Concat(a.chunks.mapped, a.blocks.shared.mapped) {
		pages := mapMemory(len(ch.memory) / systemPage) // where it cannot move
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, address(ch.memory), uintptr(len(ch.memory)), address(pages)); errno != 0 {
			t.Fatal(errno)
		}
		for _, page := range pages {
			bytes += int64(page&1) * int64(systemPage)
		}
		unmapMemory(pages)
	}
	return bytes
}

func TestLimitCountsTheEndsOfHugePages(t *testing.T) {
	const bound, step = 24 << 20, 600_000
	a := New()
	defer a.Close()
	for ceiling := int64(step); ceiling <= bound; ceiling += step {
		most := a.Limit(ceiling, bound)
		for a.Footprint()+2*pageSize <= ceiling {
			for _, size := range []int{MaxSlot, 2 * MaxSlot} {
				copy(a.Bytes(a.Alloc(size)), make([]byte, size))
			}
		}
		if resident := residentBytes(t, a); resident > most || most > bound {
			t.Fatalf("under a ceiling of %d, %d bytes are resident and %d are counted", ceiling, resident, most)
		}
	}
}
