package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func forcedCollections() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// The clock of synctest moves only during a Sleep.
func TestRefusalsShareOneCollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const held = 32 << 20
		b, ballast := New(128<<20), make([]byte, held)
		b.collect()
		expect := func(bytes int64, fits, collects bool) {
			t.Helper()
			before := forcedCollections()
			if got, collected := b.Admit(bytes), forcedCollections() > before; got != fits || collected != collects {
				t.Fatalf("%d bytes with %d spare: admitted %t, collected %t", bytes, b.Spare(), got, collected)
			}
		}
		tooMuch := b.Spare() + held/2
		expect(tooMuch, false, true)
		for range 3 {
			expect(tooMuch, false, false)
			expect(tooMuch+1, false, false)
			expect(Unlimited, false, false)
			expect(1<<20, true, false)
		}
		time.Sleep(time.Second)
		expect(tooMuch, false, true)

		// A reply that was given up as it grew is garbage now, and a smaller one may need its room.
		runtime.KeepAlive(ballast)
		expect(tooMuch-held/4, true, true)
	})
}

func TestTheBufferCeilingRecoversFromGarbage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(128 << 20)
		b.change(func() { b.heap.steady = b.sampleLocked(0, 0) })
		tables := make([]byte, 32<<20) // as of a script
		b.collect()
		runtime.KeepAlive(tables)
		lowered, before := b.BufferCeiling(), forcedCollections()
		b.VerifyBufferCeiling(lowered)
		b.VerifyBufferCeiling(Unlimited)
		if forcedCollections() > before {
			t.Error("collected for buffers that fit, or never will")
		}
		wanted := lowered + 8<<20
		if b.VerifyBufferCeiling(wanted); b.BufferCeiling() < wanted {
			t.Errorf("the ceiling went from %d to %d, want at least %d", lowered, b.BufferCeiling(), wanted)
		}
	})
}

func TestABufferThatIsOnlyChargedDoesNotHideTheHeap(t *testing.T) {
	const limit, held = 256 << 20, 100 << 20
	b := New(limit)
	defer b.Enforce()()
	buffer, ballast := b.Spare()-held/2, make([]byte, held)
	b.Charge(buffer)
	if b.MeasureNow(); b.CanAllocate(buffer) {
		t.Errorf("%d bytes fit beside %d", buffer, held)
	}
	runtime.KeepAlive(ballast)
	if b.MeasureNow(); !b.CanAllocate(buffer) {
		t.Errorf("%d bytes do not fit alone", buffer)
	}
}
