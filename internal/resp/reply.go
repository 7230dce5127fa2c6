package resp

import "bytes"

// Token is one step through an encoded reply: a whole scalar, or the header of an aggregate.
type Token struct {
	Kind byte   // the first byte on the wire; '_' for every kind of null
	Text []byte // a scalar's content
	// Children is how many replies follow that belong to an aggregate, two for each pair of a map.
	Children int
}

// NextToken reads the token at the start of in.
func NextToken(in []byte) (token Token, size int, err error) {
	end := bytes.IndexByte(in, '\n')
	if end < 0 {
		return Token{}, 0, ErrIncomplete
	}
	if end < 2 || in[end-1] != '\r' {
		return Token{}, 0, protocolError("malformed reply")
	}
	token, size = Token{Kind: in[0], Text: in[1 : end-1]}, end+1
	switch token.Kind {
	case '+', '-', ':', ',', '#', '(', '_':
		return token, size, nil
	}
	n, ok := ParseInt(token.Text)
	switch {
	case !ok || n < -1 || n > 1<<40 || n == -1 && token.Kind != '$' && token.Kind != '*':
		return Token{}, 0, protocolError("invalid length in reply")
	case n == -1:
		return Token{Kind: '_'}, size, nil
	}
	switch token.Kind {
	case '$', '=', '!':
		if len(in)-size < int(n)+2 {
			return Token{}, 0, ErrIncomplete
		}
		return Token{Kind: token.Kind, Text: in[size : size+int(n)]}, size + int(n) + 2, nil
	case '*', '~', '>':
		return Token{Kind: token.Kind, Children: int(n)}, size, nil
	case '%':
		return Token{Kind: token.Kind, Children: 2 * int(n)}, size, nil
	case '|': // attributes come before the reply they describe
		return Token{Kind: token.Kind, Children: 2*int(n) + 1}, size, nil
	}
	return Token{}, 0, protocolError("unknown reply type")
}

// ReplySize returns the length of the whole reply at the start of in.
func ReplySize(in []byte) (size int, err error) {
	for left := 1; left > 0; left-- {
		token, n, err := NextToken(in[size:])
		if err != nil {
			return 0, err
		}
		size += n
		left += token.Children
	}
	return size, nil
}
