package commands

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

var refuseCluster = refusal("ERR This instance has cluster support disabled")

// serverCommands are CONFIG, MONITOR and what describes the server.
type serverCommands struct{ server *proxy.Server }

func (f serverCommands) handlers() map[*command.Spec]proxy.Handler {
	return map[*command.Spec]proxy.Handler{
		command.ConfigGet:       f.configGet,
		command.ConfigSet:       f.configSet,
		command.ConfigResetStat: f.configResetStat,
		command.ConfigRewrite:   refusal("ERR Tiercel never writes to its config file; CONFIG SET lasts until it stops"),
		command.Monitor:         monitor,
		command.LatencyHistogram: func(c *proxy.Conn, args [][]byte) error {
			return f.server.Stats().WriteHistograms(c.Out, f.server.Catalog(), args)
		},
		command.Time:          serverTime,
		command.Role:          role,
		command.ModuleList:    moduleList,
		command.Cluster:       refuseCluster,
		command.ReadOnlyMode:  refuseCluster,
		command.ReadWriteMode: refuseCluster,
	}
}

func serverTime(c *proxy.Conn, _ [][]byte) error {
	now := time.Now()
	c.Out.Array(2)
	c.Out.BulkInt(now.Unix())
	c.Out.BulkInt(int64(now.Nanosecond() / 1000))
	return nil
}

// role describes a primary that has never had a replica.
func role(c *proxy.Conn, _ [][]byte) error {
	c.Out.Array(3)
	c.Out.Text("master")
	c.Out.Int(0)
	c.Out.Array(0)
	return nil
}

func moduleList(c *proxy.Conn, _ [][]byte) error {
	c.Out.Array(0)
	return nil
}

func (f serverCommands) configGet(c *proxy.Conn, args [][]byte) error {
	var pairs []string
	c.Store().Exclusively(func() { pairs = f.server.Settings().Get(args[2:]) })
	c.Out.Map(len(pairs) / 2)
	c.Out.Texts(pairs...)
	return nil
}

func (f serverCommands) configSet(c *proxy.Conn, args [][]byte) (err error) {
	c.Store().Exclusively(func() { err = f.server.Settings().Set(args[2:]) })
	return ok(c, err)
}

func (f serverCommands) configResetStat(c *proxy.Conn, _ [][]byte) error {
	c.Store().ResetStats()
	f.server.Stats().Reset()
	f.server.ACL().Log.ResetCounts()
	f.server.Keys().Reset()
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
