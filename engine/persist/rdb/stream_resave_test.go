package rdb

import (
	"bytes"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
)

// Padding gets a node past the bound on expansion, and is gone when the stream is next saved.
func TestAcceptedStreamCanBeSavedAndReadAgain(t *testing.T) {
	const entries = 4000
	mem := arena.New()
	defer mem.Close()
	l := beginListpack(nil, 0, 0, nil)
	for _, n := range []int64{entries, 0, 1} { // live and deleted entries, and names
		l.number(n)
	}
	l.text(bytes.Repeat([]byte("n"), 20_000))
	l.number(0)
	for i := range entries + 1 {
		flags, value := int64(entrySameNames), []byte("v")
		if i == entries {
			flags, value = flags|entryDeleted, make([]byte, 100_000)
		}
		l.number(flags)
		l.number(int64(i))
		l.number(0)
		l.text(value)
		l.number(4)
	}
	l.buf = append(l.buf, packEnd)
	l.putHeader(l.size(), l.count)
	node := AppendString(AppendString(nil, appendRawID(nil, stream.ID{Millis: 1})), l.buf)
	body := appendID(AppendCount(append([]byte{byte(typeStream1), 1}, node...), entries), stream.ID{Millis: entries + 1})
	body = AppendCount(body, 0) // groups

	for round := range 2 {
		d, err := OpenPayload(Seal(body, Common))
		if err != nil {
			t.Fatal(err)
		}
		s := stream.New(mem)
		d.Value()
		d.Stream(s)
		if d.Err() != nil || s.Len() != entries {
			t.Fatalf("round %d: %d entries, %v", round, s.Len(), d.Err())
		}
		body = AppendCount([]byte{byte(TypeStream)}, s.Blocks())
		for node := range s.Nodes {
			body = AppendStreamNode(body, node)
		}
		body = StreamWriter{}.AppendState(body, s)
	}
}
