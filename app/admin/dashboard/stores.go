package dashboard

import (
	"errors"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/store"
)

// embedded describes the engine.
type embedded struct {
	Keys int   `json:"keys"`
	Used int64 `json:"used"`
	// Disk is nil if nothing is kept there.
	Disk    *int64 `json:"disk"`
	Problem string `json:"problem"`
}

func (d *Dashboard) describeEngine(stats *store.Stats, stalled time.Duration) *embedded {
	e := &embedded{Used: stats.DataBytes}
	for _, db := range stats.Databases {
		e.Keys += db.Keys
	}
	disk, persistent := d.DiskStats()
	if persistent {
		e.Disk = new(disk.Size + disk.LogSize)
	}
	switch {
	case stalled > 0:
		e.Problem = fmt.Sprintf("A script or a command has held up the engine for %s. SCRIPT KILL or FUNCTION KILL ends a script that has not written.",
			stalled.Round(time.Second))
	case disk.Refusing:
		e.Problem = "Writes are refused, because the log cannot be written to disk."
	case disk.Failure != nil:
		e.Problem = fmt.Sprint("The last snapshot failed: ", disk.Failure)
	}
	return e
}

var errStalled = errors.New("the engine is held up, and cannot describe its keys")

// checkStalled keeps a request from waiting for the engine's lock, which no deadline would end.
func (d *Dashboard) checkStalled() error {
	if _, stalled := d.OwnStats(); stalled > 0 {
		return errStalled
	}
	return nil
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
	r := &remote{Topology: status.Topology, Nodes: len(status.Nodes), Leads: d.Leads != nil && d.Leads(), Down: status.Problem != "", Problem: status.Problem}
	if !r.Down && status.L1Problem != "" {
		r.Problem = "L1 is not answering: " + status.L1Problem
	}
	return r
}
