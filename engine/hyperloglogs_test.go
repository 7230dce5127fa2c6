package engine

import (
	"bytes"
	"strings"
	"testing"
)

// A keeper copies a lent value before its first change.
type keeper struct{ lent, kept []byte }

func (k *keeper) Inherit() {}

func (k *keeper) WillWrite([]byte) {
	if k.kept == nil {
		k.kept = bytes.Clone(k.lent)
	}
}

func TestCountingSparesALentHyperLogLog(t *testing.T) {
	// With a run for each register, a sparse one is long enough to be sent from where it lies.
	value := "HYLL\x01" + strings.Repeat("\x00", 10) + "\x80" + strings.Repeat("\x80\x84", 8192)
	c, borrower := newCrampedEngine(t, "noeviction"), new(keeper)
	c.do("SET k %s", value)
	c.locked(func() {
		e := c.dbs[0].keys.Find([]byte("k"))
		borrower.lent = e.Value()
		c.arena.Lend(e.Ref(), borrower)
	})
	if reply := c.do("PFCOUNT k"); reply[0] != ':' || string(borrower.kept) != value {
		t.Errorf("PFCOUNT answers %q, and the borrower has kept %d bytes", reply, len(borrower.kept))
	}
}
