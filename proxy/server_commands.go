package proxy

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

var refuseCluster = refusal("ERR This instance has cluster support disabled")

var serverCommands = map[*command.Spec]Handler{
	command.Monitor: (*Conn).monitor,
	command.LatencyHistogram: func(c *Conn, args [][]byte) error {
		return c.server.stats.WriteHistograms(c.Out, c.server.catalog, args)
	},
	command.Time:          (*Conn).time,
	command.Role:          (*Conn).role,
	command.ModuleList:    (*Conn).moduleList,
	command.Cluster:       refuseCluster,
	command.ReadOnlyMode:  refuseCluster,
	command.ReadWriteMode: refuseCluster,
}

func (c *Conn) time([][]byte) error {
	now := time.Now()
	c.Out.Array(2)
	c.Out.BulkInt(now.Unix())
	c.Out.BulkInt(int64(now.Nanosecond() / 1000))
	return nil
}

// role describes a primary that has never had a replica.
func (c *Conn) role([][]byte) error {
	c.Out.Array(3)
	c.Out.Text("master")
	c.Out.Int(0)
	c.Out.Array(0)
	return nil
}

func (c *Conn) moduleList([][]byte) error {
	c.Out.Array(0)
	return nil
}
