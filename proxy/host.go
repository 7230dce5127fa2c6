package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

// host is a Conn as its store sees it.
type host Conn

func (h *host) Wake()      { h.Wire.Wake() }
func (h *host) HangUp()    { h.Wire.Kill() }
func (h *host) Gone() bool { return h.Wire.Killed() || h.Wire.Socket.HasHungUp() }

func (h *host) Configure(call *store.Call, out *resp.Writer) error {
	return (*Conn)(h).runHandler(call, out)
}

func (h *host) Run(call *store.Call, out *resp.Writer) error {
	h.nested = true
	err := (*Conn)(h).runHandler(call, out)
	h.nested = false
	return err
}

func (h *host) Admit(args [][]byte, call *store.Call) error {
	spec, err := (*Conn)(h).check(args)
	startCall(call, spec, args)
	h.lastRefusal = err
	if err != nil || h.server.readThrough == nil {
		return err
	}
	return (*Conn)(h).applyPolicies(int(h.Client.DB.Load()), call, time.Now())
}

func (h *host) Record(call *store.Call, reply []byte, fromScript bool) {
	if call.Result.Refused {
		h.server.stats.CountError(call, reply)
		if fromScript { // or lastRefusal may be another connection's
			h.Login.LogRefusal(h.lastRefusal, acl.InScript)
		}
		return
	}
	h.recorder.Record(call, reply)
	if h.server.observer.HasMonitors() {
		h.recorder.ShowNested(call, fromScript)
	}
}
