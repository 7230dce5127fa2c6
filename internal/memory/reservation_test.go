package memory

import "testing"

func TestReservationsShareTheRoomAndNeverOverdrawIt(t *testing.T) {
	b := New(128 << 20)
	most := b.BufferCeiling() - b.Reserve()/2
	first, second := Reservation{Budget: b}, Reservation{Budget: b}
	if !first.Raise(most/2) || !first.Raise(most/4*3) || second.Raise(most/2) || b.Excess() > 0 {
		t.Fatalf("the reservations have %d and %d of %d bytes", first.bytes, second.bytes, most)
	}
	first.Release()
	if !second.Raise(most) {
		t.Error("memory that was released did not come back")
	}
	second.Release()
	if left := b.buffers.Load(); left != 0 {
		t.Errorf("%d bytes are still charged", left)
	}
}
