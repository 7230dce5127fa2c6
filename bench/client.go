package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

const (
	seed         = 1
	valueSize    = 64 // bytes, on average
	largestValue = 1 << 20
	readBuffer   = 256 << 10
)

// A batch is a pipeline encoded beforehand, so that the client costs less than
// the server it measures.
type batch struct {
	wire    []byte
	replies int
	// needed says, for each command of an operation, whether an empty reply is a wrong one.
	needed []bool
}

func (b *batch) add(r request) {
	for _, args := range r {
		b.wire = appendHeader(b.wire, '*', len(args))
		for _, a := range args {
			b.wire = appendBulk(b.wire, a)
		}
		b.replies++
	}
}

func appendHeader(wire []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(wire, kind), int64(n), 10), "\r\n"...)
}

func appendBulk(wire []byte, text string) []byte {
	return append(append(appendHeader(wire, '$', len(text)), text...), "\r\n"...)
}

// letters is the random text that values are cut from.
var letters = func() string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, 4096+2*largestValue)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}()

func value(id int) string { return sizedValue(id, valueSize) }

// sizedValue is always the same for an id, and within a quarter of the mean size.
func sizedValue(id, mean int) string {
	return letters[id%4093:][:mean-mean/4+id*(1+mean/256)%(mean/2+1)]
}

type client struct {
	net.Conn
	in *bufio.Reader
	// empties counts the replies that were zero, had no elements, or held a null.
	empties int
}

func dial(addr string, lifetime time.Duration) (*client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return newClient(conn, readBuffer, lifetime)
}

func newClient(conn net.Conn, buffer int, lifetime time.Duration) (*client, error) {
	return &client{Conn: conn, in: bufio.NewReaderSize(conn, buffer)}, conn.SetDeadline(time.Now().Add(lifetime))
}

// exchange sends a batch and skips its replies.
func (c *client) exchange(b batch) error {
	if _, err := c.Write(b.wire); err != nil {
		return err
	}
	return c.receive(b)
}

func (c *client) do(r request) error {
	var b batch
	b.add(r)
	return c.exchange(b)
}

// receive skips a batch's replies. An error reply fails it, and so does one that is wrongly empty.
func (c *client) receive(b batch) error {
	for i := range b.replies {
		empty, err := c.skipReply()
		if err != nil {
			return err
		}
		if !empty {
			continue
		}
		if c.empties++; len(b.needed) > 0 && b.needed[i%len(b.needed)] {
			return fmt.Errorf("the reply to command %d of an operation was empty", 1+i%len(b.needed))
		}
	}
	return nil
}

func (c *client) skipReply() (empty bool, err error) {
	for left, first := 1, true; left > 0; left, first = left-1, false {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return false, err
		}
		switch kind := line[0]; {
		case kind == '-':
			return false, fmt.Errorf("the server said %.80s", bytes.TrimSpace(line[1:]))
		case kind == '_', (kind == '$' || kind == '*') && line[1] == '-':
			empty = true
			continue
		case kind == '$' || kind == '=':
			empty = empty || first && line[1] == '0'
			if _, err := c.in.Discard(length(line) + 2); err != nil {
				return false, err
			}
			continue
		case kind == '%':
			left += 2 * length(line)
		case kind == '*' || kind == '~' || kind == '>':
			left += length(line)
		case kind != ':':
			continue
		}
		empty = empty || first && line[1] == '0'
	}
	return empty, nil
}

func length(line []byte) (n int) {
	for _, digit := range line[1 : len(line)-2] {
		n = n*10 + int(digit-'0')
	}
	return n
}

// fill writes a workload's key space.
func (c *client) fill(w workload) error { return fillAll([]*client{c}, w, 0) }

// fillAll writes a workload's keys, from the first one on, to each client's server.
func fillAll(clients []*client, w workload, first int) error {
	var b batch
	for id := first; w.fill != nil && id < w.keys; id++ {
		if b.add(w.fill(id, value(id))); len(b.wire) <= 32<<10 && id < w.keys-1 {
			continue
		}
		for _, c := range clients {
			if _, err := c.Write(b.wire); err != nil {
				return err
			}
		}
		for _, c := range clients {
			if err := c.receive(b); err != nil {
				return err
			}
		}
		b = batch{wire: b.wire[:0]}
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
