package commands

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

var refuseCluster = refusal("ERR This instance has cluster support disabled")

func serverTime(c *proxy.Conn, _ [][]byte) error {
	now := time.Now()
	c.Out.Array(2)
	c.Out.BulkInt(now.Unix())
	c.Out.BulkInt(int64(now.Nanosecond() / 1000))
	return nil
}

func (h handlers) configGet(c *proxy.Conn, args [][]byte) error {
	var pairs []string
	c.Store().Exclusively(func() { pairs = h.server.Settings.Get(args[2:]) })
	c.Out.Map(len(pairs) / 2)
	c.Out.Texts(pairs...)
	return nil
}

func (h handlers) configSet(c *proxy.Conn, args [][]byte) (err error) {
	c.Store().Exclusively(func() { err = h.server.Settings.Set(args[2:]) })
	return ok(c, err)
}

func (h handlers) configResetStat(c *proxy.Conn, _ [][]byte) error {
	c.Store().ResetStats()
	h.server.Stats().Reset()
	h.server.ACL.Log.ResetCounts()
	h.server.Keys().Reset()
	return ok(c, nil)
}

func monitor(c *proxy.Conn, _ [][]byte) error {
	if c.IsNested() {
		return resp.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if !c.Wire.Monitoring.Load() {
		c.SetMonitoring(true)
		c.Out.OK()
	}
	return nil
}
