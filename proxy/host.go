package proxy

import (
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/socket"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// host is a Conn as its store sees it.
type host Conn

func (h *host) Wake() { (*Conn)(h).Wake() }

func (h *host) Gone() (gone bool) {
	return h.killed.Load() || !(*Conn)(h).withDescriptor(func(fd int) { gone = socket.HasHungUp(fd) }) || gone
}

// withDescriptor calls use, if the socket has a descriptor, and reports false once that is closed.
func (c *Conn) withDescriptor(use func(fd int)) (open bool) {
	direct, ok := c.socket.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := direct.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { use(int(fd)) }) == nil
}

func (h *host) Run(call *store.Call, out *resp.Writer) error {
	h.nested = true
	err := (*Conn)(h).runHandler(call, out)
	h.nested = false
	return err
}

func (h *host) Admit(args [][]byte, call *store.Call) (err error) {
	startCall(call, args)
	call.Spec, err = (*Conn)(h).check(args)
	if h.lastRefusal = err; err != nil || h.server.readThrough == nil {
		return err
	}
	return (*Conn)(h).applyPolicies(int(h.client.DB.Load()), call, time.Now())
}

func (h *host) Record(call *store.Call, reply []byte, fromScript bool) {
	c := (*Conn)(h)
	if call.Result.Refused {
		if c.server.stats.CountError(call, reply); fromScript { // or lastRefusal may be another connection's
			c.logRefusal(c.lastRefusal, inScript)
		}
		return
	}
	c.nested = true
	c.record(call, reply)
	if c.nested = false; c.server.observer.HasMonitors() {
		c.monitorNested(call, fromScript)
	}
}

func (c *Conn) runHandler(call *store.Call, out *resp.Writer) error {
	c.publish() // INFO counts all that came before it
	c.Out = out
	return c.server.handlers[call.Spec.ID](c, call.Args)
}
