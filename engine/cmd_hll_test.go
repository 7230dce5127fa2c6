package engine

import (
	"bytes"
	"strings"
	"testing"
)

// A copyingHolder copies a pinned value before its first change.
type copyingHolder struct{ pinned, kept []byte }

func (k *copyingHolder) OnFree() {}

func (k *copyingHolder) WillWrite([]byte) {
	if k.kept == nil {
		k.kept = bytes.Clone(k.pinned)
	}
}

func TestCountingSparesAPinnedHyperLogLog(t *testing.T) {
	// With a run for each register, a sparse one is long enough to be sent from where it lies.
	value := "HYLL\x01" + strings.Repeat("\x00", 10) + "\x80" + strings.Repeat("\x80\x84", 8192)
	c, holder := newCrampedEngine(t, "noeviction"), new(copyingHolder)
	c.do("SET k %s", value)
	c.locked(func() {
		e := c.ks.DBs[0].Keys.Find([]byte("k"))
		holder.pinned = e.Value()
		c.ks.Arena.Pin(e.Ref(), holder)
	})
	if reply := c.do("PFCOUNT k"); reply[0] != ':' || string(holder.kept) != value {
		t.Errorf("PFCOUNT answers %q, and the borrower has kept %d bytes", reply, len(holder.kept))
	}
}
