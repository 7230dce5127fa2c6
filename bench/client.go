package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"
)

const (
	seed      = 1
	valueSize = 64 // bytes, on average
)

// A batch is a pipeline encoded beforehand, so that the client costs less than
// the server it measures.
type batch struct {
	wire    []byte
	replies int
}

func (b *batch) add(r request) {
	for _, args := range r {
		b.wire = fmt.Appendf(b.wire, "*%d\r\n", len(args))
		for _, a := range args {
			b.wire = appendBulk(b.wire, a)
		}
		b.replies++
	}
}

func appendBulk(wire []byte, text string) []byte {
	return fmt.Appendf(wire, "$%d\r\n%s\r\n", len(text), text)
}

// letters is the random text that values are cut from.
var letters = func() string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, 4096+2*valueSize)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}()

// value is always the same for an id, and within a quarter of the mean size.
func value(id int) string {
	return letters[id%4093:][:valueSize-valueSize/4+id%(valueSize/2+1)]
}

type client struct {
	net.Conn
	in    *bufio.Reader
	nulls int
}

func dial(addr string, lifetime time.Duration) (*client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &client{Conn: conn, in: bufio.NewReaderSize(conn, 256<<10)}, conn.SetDeadline(time.Now().Add(lifetime))
}

// exchange sends a batch and skips its replies. An error reply fails it.
func (c *client) exchange(b batch) error {
	if _, err := c.Write(b.wire); err != nil {
		return err
	}
	for left := b.replies; left > 0; left-- {
		line, err := c.in.ReadSlice('\n')
		switch {
		case err != nil:
			return err
		case line[0] == '-':
			return fmt.Errorf("the server said %.80s", bytes.TrimSpace(line[1:]))
		case line[0] != '$' && line[0] != '*':
		case line[1] == '-':
			c.nulls++
		case line[0] == '*':
			left += length(line)
		default:
			if _, err := c.in.Discard(length(line) + 2); err != nil {
				return err
			}
		}
	}
	return nil
}

func length(line []byte) (n int) {
	for _, digit := range line[1 : len(line)-2] {
		n = n*10 + int(digit-'0')
	}
	return n
}

// fill writes a workload's key space.
func (c *client) fill(w workload) error {
	var b batch
	for id := 0; w.fill != nil && id < w.keys; id++ {
		b.add(w.fill(id, value(id)))
		if len(b.wire) > 32<<10 || id == w.keys-1 {
			if err := c.exchange(b); err != nil {
				return err
			}
			b = batch{wire: b.wire[:0]}
		}
	}
	return nil
}

// verifyStrings reads back a sample of what a string workload stored.
func (c *client) verifyStrings(keys int) error {
	for id := 0; id < keys; id += 1 + keys/500 {
		var b batch
		b.add(get(id, 0, ""))
		if _, err := c.Write(b.wire); err != nil {
			return err
		}
		got, err := c.in.ReadBytes('\n')
		want := appendBulk(nil, value(id))
		if err == nil && bytes.HasPrefix(want, got) {
			body := make([]byte, len(want)-len(got))
			_, err = io.ReadFull(c.in, body)
			got = append(got, body...)
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("key %d read back as %q, want %q", id, got, want)
		}
	}
	return nil
}
