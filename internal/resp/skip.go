package resp

// IsWithinRequest reports whether the last Parse ended among the arguments of an incomplete request.
func (p *Parser) IsWithinRequest() bool { return p.scanned > 0 && p.argsLeft > 0 }

// Abandon gives that request up, and returns how many of its bytes can go already. Skip takes the others.
func (p *Parser) Abandon() (size int) {
	size, p.scanned, p.Expected = p.scanned, 0, 0
	return size
}

// Skip passes over more of an abandoned request, and returns how many bytes of in belong to it.
// After ErrIncomplete, call it again with those that follow. Other errors end the stream.
func (p *Parser) Skip(in []byte) (size int, err error) {
	for {
		passed := min(p.bytesLeft, len(in)-size)
		size, p.bytesLeft = size+passed, p.bytesLeft-passed
		if p.bytesLeft > 0 {
			return size, ErrIncomplete
		}
		if p.argsLeft == 0 {
			return size, nil
		}
		length, start, err := p.bulkLength(in, size)
		if err != nil {
			return size, err
		}
		size, p.bytesLeft, p.argsLeft = start, length+2, p.argsLeft-1
	}
}
