package rdb

// A Sink appends a text to dst, for a value that is too large to be encoded in one buffer. It may keep dst or the
// text for later, and return a shorter buffer to go on with. The nil Sink only appends.
type Sink func(dst, text []byte) []byte

// Append calls the sink. With no text, it only gives it the chance to take dst.
func (s Sink) Append(dst, text []byte) []byte {
	if s == nil {
		return append(dst, text...)
	}
	return s(dst, text)
}

// AppendString appends a text's length, and then the text through the sink.
func (s Sink) AppendString(dst, text []byte) []byte {
	return s.Append(AppendCount(dst, len(text)), text)
}
