package resp

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// Limits on a request, as in Redis.
const (
	MaxBulk = 512 << 20
	maxLine = 64 << 10

	maxUnauthenticatedArgs = 10
	maxUnauthenticatedBulk = 16 << 10
)

// shortHeader is the size of a count or length of one digit.
const shortHeader = 4

// ErrIncomplete means that the bytes so far are the start of a valid message.
const ErrIncomplete Error = "ERR incomplete message"

func protocolError(cause string) Error { return Error("ERR Protocol error: " + cause) }

// Parser splits a stream into requests. It remembers how far an incomplete request was valid,
// so a huge one that arrives in pieces is scanned twice at most. It never allocates on a claimed length.
type Parser struct {
	// Unauthenticated applies the small limits for a client that has yet to authenticate.
	Unauthenticated bool
	// MaxBulk and MaxArgs, unless 0, lower the limits on an argument's size and on their number, to no less than 1,000.
	MaxBulk, MaxArgs int64

	// Expected is where an incomplete request's unfinished argument claims to end, if that is most of the request, or else 0.
	Expected int

	scanned   int // bytes of the incomplete request known to be valid
	argsLeft  int
	bytesLeft int // of the argument that is being skipped
}

// Parse reads the request at the start of in and appends its arguments, which point into in, to args.
// It returns the request's size in bytes; an empty request has a size but no arguments.
// After ErrIncomplete, call it again with the same bytes and more. Other errors end the stream.
func (p *Parser) Parse(args [][]byte, in []byte) (_ [][]byte, size int, err error) {
	if len(in) < shortHeader || in[0] != '*' || in[1]-'0' > 9 || in[2] != '\r' || p.scanned > 0 {
		return p.parseAny(args, in)
	}
	count := int(in[1] - '0')
	taken, at := takeShortBulks(roomFor(args, count), in, shortHeader)
	if taken == count {
		return args[:len(args)+count], at, nil
	}
	return p.parseBulks(args, taken, in, at, count-taken)
}

func (p *Parser) parseAny(args [][]byte, in []byte) (_ [][]byte, size int, err error) {
	if len(in) == 0 {
		return args, 0, ErrIncomplete
	}
	if in[0] != '*' {
		return p.parseInline(args, in)
	}
	for ; p.scanned > 0 && p.argsLeft > 0; p.argsLeft-- {
		_, size, err = p.anyBulk(in, p.scanned)
		if err != nil {
			return args, 0, err
		}
		p.scanned = size
	}
	p.scanned = 0
	count, at, err := anyLength(in, 0, "mbulk", "multibulk")
	switch {
	case err != nil:
		return args, 0, err
	case int64(count) > min(cmp.Or(p.MaxArgs, math.MaxInt32), math.MaxInt32):
		return args, 0, protocolError("invalid multibulk length")
	case count > maxUnauthenticatedArgs && p.Unauthenticated:
		return args, 0, protocolError("unauthenticated multibulk length")
	}
	return p.parseBulks(args, 0, in, at, count)
}

// parseBulks reads the rest of a request, of which so many arguments already lie past the end of args.
func (p *Parser) parseBulks(args [][]byte, taken int, in []byte, at, left int) (_ [][]byte, size int, err error) {
	all := args[:len(args)+taken]
	if left > 1024 { // to grow by steps would leave four times as much garbage
		const emptyBulk = 6
		all = slices.Grow(all, min(left, (len(in)-at)/emptyBulk))
	}
	for left > 0 {
		arg, next, err := p.anyBulk(in, at)
		if err != nil {
			p.scanned, p.argsLeft = at, left
			return args, 0, err
		}
		all = append(all, arg)
		taken, at = takeShortBulks(roomFor(all, left-1), in, next)
		all, left = all[:len(all)+taken], left-1-taken
	}
	return all, at, nil
}

func roomFor(args [][]byte, count int) [][]byte {
	return args[len(args):min(len(args)+count, cap(args))]
}

// takeShortBulks fills args for as long as the bulks are whole and their lengths have three digits at most.
// It calls nothing, so that all stays in registers.
func takeShortBulks(args [][]byte, in []byte, at int) (taken, next int) {
	const emptyBulk = 6
	for ; taken < len(args) && len(in)-at >= emptyBulk; taken++ {
		header := (*[emptyBulk]byte)(in[at : at+emptyBulk])
		first, second, third := header[1]-'0', header[2]-'0', header[3]-'0'
		start, length := at+shortHeader, int(first)
		switch {
		case header[0] != '$' || first > 9:
			return taken, at
		case header[2] == '\r':
		case first == 0 || second > 9:
			return taken, at
		case header[3] == '\r':
			start, length = start+1, 10*length+int(second)
		case third > 9 || header[4] != '\r':
			return taken, at
		default:
			start, length = start+2, 100*length+10*int(second)+int(third)
		}
		stop := start + length
		if stop+2 > len(in) {
			break
		}
		args[taken], at = in[start:stop:stop], stop+2
	}
	return taken, at
}

func (p *Parser) anyBulk(in []byte, at int) (arg []byte, next int, err error) {
	length, start, err := p.bulkLength(in, at)
	p.Expected = 0
	if err != nil {
		return nil, 0, err
	}
	stop := start + length
	if stop+2 > len(in) {
		if length > start {
			p.Expected = stop + 2
		}
		return nil, 0, ErrIncomplete
	}
	return in[start:stop:stop], stop + 2, nil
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
	n, next, err = anyLength(in, at, "bulk", "bulk")
	switch {
	case err != nil:
	case n < 0 || n > MaxBulk || p.MaxBulk > 0 && int64(n) > p.MaxBulk:
		err = protocolError("invalid bulk length")
	case n > maxUnauthenticatedBulk && p.Unauthenticated:
		err = protocolError("unauthenticated bulk length")
	}
	return n, next, err
}

// Strings copies a request's arguments.
func Strings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}
