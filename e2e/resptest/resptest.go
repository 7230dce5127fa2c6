// Package resptest is a small RESP client for tests, which shows replies as short text.
package resptest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// patience is how long a test waits before it calls something stuck.
const patience = 30 * time.Second

// Client is one connection. Any failure ends its test, so only the test's own goroutine may use it.
type Client struct {
	net.Conn
	t  testing.TB
	in []byte
}

// Dial connects to a TCP address, or to a Unix socket if addr is a path.
func Dial(t testing.TB, addr string) *Client {
	t.Helper()
	network := "tcp"
	if strings.HasPrefix(addr, "/") {
		network = "unix"
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{Conn: conn, t: t}
}

// SendRaw writes bytes as they are.
func (c *Client) SendRaw(bytes string) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(c, bytes); err != nil {
		c.t.Fatal(err)
	}
}

// Send writes commands, quoted as for redis-cli, as one pipeline.
func (c *Client) Send(commands ...string) {
	c.t.Helper()
	var w resp.Writer
	for _, line := range commands {
		args, ok := resp.AppendWords(nil, []byte(line))
		if !ok {
			c.t.Fatalf("unbalanced quotes in %s", line)
		}
		w.Command(args...)
	}
	c.SendRaw(string(w.Buf))
}

// ReadRaw returns the next reply as it was sent.
func (c *Client) ReadRaw() string {
	c.t.Helper()
	for {
		size, err := resp.ReplySize(c.in)
		if err == nil {
			reply := string(c.in[:size])
			c.in = c.in[size:]
			return reply
		}
		if errors.Is(err, resp.ErrIncomplete) {
			err = c.fill()
		}
		if err != nil {
			c.t.Fatalf("reading a reply after %.200q: %v", c.in, err)
		}
	}
}

// Consume reads exactly these bytes and keeps none. It does not end the test, so any one goroutine may call it.
func (c *Client) Consume(parts ...string) error {
	for _, want := range parts {
		for want != "" {
			if len(c.in) == 0 {
				if err := c.fill(); err != nil {
					return fmt.Errorf("waiting for %.80q: %w", want, err)
				}
			}
			n := min(len(want), len(c.in))
			if string(c.in[:n]) != want[:n] {
				return fmt.Errorf("got %.80q, want %.80q", c.in, want)
			}
			c.in, want = c.in[n:], want[n:]
		}
	}
	return nil
}

func (c *Client) fill() error {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	if len(c.in) == cap(c.in) {
		c.in = slices.Grow(c.in, 4<<10+len(c.in))
	}
	n, err := c.Read(c.in[len(c.in):cap(c.in)])
	c.in = c.in[:len(c.in)+n]
	return err
}

// Next returns the next reply as text: OK, 7, "bulk", nil, -ERR message, [array], {map}, >[push].
func (c *Client) Next() string {
	c.t.Helper()
	text, _ := show([]byte(c.ReadRaw()))
	return text
}

// Do sends one command and returns its reply as Next does.
func (c *Client) Do(command string) string {
	c.t.Helper()
	c.Send(command)
	return c.Next()
}

// Expect reads a reply for each text. One that ends in "..." need only match up to there.
func (c *Client) Expect(replies ...string) {
	c.t.Helper()
	for _, want := range replies {
		got := c.Next()
		if start, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, start)) {
			c.t.Fatalf("got %.500s, want %.500s", got, want)
		}
	}
}

// Play runs a transcript, whose lines are "COMMAND => reply", or "=> reply" to read one more.
func (c *Client) Play(transcript string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		command, want, _ := strings.Cut(line, "=>")
		if command = strings.TrimSpace(command); command != "" {
			c.Send(command)
		}
		c.Expect(strings.TrimSpace(want))
	}
}

// ExpectClosed checks that the server closes the connection without sending anything more.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	if err := c.fill(); len(c.in) > 0 || !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("got %.200q and %v, want the connection closed", c.in, err)
	}
}

// Await repeats a command until its reply, as Next shows it, contains want.
func (c *Client) Await(command, want string) {
	c.t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if got := c.Do(command); strings.Contains(got, want) {
			return
		} else if time.Now().After(end) {
			c.t.Fatalf("%s still gives %.500s, want %s in it", command, got, want)
		}
	}
}

func show(reply []byte) (text string, rest []byte) {
	token, size, _ := resp.NextToken(reply)
	children := make([]string, token.Children)
	rest = reply[size:]
	for i := range children {
		children[i], rest = show(rest)
	}
	switch inner := strings.Join(children, " "); token.Kind {
	case '_':
		return "nil", rest
	case '$', '=':
		return strconv.Quote(string(token.Text)), rest
	case '-':
		return "-" + string(token.Text), rest
	case '*', '~':
		return "[" + inner + "]", rest
	case '%':
		return "{" + inner + "}", rest
	case '>':
		return ">[" + inner + "]", rest
	}
	return string(token.Text), rest
}
