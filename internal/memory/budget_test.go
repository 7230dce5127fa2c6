package memory

import "testing"

type fakeCache struct{ bytes, size int64 }

func (c *fakeCache) Bytes() int64       { return c.bytes }
func (c *fakeCache) Resize(bytes int64) { c.size = bytes }

func TestACacheOnDemandTakesOnlyWhatTheDataHasLeft(t *testing.T) {
	const full = 8 << 20
	b, c := New(128<<20), new(fakeCache)
	without := b.DataRoom()
	b.AddCache(c, func(int64) int64 { return full }, true)
	if c.size != full/leastCacheShare || b.DataRoom() != without-c.size {
		t.Fatalf("an empty cache has %d bytes and takes %d from the data", c.size, without-b.DataRoom())
	}
	b.Hold(b.DataRoom())
	c.bytes = c.size
	if b.TendCache(); c.size != full/leastCacheShare || b.Spare() < b.Reserve() {
		t.Fatalf("beside data that has not given way, it grew to %d and left %d spare", c.size, b.Spare())
	}
	for range 3 {
		b.Hold(b.DataRoom()) // as eviction would
		c.bytes = c.size
		b.TendCache()
	}
	if c.size != full || b.DataRoom() != without-full {
		t.Errorf("a cache in use has %d bytes and takes %d from the data", c.size, without-b.DataRoom())
	}
}

func TestACacheOfFixedSizeLeavesTheReserve(t *testing.T) {
	const full = 8 << 20
	b, c := New(64<<20), new(fakeCache)
	b.AddCache(c, func(int64) int64 { return full }, false)
	if b.Charge(b.BufferCeiling()); c.size != full {
		t.Errorf("clients' buffers left the cache %d bytes", c.size)
	}
	b.Charge(-b.BufferCeiling())
	b.change(func() { b.heap.code, b.heap.steady, b.heap.latest = 40<<20, 9<<20, 9<<20 })
	if c.size >= full || b.Spare() != b.Reserve() {
		t.Errorf("beside a large program the cache has %d bytes, and %d are spare", c.size, b.Spare())
	}
}

func TestTheReserveIsNotSpentTwice(t *testing.T) {
	b := New(128 << 20)
	b.Hold(b.DataRoom())
	if b.Charge(b.Reserve()); b.Excess() != 0 {
		t.Errorf("%d bytes of the reserve are too much", b.Excess())
	}
	b.Charge(-b.Reserve())
	b.Hold(b.DataCeiling())
	if b.Charge(b.Reserve()); b.Excess() != b.Reserve()/2 {
		t.Errorf("data has taken half of a reserve of %d, and %d bytes of buffers are too much", b.Reserve(), b.Excess())
	}
}

func TestCodeThatIsExpectedStaysSetAside(t *testing.T) {
	const expected = 8 << 20
	b, least := New(128<<20), New(Minimum)
	b.measure()
	code, room := b.heap.code, least.DataRoom()
	b.ExpectCode(expected)
	least.ExpectCode(expected)
	if b.measure(); b.heap.code < code+expected || least.DataRoom() != room {
		t.Errorf("%d more bytes are set aside, and %d under the least limit", b.heap.code-code, room-least.DataRoom())
	}
}
