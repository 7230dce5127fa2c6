package proxy

import (
	"net"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// host is a Conn as its store sees it.
type host Conn

func (h *host) Wake() { (*Conn)(h).Wake() }

func (h *host) Gone() (gone bool) {
	if h.killed.Load() {
		return true
	}
	socket := h.socket
	if encrypted, ok := socket.(interface{ NetConn() net.Conn }); ok {
		socket = encrypted.NetConn()
	}
	if direct, ok := socket.(syscall.Conn); ok {
		raw, err := direct.SyscallConn()
		return err != nil || raw.Control(func(fd uintptr) { gone = hasHungUp(int(fd)) }) != nil || gone
	}
	return false
}

func (h *host) Run(call *l2.Call, out *resp.Writer) error { return (*Conn)(h).runHandler(call, out) }

func (h *host) Admit(call *l2.Call) (err error) {
	if call.Spec, err = (*Conn)(h).check(call.Args); err != nil || h.server.origin == nil {
		return err
	}
	return h.server.origin.Inspect(int(h.client.DB.Load()), call, time.Now())
}

func (h *host) Record(call *l2.Call, reply []byte, _ bool) { (*Conn)(h).record(call, reply) }

func (c *Conn) runHandler(call *l2.Call, out *resp.Writer) error {
	c.tally.publish(&c.server.stats) // INFO counts all that came before it
	c.Out = out
	return c.server.handlers[call.Spec.ID](c, call.Args)
}
