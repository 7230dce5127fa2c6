package soak

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

// patience is how long a connection may be silent before it counts as stuck.
const patience = time.Minute

// A client reads while it writes, and keeps only the start of each reply.
type client struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

func dial(addr string) (*client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn}
	c.in, c.out = bufio.NewReaderSize(c, 64<<10), bufio.NewWriterSize(conn, 64<<10)
	return c, nil
}

func (c *client) Read(into []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return c.Conn.Read(into)
}

func (c *client) send(requests ...request) error {
	header := func(kind byte, n int) {
		_, _ = c.out.Write(append(strconv.AppendInt(append(c.out.AvailableBuffer(), kind), int64(n), 10), "\r\n"...))
	}
	for _, r := range requests {
		header('*', len(r))
		for _, arg := range r {
			header('$', len(arg))
			_, _ = c.out.WriteString(arg) // Flush has the first error
			_, _ = c.out.WriteString("\r\n")
		}
	}
	return c.out.Flush()
}

// A reply is what is kept of one.
type reply struct {
	kind byte
	last string // the start of its last string, number or error
	size int
}

func (r reply) isError() bool { return r.kind == '-' || r.kind == '!' }

func (r reply) isOOM() bool { return r.isError() && strings.Contains(r.last, "OOM") }

func (c *client) read() (r reply, err error) {
	const kept = 100
	var last []byte
	for left := 1; left > 0; left-- {
		line, err := c.in.ReadSlice('\n')
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // bufio returns it bare
			return r, err
		}
		kind, text := line[0], bytes.TrimSuffix(line[1:], []byte("\r\n"))
		if r.size += len(line); r.kind == 0 {
			r.kind = kind
		}
		last = append(last[:0], text[:min(len(text), kept)]...)
		for err == bufio.ErrBufferFull { //nolint:errorlint // as above
			_, err = c.in.ReadSlice('\n')
		}
		switch kind {
		case '+', '-', ':', ',', '#', '(', '_':
			continue
		}
		n, err := strconv.Atoi(string(last))
		switch {
		case err != nil:
			return r, fmt.Errorf("malformed reply %c%s", kind, last)
		case n < 0:
		case kind == '%':
			left += 2 * n
		case kind == '*' || kind == '~' || kind == '>':
			left += n
		default:
			start, _ := c.in.Peek(min(n, kept))
			last, r.size = append(last[:0], start...), r.size+n
			if _, err := c.in.Discard(n + 2); err != nil {
				return r, err
			}
		}
	}
	r.last = string(last)
	return r, nil
}

// exchange sends requests, and meanwhile reads replies until more returns false.
func (c *client) exchange(requests []request, more func(reply) bool) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { _ = c.send(requests...) }) // the reader learns of a failure too
	for {
		r, err := c.read()
		if err != nil {
			_ = c.Close()
			return err
		}
		if !more(r) {
			return nil
		}
	}
}
