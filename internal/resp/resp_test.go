package resp

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

// parseAll feeds a stream to a parser step bytes at a time, and describes what came out.
func parseAll(stream []byte, step int) (requests []string, err error) {
	var p Parser
	for start, end := 0, 0; ; {
		args, size, err := p.Parse(nil, stream[start:end])
		switch {
		case err == nil:
			requests, start = append(requests, fmt.Sprintf("%q", args)), start+size
		case !errors.Is(err, ErrIncomplete) || end == len(stream):
			return requests, err
		default:
			end = min(len(stream), end+step)
		}
	}
}

var requestCases = []struct{ stream, want, failure string }{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\nPING\r\n", `["GET" ""] ["PING"]`, ""},
	{"*0\r\n*-1\r\n\r\n", `[] [] []`, ""},
	{"*1\r\n$100\r\n" + strings.Repeat("x", 100) + "\r\n", `["` + strings.Repeat("x", 100) + `"]`, ""},
	{`SET  a"b c" 'it\'s' "\x41\n\q"` + "\n", `["SET" "ab c" "it's" "A\nq"]`, ""},
	{"*2147483647\r\n$536870912\r\nx", ``, ""},
	{"*x\r\n", ``, "invalid multibulk length"},
	{"*01\r\n$1\r\na\r\n", ``, "invalid multibulk length"},
	{"*2147483648\r\n", ``, "invalid multibulk length"},
	{"*1\r\n:1\r\n", ``, "expected '$', got ':'"},
	{"*1\r\n\r\n", ``, "expected '$', got '\r'"},
	{"*\r\n", ``, "invalid multibulk length"},
	{"*1\r\n$-1\r\n", ``, "invalid bulk length"},
	{"*1\r\n$536870913\r\n", ``, "invalid bulk length"},
	{"PING\n\"open\n", `["PING"]`, "unbalanced quotes in request"},
	{"\"a\"b\n", ``, "unbalanced quotes in request"},
	{strings.Repeat("a", 70_000), ``, "too big inline request"},
	{"*" + strings.Repeat("1", 70_000), ``, "too big mbulk count string"},
	{"*1\r\n$" + strings.Repeat("1", 70_000), ``, "too big bulk count string"},
}

func TestRequestsParseAlikeInAnyPieces(t *testing.T) {
	for _, c := range requestCases {
		wantErr := ErrIncomplete
		if c.failure != "" {
			wantErr = protocolError(c.failure)
		}
		for _, step := range []int{1 + len(c.stream)/1000, 7, len(c.stream)} {
			requests, err := parseAll([]byte(c.stream), step)
			if got := strings.Join(requests, " "); got != c.want || !errors.Is(err, wantErr) {
				t.Errorf("%.40q in steps of %d: got %s, %v; want %s, %v", c.stream, step, got, err, c.want, wantErr)
			}
		}
	}
}

func TestAnAbandonedRequestIsSkippedToItsEnd(t *testing.T) {
	const request = "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$12\r\n*1\r\n$1\r\nx\r\nx\r\n"
	stream := []byte(request + "PING\r\n")
	for end := shortHeader; end < len(request); end++ {
		for _, step := range []int{1, len(stream)} {
			var p Parser
			if _, _, err := p.Parse(nil, stream[:end]); !errors.Is(err, ErrIncomplete) || !p.IsWithinRequest() {
				t.Fatalf("after %d bytes: %v", end, err)
			}
			at, err := p.Abandon(), error(ErrIncomplete)
			for read := end; errors.Is(err, ErrIncomplete); read += step {
				var size int
				size, err = p.Skip(stream[at:min(read, len(stream))])
				at += size
			}
			if args, _, _ := p.Parse(nil, stream[at:]); err != nil || at != len(request) || len(args) != 1 {
				t.Errorf("abandoned after %d bytes: stopped at %d with %v, before %q", end, at, err, args)
			}
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, c := range requestCases[:15] {
		f.Add([]byte(c.stream), uint8(3))
	}
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		stream = stream[:min(len(stream), maxLine)]
		whole, wholeErr := parseAll(stream, len(stream))
		pieces, piecesErr := parseAll(stream, 1+int(step))
		if fmt.Sprint(whole, wholeErr) != fmt.Sprint(pieces, piecesErr) {
			t.Fatalf("whole: %v, %v; in pieces: %v, %v", whole, wholeErr, pieces, piecesErr)
		}
		if size, err := ReplySize(stream); err == nil && size > len(stream) {
			t.Fatalf("a reply of %d bytes in %d", size, len(stream))
		}
	})
}

// FuzzSkip abandons a request at any point. Skipping the rest must end, or fail, just where parsing it would.
func FuzzSkip(f *testing.F) {
	for _, c := range requestCases[:15] {
		f.Add([]byte(c.stream), uint16(5), uint8(3))
	}
	f.Fuzz(func(t *testing.T, stream []byte, cut uint16, step uint8) {
		stream = stream[:min(len(stream), maxLine)]
		var p Parser
		read := int(cut) % (len(stream) + 1)
		if _, _, err := p.Parse(nil, stream[:read]); !errors.Is(err, ErrIncomplete) || !p.IsWithinRequest() {
			return
		}
		at := p.Abandon()
		size, err := p.Skip(stream[at:read])
		for at += size; errors.Is(err, ErrIncomplete) && read < len(stream); at += size {
			read = min(read+1+int(step), len(stream))
			size, err = p.Skip(stream[at:read])
		}
		_, want, wantErr := new(Parser).Parse(nil, stream)
		if !errors.Is(err, wantErr) || err == nil && at != want {
			t.Fatalf("skipped %d bytes with %v, but parsed %d with %v", at, err, want, wantErr)
		}
		if err != nil {
			return
		}
		if got, want := fmt.Sprint(p.Parse(nil, stream[at:])), fmt.Sprint(new(Parser).Parse(nil, stream[at:])); got != want {
			t.Fatalf("the next request is %s, not %s", got, want)
		}
	})
}

func TestNumbersAreSpelledAsInRedis(t *testing.T) {
	for text, valid := range map[string]bool{
		"0": true, "-1": true, "9223372036854775807": true, "-9223372036854775808": true,
		"": false, "-": false, "-0": false, "+1": false, "01": false, "1 0": false, "1.0": false, "9223372036854775808": false,
	} {
		if n, ok := ParseInt([]byte(text)); ok != valid || ok && fmt.Sprint(n) != text {
			t.Errorf("ParseInt(%q) = %d, %v", text, n, ok)
		}
	}
	for text, want := range map[string]string{
		"1.50": "1.5", "-0.0": "-0", "1e18": "1000000000000000000", "1e19": "1e+19", "0.000001": "0.000001", "1e-7": "1e-7",
		"0x10": "16", "+inf": "inf", ".5": "0.5", "nan": "", "1e400": "", "1e-400": "", "1_0": "", "1 0": "", "": "",
	} {
		got := ""
		if f, ok := ParseFloat([]byte(text)); ok {
			got = string(AppendFloat(nil, f))
		}
		if got != want {
			t.Errorf("%q prints as %q, want %q", text, got, want)
		}
	}
}

func TestWriterOutputReadsBack(t *testing.T) {
	for _, resp3 := range []bool{false, true} {
		w := Writer{RESP3: resp3}
		for size := range 120 {
			start, value := w.Len(), bytes.Repeat([]byte{'\n'}, size)
			w.Bulk(value)
			if token, n, err := NextToken(w.Buf[start:]); err != nil || start+n != w.Len() || !bytes.Equal(token.Text, value) {
				t.Fatalf("a bulk of %d bytes reads back as %q, %v", size, token.Text, err)
			}
		}
		w.Error(errors.New("line\r\nbreak"))
		w.Double(math.Inf(-1))
		w.NullArray()
		w.Verbatim("text")
		w.Wrap(0, Map, 62)
		if size, err := ReplySize(w.Buf); err != nil || size != w.Len() {
			t.Fatalf("%d of %d bytes are one reply: %v", size, w.Len(), err)
		}
	}
}
