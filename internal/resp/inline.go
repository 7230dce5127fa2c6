package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const inlineSpace = " \t\r\n\v\f"

func (p *Parser) parseInline(args [][]byte, in []byte) (_ [][]byte, size int, err error) {
	end := bytes.IndexByte(in[p.scanned:], '\n')
	if end < 0 {
		p.scanned = len(in)
		if len(in) > maxLine {
			return args, 0, protocolError("too big inline request")
		}
		return args, 0, ErrIncomplete
	}
	end, p.scanned = end+p.scanned, 0
	words, ok := AppendWords(args, in[:end])
	if !ok {
		return args, 0, protocolError("unbalanced quotes in request")
	}
	return words, end + 1, nil
}

// AppendWords splits a line as redis-cli does, with its quotes and escapes. It fails on a quote
// that is left open or is closed in the middle of a word.
func AppendWords(words [][]byte, line []byte) (_ [][]byte, ok bool) {
	line, _, _ = bytes.Cut(line, []byte{0})
	for {
		line = bytes.TrimLeft(line, inlineSpace)
		if len(line) == 0 {
			return words, true
		}
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		word := line[:end:end]
		line = line[end:]
		if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			word, line, ok = appendQuoted(word, line)
			if !ok {
				return words, false
			}
		}
		words = append(words, word)
	}
}

func appendQuoted(word, line []byte) (_, rest []byte, ok bool) {
	quote := line[0]
	for i := 1; i < len(line); i++ {
		c := line[i]
		escapes := c == '\\' && i+1 < len(line)
		switch {
		case c == quote:
			rest = line[i+1:]
			return word, rest, len(rest) == 0 || strings.IndexByte(inlineSpace, rest[0]) >= 0
		case escapes && quote == '"':
			var size int
			c, size = unescape(line[i+1:])
			i += size
		case escapes && line[i+1] == '\'':
			c = '\''
			i++
		}
		word = append(word, c)
	}
	return nil, nil, false
}

func unescape(text []byte) (c byte, size int) {
	if len(text) >= 3 && text[0] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", text[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return text[0], 1
}
