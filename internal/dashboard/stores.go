package dashboard

import (
	"cmp"
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/l2"
)

// embedded describes the engine.
type embedded struct {
	Keys int   `json:"keys"`
	Used int64 `json:"used"`
	// Disk is nil if nothing is kept there.
	Disk    *int64 `json:"disk"`
	Problem string `json:"problem"`
}

func (d *Dashboard) describeEngine(stats *l2.Stats) *embedded {
	e := &embedded{Used: stats.DataBytes}
	for _, db := range stats.Databases {
		e.Keys += db.Keys
	}
	disk, persistent := d.DiskStats()
	if persistent {
		e.Disk = new(disk.Size + disk.LogSize)
	}
	switch {
	case disk.Refusing:
		e.Problem = "Writes are refused, because the log cannot be written to disk."
	case disk.Failure != nil:
		e.Problem = fmt.Sprint("The last snapshot failed: ", disk.Failure)
	}
	return e
}

// remote describes the upstream.
type remote struct {
	Topology string `json:"topology"`
	Nodes    int    `json:"nodes"`
	Leads    bool   `json:"leads"`
	Down     bool   `json:"down"`
	Problem  string `json:"problem"`
}

func (d *Dashboard) describeUpstream() *remote {
	status := d.Upstream.Status()
	r := &remote{Topology: status.Topology, Nodes: len(status.Nodes), Down: status.Problem != "", Leads: d.Leads != nil && d.Leads()}
	if status.L1Problem != "" {
		r.Problem = "L1 is not answering: " + status.L1Problem
	}
	r.Problem = cmp.Or(status.Problem, r.Problem)
	return r
}
