package schema

import (
	"fmt"
	"testing"
)

func TestFromUUID(t *testing.T) {
	const uuid = "6ccd780c-baba-1026-9564-5b8c656024db"
	column := &Column{Kind: Binary, size: 16}
	for order, want := range map[UUIDOrder]string{AsWritten: "6ccd780cbaba102695645b8c656024db", Swapped: "1026baba6ccd780c95645b8c656024db"} {
		for _, text := range []string{uuid, "{" + uuid + "}", "6CCD780CBABA102695645B8C656024DB"} {
			if got, ok := column.FromUUID(order).Canonical(nil, []byte(text), UTC); !ok || fmt.Sprintf("%x", got) != want {
				t.Errorf("order %d, %s: got %x (%t), want %s", order, text, got, ok, want)
			}
		}
		if column.FromUUID(order).Spelling().Accepts([]byte("6ccd780c")) {
			t.Errorf("order %d takes a part of a UUID", order)
		}
	}
	if (&Column{Kind: Binary, size: 20}).FromUUID(Swapped) != nil {
		t.Error("a longer column takes a UUID")
	}
}
