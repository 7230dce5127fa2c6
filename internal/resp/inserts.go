package resp

import "slices"

const (
	// leastInserted is the size from which a piece of its own in a write costs less than a copy.
	leastInserted = 16 << 10
	// mostBorrowed is about the most that a socket takes at once. The rest would be copied anyway.
	mostBorrowed = 4 << 20
	// replyHead is how much of a borrowed reply lies in Buf, for those who look at its type or error code.
	replyHead = 64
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

// An insert is output that lies elsewhere, and follows Buf[:at]. It is never the start of a reply.
type insert struct {
	at    int
	bytes []byte
	loan  Loan // nil for bytes that stay as they are
}

// Size is Len with the inserts.
func (w *Writer) Size() int { return len(w.Buf) + w.inserted }

// SizeOf is the size of what was written between two positions, with its inserts.
func (w *Writer) SizeOf(start, end int) int {
	size := end - start
	for _, in := range w.inserts {
		if start < in.at && in.at <= end {
			size += len(in.bytes)
		}
	}
	return size
}

// HasSegments reports whether Buf is not all of the output.
func (w *Writer) HasSegments() bool { return w.inserted > 0 }

// WouldBorrow reports whether so many bytes should be inserted, and not copied.
func (w *Writer) WouldBorrow(bytes int) bool {
	return bytes >= leastInserted && w.Borrows && w.Size()+bytes <= mostBorrowed
}

// BulkSegment is Bulk without the copy.
func (w *Writer) BulkSegment(value []byte, loan Loan) {
	w.header('$', int64(len(value)))
	w.insert(value, loan)
	w.Buf = append(w.Buf, '\r', '\n')
}

// ReplySegment is Raw without the copy, for a reply that the Writer WouldBorrow.
func (w *Writer) ReplySegment(encoded []byte, loan Loan) {
	w.Raw(encoded[:replyHead])
	w.insert(encoded[replyHead:], loan)
}

// Constant is Raw for a reply that will never change, so that a large one need not be copied.
func (w *Writer) Constant(encoded []byte) {
	if len(encoded) < leastInserted {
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

func (w *Writer) insert(bytes []byte, loan Loan) {
	w.inserts, w.inserted = append(w.inserts, insert{len(w.Buf), bytes, loan}), w.inserted+len(bytes)
}

// Hold appends all of the output to pieces, which are valid until Release. The last is the end of Buf, and stays valid.
func (w *Writer) Hold(pieces [][]byte) [][]byte {
	from := 0
	for _, in := range w.inserts {
		if in.loan != nil {
			in.bytes = in.loan.Hold(in.bytes)
		}
		pieces, from = append(pieces, w.Buf[from:in.at], in.bytes), in.at
	}
	return append(pieces, w.Buf[from:])
}

// Release follows Hold.
func (w *Writer) Release() {
	for _, in := range w.inserts {
		if in.loan != nil {
			in.loan.Release()
		}
	}
}

func (w *Writer) dropInserts(after int) {
	const mostKept = 32 // for an idle connection
	kept := len(w.inserts)
	for ; kept > 0 && w.inserts[kept-1].at > after; kept-- {
		in := w.inserts[kept-1]
		if w.inserted -= len(in.bytes); in.loan != nil {
			in.loan.End()
		}
	}
	if w.inserts = slices.Delete(w.inserts, kept, len(w.inserts)); kept == 0 && cap(w.inserts) > mostKept {
		w.inserts = nil
	}
}
