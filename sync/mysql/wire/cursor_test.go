package wire

import "testing"

func TestPackedNumbers(t *testing.T) {
	for encoded, want := range map[string]uint64{
		"\xfa": 250, "\xfc\x01\x02": 0x0201, "\xfd\x01\x02\x03": 0x030201, "\xfe\x01\x00\x00\x00\x00\x00\x00\x80": 1<<63 + 1,
	} {
		c := Cursor{Rest: []byte(encoded + "z")}
		if got := c.Packed(); got != want || c.Short || string(c.Rest) != "z" {
			t.Errorf("%q: got %d and %+v, want %d", encoded, got, c, want)
		}
	}
}

func TestReadingPastTheEnd(t *testing.T) {
	c := Cursor{Rest: []byte{1, 2, 3}}
	if n := c.Uint(4); n != 0 || !c.Short {
		t.Errorf("got %d and %+v", n, c)
	}
	if field := c.Bytes(1); field != nil || !c.Short {
		t.Errorf("a later read got %v and %+v", field, c)
	}
}

func TestBitmap(t *testing.T) {
	c := Cursor{Rest: []byte{0b10, 0b1, 0xff}}
	if b := c.Bitmap(9); b.Has(0) || !b.Has(1) || !b.Has(8) || len(c.Rest) != 1 {
		t.Errorf("got %08b and %+v", b, c)
	}
}
