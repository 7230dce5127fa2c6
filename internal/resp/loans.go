package resp

import "io"

// A LastingLoan may be kept for as long as the client takes to read, since its owner accounts for the memory.
// It is never copied, so it needs no Writer that Borrows.
type LastingLoan interface {
	Loan
	// Retain adds a reference, which End gives up. Any goroutine may call either.
	Retain()
}

// A Stream is output that is not in memory. Its piece in Hold is empty, and the sender reads it instead.
type Stream interface {
	LastingLoan
	io.Reader
	// Len is its whole size, however much has been read.
	Len() int
}

// StreamSegment appends the rest of a reply that has begun in Buf. It takes over a reference.
func (w *Writer) StreamSegment(rest Stream) {
	w.segments = append(w.segments, segment{at: len(w.Buf), size: rest.Len(), loan: rest})
	w.segmentBytes += rest.Len()
}

// LoanOf returns the loan of one of Hold's pieces, or nil if it has none.
func (w *Writer) LoanOf(piece int) Loan {
	if piece%2 == 0 {
		return nil
	}
	return w.segments[piece/2].loan
}
