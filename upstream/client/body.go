package client

import (
	"bytes"
	"io"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Large is the size above which a reply is not copied on its way to the client.
const Large = smallBuffer

// A Body is a reply that goes to the client from where it lies, in its batch's memory or spill.
//
// Code that edits replies works on its outline, in which a short stub stands for each long part.
// Expand then puts the parts in the stubs' places. Only the sender calls its methods, except those of resp.LastingLoan.
type Body struct {
	batch *Batch
	size  int
	file  *io.SectionReader // nil if it is in memory
	// window is the bytes from windowAt on: all of them, or what was last read of the file.
	window   []byte
	windowAt int
}

// BodyOf takes a reply whose memory the batch has reserved.
func (batch *Batch) BodyOf(reply Reply) *Body {
	return &Body{batch: batch, size: len(reply), window: reply}
}

// Spilled returns the reply for which Reply gives NoRoom, or nil if that was thrown away.
func (batch *Batch) Spilled(reply int) *Body {
	if batch.spill == nil || batch.spill.replies[reply] == nil {
		return nil
	}
	file := batch.spill.replies[reply]
	return &Body{batch: batch, size: int(file.Size()), file: file}
}

// Hold implements resp.Loan.
func (*Body) Hold(lent []byte) []byte { return lent }

// Release implements resp.Loan.
func (*Body) Release() {}

// Retain implements resp.LastingLoan.
func (b *Body) Retain() { b.batch.holders.Add(1) }

// End implements resp.Loan.
func (b *Body) End() { b.batch.release() }

// from returns the bytes from a place on: at least so many, unless the reply ends first or the file cannot be read.
func (b *Body) from(at, least int) []byte {
	const smallestRead = 32 << 10
	if b.file != nil && (at < b.windowAt || min(at+least, b.size) > b.windowAt+len(b.window)) {
		if size := max(least, smallestRead); size > cap(b.window) {
			b.window = make([]byte, size)
		}
		n, _ := b.file.ReadAt(b.window[:cap(b.window)], int64(at))
		b.window, b.windowAt = b.window[:n], at
	}
	return b.window[min(at-b.windowAt, len(b.window)):]
}

// endOf returns the end of the element that starts at a place, or 0 if the file cannot be read.
func (b *Body) endOf(at int) int {
	for s := (scanner{}); ; {
		n, ended, _ := s.scan(b.from(at, 2*longestHeader))
		if ended {
			return at + n
		} else if n == 0 {
			return 0
		}
		skipped := max(s.body-1, 0) // the last byte of a string ends it
		at, s.body = at+n+skipped, s.body-skipped
	}
}

// A stub is a status with the start and the end of its part. No status that begins so is ever left in an outline.
const stubPrefix = "+\x00"

func appendStub(outline []byte, start, end int) []byte {
	outline = strconv.AppendInt(append(outline, stubPrefix...), int64(start), 10)
	return append(strconv.AppendInt(append(outline, ' '), int64(end), 10), "\r\n"...)
}

func parseStub(r Reply) (start, end int, isStub bool) {
	if !r.HasPrefix(stubPrefix) {
		return 0, 0, false
	}
	first, second, _ := bytes.Cut(r[len(stubPrefix):len(r)-len("\r\n")], []byte(" "))
	from, _ := resp.ParseInt(first)
	to, _ := resp.ParseInt(second)
	return int(from), int(to), true
}

// Stub is the outline of a reply that nobody looks into.
func (b *Body) Stub() Reply { return appendStub(nil, 0, b.size) }

var errUnreadable = Reply("-ERR the command ran, but its reply cannot be read back from the sidecar's temporary file\r\n")

// Outline returns an array with stubs for its elements, but for short scalars and errors and those that are wanted whole.
func (b *Body) Outline(wanted func(element int) bool) Reply {
	head := b.from(0, longestHeader)
	at, elements := header(head)
	if at == 0 || head[0] != '*' {
		return b.Stub()
	}
	outline := bytes.Clone(head[:at])
	for i := range elements {
		end := b.endOf(at)
		switch size := end - at; {
		case end == 0:
			return errUnreadable
		case !wanted(i) && !isWorthInlining(b.from(at, len(stubPrefix)), size):
			outline = appendStub(outline, at, end)
		case size > shortReply && !b.batch.Reserve(3*size): // as it is read, in the outline, and edited
			outline = append(outline, NoRoom...)
		case len(b.from(at, size)) < size:
			return errUnreadable
		default:
			outline = append(outline, b.from(at, size)[:size]...)
		}
		at = end
	}
	return outline
}

func isWorthInlining(start Reply, size int) bool {
	if start.IsError() {
		return size <= shortReply
	}
	return size <= resp.ReplyHead && len(start) > 0 && bytes.IndexByte([]byte("*~%|>"), start[0]) < 0 && !start.HasPrefix(stubPrefix)
}

// Expand appends an outline, which may have been edited, with its parts. Neighbours go as one.
func (b *Body) Expand(outline Reply, out *resp.Writer) {
	if token, size, _ := resp.NextToken(outline); token.Kind == '*' {
		out.Raw(outline[:size])
		outline = outline[size:]
	}
	runStart, runEnd := 0, 0
	for len(outline) > 0 {
		size, _ := resp.ReplySize(outline)
		element := outline[:size]
		outline = outline[size:]
		switch start, end, isStub := parseStub(element); {
		case isStub && start == runEnd:
			runEnd = end
		case isStub:
			b.appendPart(runStart, runEnd, out)
			runStart, runEnd = start, end
		case runStart < runEnd && size <= shortReply && bytes.HasPrefix(b.from(runEnd, size), element):
			runEnd += size
		default:
			b.appendPart(runStart, runEnd, out)
			runStart = runEnd
			out.Raw(element)
		}
	}
	b.appendPart(runStart, runEnd, out)
}

// AppendTo appends all of it.
func (b *Body) AppendTo(out *resp.Writer) { b.appendPart(0, b.size, out) }

func (b *Body) appendPart(start, end int, out *resp.Writer) {
	if start == end {
		return
	}
	head := b.from(start, 2*resp.ReplyHead)
	switch {
	case end-start <= min(len(head), 2*resp.ReplyHead):
		out.Raw(head[:end-start])
	case b.file == nil:
		b.Retain()
		out.ReplySegment(head[:end-start], b)
	default:
		head = head[:min(len(head), resp.ReplyHead)]
		out.Raw(head)
		b.Retain()
		out.StreamSegment(&filePart{b, io.NewSectionReader(b.file, int64(start+len(head)), int64(end-start-len(head)))})
	}
}

// A filePart is a resp.Stream.
type filePart struct {
	resp.LastingLoan
	*io.SectionReader
}

func (p *filePart) Len() int { return int(p.Size()) }
