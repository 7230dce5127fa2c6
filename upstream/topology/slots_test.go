package topology

import "testing"

func TestSlots(t *testing.T) {
	// As CLUSTER KEYSLOT gives them.
	for key, want := range map[string]int{"": 0, "123456789": 12739, "a": 15495, "x{a}y{b}": 15495, "b": 3300} {
		if got := Slot([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	for slot := range SlotCount {
		if key := append(AppendSlotTag(nil, slot), "{other}"...); Slot(key) != slot || len(key) != TagLength+len("{other}") {
			t.Fatalf("%q is not in slot %d", key, slot)
		}
	}
}
