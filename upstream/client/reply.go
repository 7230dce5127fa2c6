package client

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A Reply is one whole encoded reply, in either protocol.
type Reply []byte

func (r Reply) Token() resp.Token {
	token, _, _ := resp.NextToken(r)
	return token
}

// Bytes is a scalar's content, and nil for a null.
func (r Reply) Bytes() []byte {
	switch token := r.Token(); token.Kind {
	case '_':
		return nil
	case '=':
		return token.Text[min(len("txt:"), len(token.Text)):]
	default:
		return token.Text
	}
}

// Text is Bytes as a string.
func (r Reply) Text() string { return string(r.Bytes()) }

// Int is 0 for what is not a number.
func (r Reply) Int() int64 {
	n, _ := resp.ParseInt(r.Bytes())
	return n
}

// IsNull reports whether the reply is any kind of null.
func (r Reply) IsNull() bool { return r.Token().Kind == '_' }

func (r Reply) IsError() bool { return len(r) > 0 && (r[0] == '-' || r[0] == '!') }

func (r Reply) HasPrefix(text string) bool {
	return len(r) >= len(text) && string(r[:len(text)]) == text
}

// Err is nil unless the reply is an error.
func (r Reply) Err() error {
	if r.IsError() {
		return resp.Error(r.Bytes())
	}
	return nil
}

// Items returns an aggregate's elements; a map gives its keys and values in turn.
func (r Reply) Items() []Reply {
	token, size, _ := resp.NextToken(r)
	items := make([]Reply, token.Children)
	for i := range items {
		r = r[size:]
		size, _ = resp.ReplySize(r)
		items[i] = r[:size:size]
	}
	return items
}

// Field returns the value under a name in a map, or nil.
func (r Reply) Field(name string) Reply {
	for items := r.Items(); len(items) > 1; items = items[2:] {
		if string(items[0].Bytes()) == name {
			return items[1]
		}
	}
	return nil
}

// Info returns a field of an INFO reply, or "".
func (r Reply) Info(name string) string {
	_, rest, _ := bytes.Cut(r, []byte("\n"+name+":"))
	value, _, _ := bytes.Cut(rest, []byte("\r"))
	return string(value)
}

// InfoInt is Info for a number, and 0 for anything else.
func (r Reply) InfoInt(name string) int64 { return Integer(r.Info(name)) }

// InfoFields is Info for a list such as a=1,b=2.
func (r Reply) InfoFields(name string) map[string]string {
	fields := map[string]string{}
	for pair := range strings.SplitSeq(r.Info(name), ",") {
		field, value, _ := strings.Cut(pair, "=")
		fields[field] = value
	}
	return fields
}

// Integer is 0 for what is not a number.
func Integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Invalidated returns the keys that an invalidation names, which are a null for all. It returns nil for any other push.
func (r Reply) Invalidated() Reply { return r.Field("invalidate") }

// Unreachable is what a client is told when its command could not be sent.
func Unreachable(cause error) error {
	if errors.Is(cause, ErrNoRoomForConn) {
		return ErrNoRoomForConn
	}
	return resp.Errorf("TRYAGAIN the upstream cannot be reached: %v", cause)
}

func FirstError(replies []Reply) Reply {
	for _, r := range replies {
		if r.IsError() {
			return r
		}
	}
	return nil
}

// Words is a request of the sidecar's own.
type Words []string

// Millis is a lifetime as an argument, which must be above 0.
func Millis(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

// Append encodes requests, and returns their number.
func Append(w *resp.Writer, requests ...Words) int {
	for _, request := range requests {
		w.TextArray(request)
	}
	return len(requests)
}

var ErrMalformed = errors.New("the reply is not in the Redis protocol")

// A scanner finds where each reply ends in a stream, and looks at no byte twice however it is cut up.
type scanner struct {
	left int // elements of the current reply that have not begun
	body int // bytes of the current bulk string that are still to come
	// inLine is set within a long status or error, which counts in left until it ends.
	inLine bool
}

// longestHeader is the most that a scanner leaves untaken.
const longestHeader = 256

func (s *scanner) between() bool { return s.left == 0 && s.body == 0 }

// scan takes bytes up to the end of the current reply, or of the next if it is between two.
// It takes a header only when that is whole.
func (s *scanner) scan(in []byte) (taken int, ended bool, err error) {
	if s.between() {
		s.left = 1
	} else if s.inLine {
		taken = bytes.IndexByte(in, '\n') + 1
		if taken == 0 {
			return len(in), false, nil
		}
		s.left, s.inLine = s.left-1, false
	}
	for {
		skipped := min(s.body, len(in)-taken)
		taken, s.body = taken+skipped, s.body-skipped
		if s.body > 0 || s.left == 0 {
			return taken, s.body == 0, nil
		}
		size, n := header(in[taken:])
		if size == 0 && len(in)-taken <= longestHeader {
			return taken, false, nil
		} else if size == 0 {
			s.inLine = true
			return len(in), false, checkLine(in[taken])
		}
		kind := in[taken]
		taken, s.left = taken+size, s.left-1
		switch kind {
		case '+', '-', ':', ',', '#', '(', '_':
			continue
		case '$', '=', '!':
			if n >= 0 {
				s.body = n + len("\r\n")
			}
		case '*', '~', '>':
			s.left += max(n, 0)
		case '%':
			s.left += 2 * max(n, 0)
		case '|': // attributes come before the reply that they describe
			s.left += 2*max(n, 0) + 1
		default:
			return taken, false, ErrMalformed
		}
		if n < -1 {
			return taken, false, ErrMalformed
		}
	}
}

// checkLine takes the first byte of a line that is too long to state a length.
func checkLine(kind byte) error {
	if strings.IndexByte("+-,(", kind) < 0 {
		return ErrMalformed
	}
	return nil
}

// header returns the size of the first line, or 0 if it is not whole, and the length that it states:
// -1 for a null, and less for what is no length.
func header(in []byte) (size, length int) {
	const mostDigits, noLength = 12, -2
	at := 1
	for ; at < len(in) && at <= mostDigits && in[at]-'0' <= 9; at++ {
		length = 10*length + int(in[at]-'0')
	}
	if at > 1 && at+1 < len(in) && in[at] == '\r' && in[at+1] == '\n' {
		return at + 2, length
	}
	size = bytes.IndexByte(in, '\n') + 1
	if size > 0 && string(in[1:size]) == "-1\r\n" {
		return size, -1
	}
	return size, noLength
}
