package stream

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func xrange(tx *keyspace.Tx, args [][]byte, start, end []byte, backward bool) error {
	from, to, err := parseRange(start, end)
	count := int64(math.MaxInt64)
	for words := args[4:]; len(words) > 0 && err == nil; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "count") {
			return resp.ErrSyntax
		}
		count, err = cmd.ParseInt(words[1])
	}
	if err != nil {
		return err
	}
	switch s, err := readStream(tx, args[1]); {
	case s == nil:
		tx.Out.Array(0)
		return err
	case count <= 0:
		tx.Out.NullArray()
	case backward:
		page := beginRange(tx, s, from, count)
		s.Backward(from, to)(page.add)
		page.end()
	default:
		writeRange(tx, s, from, to, count)
	}
	return nil
}

// A streamPage writes an array of at most limit entries.
type streamPage struct {
	tx           *keyspace.Tx
	start, count int
	limit        int64 // 0 is none
}

func beginPage(tx *keyspace.Tx, limit int64) streamPage {
	return streamPage{tx: tx, start: tx.Out.Len(), limit: limit}
}

// counted notes that an element has been written, and reports whether there is room for more.
func (p *streamPage) counted() bool {
	p.count++
	return int64(p.count) != p.limit
}

func (p *streamPage) add(e stream.Entry) (more bool) {
	writeEntry(p.tx, e)
	return p.counted()
}

func (p *streamPage) end() {
	p.tx.Out.EndExpected()
	p.tx.Out.Wrap(p.start, resp.Array, p.count)
}

// A rangePage is a streamPage of a stream's entries, up to an ID.
type rangePage struct {
	streamPage
	stream *stream.Stream
	last   stream.ID
}

func beginRange(tx *keyspace.Tx, s *stream.Stream, last stream.ID, limit int64) rangePage {
	return rangePage{beginPage(tx, limit), s, last}
}

func (p *rangePage) add(e stream.Entry) (more bool) {
	const long = 512 // a shorter range is not worth weighing
	if p.count == long {
		p.expectRest(e)
	}
	return p.streamPage.add(e)
}

func (p *rangePage) expectRest(e stream.Entry) {
	const entryFrame, textFrame = 32, 6 // an ID with two arrays' headers; what a length adds
	left := int64(math.MaxInt64)
	if p.limit > 0 {
		left = p.limit - int64(p.count)
	}
	entries, bytes := p.stream.Weigh(e.ID, p.last, left)
	p.tx.Out.Expect(bytes + entries*(entryFrame+e.Len()*textFrame))
}

func writeRange(tx *keyspace.Tx, s *stream.Stream, from, to stream.ID, limit int64) {
	page := beginRange(tx, s, to, limit)
	s.Range(from, to)(page.add)
	page.end()
}

func writeEntry(tx *keyspace.Tx, e stream.Entry) {
	tx.Out.Array(2)
	writeID(tx, e.ID)
	tx.Out.Array(e.Len())
	for name, value := range e.All() {
		tx.Out.Bulk(name)
		tx.Out.Bulk(value)
	}
}

// A little more than what an ID takes in a reply, and a pending entry on the heap.
const bytesPerID, bytesPerPending = 64, 96

func replyBytesOf(e stream.Entry) int { return e.Bytes() + bytesPerID + e.Len()*cmd.BytesPerText }
