package snapshot

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

type noLibraries struct{ Libraries }

func (noLibraries) LibrarySources() []string { return nil }

// beginUnder starts a snapshot of an empty keyspace. Only commands spill, as when they outrun the goroutine.
func beginUnder(t *testing.T, budget *memory.Budget) *snapshot {
	ks := keyspace.New(keyspace.Options{Memory: budget})
	t.Cleanup(ks.Arena.Close)
	src := NewSource(ks, noLibraries{}, nil)
	src.Dir = t.TempDir()
	s := src.begin(wal.Origin{}, func() {})
	close(s.spillBuffer.closing)
	s.spillBuffer.spiller.Wait()
	s.spillBuffer.closing = make(chan struct{})
	t.Cleanup(func() { s.spillBuffer.close(func() bool { return true }) })
	return s
}

// evict pins a value for the snapshot, and frees it as an eviction does. It returns the bytes that this allocated.
func (s *snapshot) evict(value []byte) (out *output, allocated int) {
	out, block := &output{spillBuffer: s.spillBuffer}, s.ks.Arena.Alloc(len(value))
	data := s.ks.Arena.Bytes(block)[:len(value)]
	copy(data, value)
	out.pin(s.ks, block, data)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s.ks.Arena.Free(block)
	for more := true; more; {
		more = s.ks.Objects.Collect(keyspace.EntriesPerStep)
	}
	runtime.ReadMemStats(&after)
	return out, int(after.TotalAlloc - before.TotalAlloc)
}

func TestWhatASnapshotHoldsFitsInHalfOfTheReserve(t *testing.T) {
	budget := memory.New(512 << 20)
	s := beginUnder(t, budget)
	out, _ := s.evict(make([]byte, budget.Reserve()))
	if held := s.spillBuffer.held.Load(); held == 0 || held > budget.Reserve()/2 {
		t.Errorf("it holds %d bytes, and the reserve is %d", held, budget.Reserve())
	}
	if err := out.drain(io.Discard, nil); err != nil {
		t.Error(err)
	}
}

func TestThePagesOfAnEvictedValueShareBuffers(t *testing.T) {
	s, value := beginUnder(t, memory.New(memory.Minimum)), bytes.Repeat([]byte("seven b"), 1<<20)
	out, allocated := s.evict(value)
	if allocated > len(value)/4 {
		t.Errorf("%d bytes were allocated for a value of %d", allocated, len(value))
	}
	var written bytes.Buffer
	if err := out.drain(&written, nil); err != nil || !bytes.Equal(written.Bytes(), value) {
		t.Errorf("%d other bytes were written: %v", written.Len(), err)
	}
}
