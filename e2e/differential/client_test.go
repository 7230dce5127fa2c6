package differential

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	replyTimeout = 20 * time.Second
	pauseLength  = 3 * time.Millisecond
	// maxPages ends a scan that goes round in circles.
	maxPages = 100_000
)

// client is a connection that keeps replies as they were sent. After a failure
// it makes up error replies, so that a dead server shows as a mismatch.
type client struct {
	conn    net.Conn
	in      []byte
	failure error
}

func dial(addr string) *client {
	conn, err := net.DialTimeout("tcp", addr, replyTimeout)
	return &client{conn: conn, failure: err}
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
}

func encode(requests []request) []byte {
	var w resp.Writer
	for _, r := range requests {
		w.Array(len(r.args))
		for _, arg := range r.args {
			w.Text(arg)
		}
	}
	return w.Buf
}

func (c *client) send(requests ...request) { c.write(encode(requests)) }

func (c *client) write(pipeline []byte) {
	if c.failure == nil {
		c.failure = c.conn.SetDeadline(time.Now().Add(replyTimeout))
	}
	if c.failure == nil {
		_, c.failure = c.conn.Write(pipeline)
	}
}

func (c *client) receive() reply {
	for c.failure == nil {
		size, err := resp.ReplySize(c.in)
		if err == nil {
			r := decode(string(c.in[:size]))
			c.in = c.in[size:]
			return r
		}
		if !errors.Is(err, resp.ErrIncomplete) {
			c.failure = fmt.Errorf("%w in %.200q", err, c.in)
			break
		}
		if len(c.in) == cap(c.in) {
			c.in = slices.Grow(c.in, 32<<10)
		}
		size, c.failure = c.conn.Read(c.in[len(c.in):cap(c.in)])
		c.in = c.in[:len(c.in)+size]
	}
	return decode(fmt.Sprintf("-CONNECTION %v\r\n", c.failure))
}

func (c *client) do(args ...string) reply {
	c.send(request{args: args})
	return c.receive()
}

// finishScan follows r from its first page, and returns one page with all the items.
// Nothing else may be waiting for a reply.
func (c *client) finishScan(r request, page reply) reply {
	args := slices.Clone(r.args)
	var items []reply
	for range maxPages {
		if len(page.children) != 2 {
			break
		}
		items = append(items, page.children[1].children...)
		if page.children[0].text == "0" {
			whole := fmt.Appendf(nil, "%s%s%c%d\r\n", page.head, page.children[0].raw, page.children[1].raw[0], len(items))
			for _, item := range items {
				whole = append(whole, item.raw...)
			}
			return decode(string(whole))
		}
		args[cursors[r.spec()]] = page.children[0].text
		page = c.do(args...)
	}
	return page
}
