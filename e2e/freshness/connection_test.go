package freshness

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// client is a connection that never retries, so that each reply has one start time.
type client struct {
	sidecar *sidecar
	conn    net.Conn
	life    int64
	out     resp.Writer
	in      []byte
	replies [][]byte
	queued  int
}

const replyTimeout = 20 * time.Second

func (c *client) queue(args ...string) {
	c.out.Array(len(args))
	for _, arg := range args {
		c.out.Buf = append(strconv.AppendInt(append(c.out.Buf, '$'), int64(len(arg)), 10), "\r\n"...)
		c.out.Buf = append(append(c.out.Buf, arg...), "\r\n"...)
	}
	c.queued++
}

// flush sends the queued commands, and returns their replies, which last until the next flush.
func (c *client) flush() ([][]byte, error) {
	err := c.exchange()
	if c.out.Buf, c.queued = c.out.Buf[:0], 0; err != nil {
		c.close()
		return nil, err
	}
	return c.replies, nil
}

func (c *client) exchange() (err error) {
	if life := c.sidecar.lives.Load(); c.conn == nil || c.life != life {
		c.close()
		if c.conn, err = net.DialTimeout("tcp", c.sidecar.Addr, replyTimeout); err != nil {
			return err
		}
		c.life = life
	}
	_ = c.conn.SetDeadline(time.Now().Add(replyTimeout)) // fails only if the write will
	if _, err := c.conn.Write(c.out.Buf); err != nil {
		return err
	}
	c.in, c.replies = c.in[:0], c.replies[:0]
	for parsed := 0; len(c.replies) < c.queued; {
		size, err := resp.ReplySize(c.in[parsed:])
		if err == nil {
			c.replies, parsed = append(c.replies, c.in[parsed:parsed+size]), parsed+size
			continue
		}
		if !errors.Is(err, resp.ErrIncomplete) {
			return err
		}
		c.in = slices.Grow(c.in, 16<<10)
		n, err := c.conn.Read(c.in[len(c.in):cap(c.in)])
		if err != nil {
			return err
		}
		c.in = c.in[:len(c.in)+n]
	}
	return nil
}

// call sends one command, and turns an error reply into an error.
func (c *client) call(args ...string) ([]byte, error) {
	c.queue(args...)
	replies, err := c.flush()
	if err != nil {
		return nil, err
	}
	return replies[0], replyError(replies[0])
}

func replyError(reply []byte) error {
	if reply[0] == '-' {
		return errors.New(string(bytes.TrimSpace(reply[1:])))
	}
	return nil
}

// sync moves the horizon of all the sidecar's readers, if CACHE.SYNC succeeds.
func (c *client) sync() error {
	sent := int64(now())
	if _, err := c.call("CACHE.SYNC", "10000"); err != nil {
		return err
	}
	for last := c.sidecar.syncedAt.Load(); last < sent && !c.sidecar.syncedAt.CompareAndSwap(last, sent); {
		last = c.sidecar.syncedAt.Load()
	}
	return nil
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
