package resp

import (
	"bytes"
	"cmp"
	"math"
)

// Limits on a request, as in Redis.
const (
	MaxBulk = 512 << 20
	maxLine = 64 << 10

	maxStrangerArgs = 10
	maxStrangerBulk = 16 << 10
)

// ErrIncomplete means that the bytes so far are the start of a valid message.
const ErrIncomplete Error = "ERR incomplete message"

func protocolError(cause string) Error { return Error("ERR Protocol error: " + cause) }

// Parser splits a stream into requests. It remembers how far an incomplete request was valid,
// so a huge one that arrives in pieces is scanned twice at most. It never allocates on a claimed length.
type Parser struct {
	// Stranger applies the small limits for a client that has yet to authenticate.
	Stranger bool
	// MaxBulk and MaxArgs, unless 0, lower the limits on an argument's size and on their number, to no less than 100.
	MaxBulk, MaxArgs int64

	// Expected is where the latest argument that was most of an incomplete request claimed to end.
	// It may keep a buffer from growing further than it has to, and is no reason to grow one.
	Expected int

	scanned  int // bytes of the incomplete request known to be valid
	argsLeft int
}

// Parse reads the request at the start of in and appends its arguments, which point into in, to args.
// It returns the request's size in bytes; an empty request has a size but no arguments.
// After ErrIncomplete, call it again with the same bytes and more. Other errors end the stream.
func (p *Parser) Parse(args [][]byte, in []byte) (_ [][]byte, size int, err error) {
	if len(in) == 0 {
		return args, 0, ErrIncomplete
	}
	if in[0] != '*' {
		return p.parseInline(args, in)
	}
	if p.scanned > 0 {
		if _, _, err = p.parseBulks(nil, in, p.scanned, p.argsLeft, false); err != nil {
			return args, 0, err
		}
		p.scanned = 0
	}
	count, at := shortLength(in, 0)
	if at == 0 {
		if count, at, err = anyLength(in, 0, "mbulk", "multibulk"); err != nil {
			return args, 0, err
		}
	}
	switch {
	case count >= 100 && int64(count) > min(cmp.Or(p.MaxArgs, math.MaxInt32), math.MaxInt32):
		return args, 0, protocolError("invalid multibulk length")
	case count > maxStrangerArgs && p.Stranger:
		return args, 0, protocolError("unauthenticated multibulk length")
	}
	parsed, size, err := p.parseBulks(args, in, at, count, true)
	if err != nil {
		return args, 0, err
	}
	return parsed, size, nil
}

func (p *Parser) parseBulks(args [][]byte, in []byte, at, count int, collect bool) (_ [][]byte, end int, err error) {
	for ; count > 0; count-- {
		length, start := shortLength(in, at)
		if start == 0 || in[at] != '$' {
			if length, start, err = p.bulkLength(in, at); err != nil {
				break
			}
		}
		stop := start + length
		if stop+2 > len(in) {
			if err = ErrIncomplete; length > start {
				p.Expected = stop + 2
			}
			break
		}
		if collect {
			args = append(args, in[start:stop:stop])
		}
		at = stop + 2
	}
	if err != nil {
		p.scanned, p.argsLeft = at, count
	}
	return args, at, err
}

// shortLength reads the usual header, of one or two digits; next is 0 for any other.
func shortLength(in []byte, at int) (n, next int) {
	if len(in)-at < 5 {
		return 0, 0
	}
	header := in[at : at+5]
	first, second := header[1]-'0', header[2]-'0'
	if first <= 9 && header[2] == '\r' {
		return int(first), at + 4
	}
	if first-1 <= 8 && second <= 9 && header[3] == '\r' {
		return int(first*10 + second), at + 5
	}
	return 0, 0
}

func anyLength(in []byte, at int, shortName, name string) (n, next int, err error) {
	line := in[at:]
	end := bytes.IndexByte(line, '\r')
	switch {
	case end < 0 && len(line) > maxLine:
		return 0, 0, protocolError("too big " + shortName + " count string")
	case end < 0 || end+2 > len(line):
		return 0, 0, ErrIncomplete
	case name == "bulk" && line[0] != '$':
		return 0, 0, protocolError("expected '$', got '" + string(line[:1]) + "'")
	}
	length, ok := ParseInt(line[1:end])
	if !ok {
		return 0, 0, protocolError("invalid " + name + " length")
	}
	return int(length), at + end + 2, nil
}

func (p *Parser) bulkLength(in []byte, at int) (n, next int, err error) {
	switch n, next, err = anyLength(in, at, "bulk", "bulk"); {
	case err != nil:
	case n < 0 || n > MaxBulk || p.MaxBulk > 0 && int64(n) > p.MaxBulk:
		err = protocolError("invalid bulk length")
	case n > maxStrangerBulk && p.Stranger:
		err = protocolError("unauthenticated bulk length")
	}
	return n, next, err
}
