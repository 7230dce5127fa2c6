package resp

import (
	"cmp"
	"slices"
)

const (
	// minSegment is the size from which an iovec of its own costs less than a copy.
	minSegment = 16 << 10
	// maxBorrowed is about the most that a socket takes at once. The rest would be copied anyway.
	maxBorrowed = 4 << 20
	// ReplyHead is how much of a borrowed reply lies in Buf, for those who look at its type or error code.
	ReplyHead = 64
)

// A Loan keeps bytes for a Writer that are not its own.
type Loan interface {
	// Hold returns the bytes that were lent, or a copy of them. Their owner may wait until Release,
	// so the holder must not wait for anything.
	Hold(lent []byte) []byte
	Release()
	// End says that the Writer no longer needs them.
	End()
}

// A segment is output that is sent by reference (an iovec), and follows Buf[:at]. It is never the start of a reply.
type segment struct {
	at    int
	size  int
	bytes []byte // nil if the loan is a Stream
	loan  Loan   // nil for bytes that stay as they are
}

// Size is Len with the segments.
func (w *Writer) Size() int { return len(w.Buf) + w.segmentBytes }

// SizeOf is the size of what was written between two positions, with its segments.
func (w *Writer) SizeOf(start, end int) int {
	size := end - start
	for _, seg := range w.segments {
		if start < seg.at && seg.at <= end {
			size += seg.size
		}
	}
	return size
}

// HasSegments reports whether Buf is not all of the output.
func (w *Writer) HasSegments() bool { return w.segmentBytes > 0 }

// WouldBorrow reports whether so many bytes should become a segment, and not be copied.
func (w *Writer) WouldBorrow(bytes int) bool {
	return bytes >= minSegment && w.Borrows && !w.overflowed && w.Size()+bytes <= cmp.Or(w.MostBorrowed, maxBorrowed)
}

// BulkSegment is Bulk without the copy.
func (w *Writer) BulkSegment(value []byte, loan Loan) {
	w.header('$', int64(len(value)))
	w.addSegment(value, loan)
	w.put([]byte("\r\n"))
}

// ReplySegment is Raw without the copy, for a reply that the Writer WouldBorrow.
func (w *Writer) ReplySegment(encoded []byte, loan Loan) {
	w.Raw(encoded[:ReplyHead])
	w.addSegment(encoded[ReplyHead:], loan)
}

// Constant is Raw for a reply that will never change, so that a large one need not be copied.
func (w *Writer) Constant(encoded []byte) {
	if len(encoded) < minSegment {
		w.Buf = append(w.Buf, encoded...)
	} else {
		w.largeConstant(encoded)
	}
}

func (w *Writer) largeConstant(encoded []byte) {
	if w.WouldBorrow(len(encoded)) {
		w.ReplySegment(encoded, nil)
	} else {
		w.Raw(encoded)
	}
}

func (w *Writer) addSegment(bytes []byte, loan Loan) {
	w.segments, w.segmentBytes = append(w.segments, segment{len(w.Buf), len(bytes), bytes, loan}), w.segmentBytes+len(bytes)
}

// Hold appends all of the output to pieces, which are valid until Release. The last is the end of Buf, and stays valid.
func (w *Writer) Hold(pieces [][]byte) [][]byte {
	from := 0
	for _, seg := range w.segments {
		if seg.loan != nil {
			seg.bytes = seg.loan.Hold(seg.bytes)
		}
		pieces, from = append(pieces, w.Buf[from:seg.at], seg.bytes), seg.at
	}
	return append(pieces, w.Buf[from:])
}

// Release follows Hold.
func (w *Writer) Release() {
	for _, seg := range w.segments {
		if seg.loan != nil {
			seg.loan.Release()
		}
	}
}

func (w *Writer) dropSegments(after int) {
	const mostKept = 32 // for an idle connection
	kept := len(w.segments)
	for ; kept > 0 && w.segments[kept-1].at > after; kept-- {
		seg := w.segments[kept-1]
		w.segmentBytes -= seg.size
		if seg.loan != nil {
			seg.loan.End()
		}
	}
	w.segments = slices.Delete(w.segments, kept, len(w.segments))
	if kept == 0 && cap(w.segments) > mostKept {
		w.segments = nil
	}
}
