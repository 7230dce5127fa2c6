package resp

// LoanOf returns the loan of one of Hold's pieces, or nil if it has none.
func (w *Writer) LoanOf(piece int) Loan {
	if piece%2 == 0 {
		return nil
	}
	return w.segments[piece/2].loan
}
