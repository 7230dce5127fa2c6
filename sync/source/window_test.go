package source

import "testing"

func TestPositionsFollowTheOrder(t *testing.T) {
	for _, texts := range [][]string{
		{"-10", "-9.5", "0", "009", "10", "18446744073709551615"},
		{"0000-00-00", "1999-12-31", "2000-01-01"},
		{"2024-02-28 23:59:59.500", "2024-02-29 00:00:00.000", "2024-02-29 00:00:00.250"},
	} {
		for _, w := range []Window{{}, {Descending: true}} {
			last, _ := w.Position(Value{State: Null})
			for _, text := range texts {
				position, ok := w.Position(Value{[]byte(text), Known})
				if !ok || position == last || (position < last) != w.Descending {
					t.Errorf("%+v: %s is at %v (%t), after %v", w, text, position, ok, last)
				}
				last = position
			}
		}
	}
	if _, ok := new(Window).Position(Value{}); ok {
		t.Error("an unknown value has a position")
	}
}
