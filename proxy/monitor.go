package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const errMonitorKeyspace resp.Error = "ERR Replica can't interact with the keyspace"

func (c *Conn) monitor([][]byte) error {
	if c.nested {
		return resp.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if !c.monitoring.Load() {
		c.setMonitoring(true)
		c.Out.OK()
	}
	return nil
}

func (c *Conn) setMonitoring(on bool) {
	if c.monitoring.Swap(on) != on {
		c.server.observer.SetMonitor(&c.client, on)
	}
}

// monitorAhead shows the monitors the calls that are about to go to the store, and returns where
// they must end. Commands of a script or transaction are shown as they run, so what is behind one
// waits for the next batch. As in Redis, a script comes before its commands and EXEC after them.
func (c *Conn) monitorAhead(end int) int {
	if c.submitted > c.head {
		return c.submitted
	}
	for i := c.head; i < end; i++ {
		switch call := &c.queue[i]; {
		case call.Spec == nil:
		case call.Spec == command.Exec:
			c.unshown, c.scriptShown = call.Queued, false
			return i + 1
		case call.Spec.Group == command.GroupScripting:
			c.feedMonitors(call, false)
			return i + 1
		default:
			c.feedMonitors(call, false)
		}
	}
	return end
}

// monitorNested shows a finished command of a transaction or script.
func (c *Conn) monitorNested(call *store.Call, fromScript bool) {
	if fromScript {
		if len(c.unshown) > 0 && !c.scriptShown {
			c.feedMonitors(&c.unshown[0], false)
			c.scriptShown = true
		}
		c.feedMonitors(call, true)
		return
	}
	if !c.scriptShown {
		c.feedMonitors(call, false)
	}
	c.unshown, c.scriptShown = c.unshown[min(1, len(c.unshown)):], false
}

func (c *Conn) feedMonitors(call *store.Call, fromScript bool) {
	if call.Spec == nil || call.Spec.Is(command.Admin) {
		return
	}
	source := "lua"
	if !fromScript {
		if source = c.remoteAddress(); c.isUnix() {
			source = "unix:" + c.socket.LocalAddr().String()
		}
	}
	c.server.observer.FeedMonitors(call, c.DB(), source)
}
