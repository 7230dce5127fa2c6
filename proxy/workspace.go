package proxy

import "sync"

// A workspace is the buffers that a connection needs only while it has requests in hand. Sharing
// them keeps an idle connection small, and lets busy ones work in memory that is still in the
// processor's cache from the last.
type workspace struct {
	in input
	pipeline
	gathering
	tx     transaction
	output []byte // while no connection has the workspace
	spare  []byte // for the output as it is encrypted
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (c *Conn) borrowWorkspace() {
	if c.workspace == nil {
		c.workspace, _ = workspaces.Get().(*workspace)
		c.out.Buf, c.output = c.output, nil
	}
}

// returnWorkspace gives the workspace up, unless it holds part of a request or a reply.
func (c *Conn) returnWorkspace() {
	const largestKept = 4 << 20
	if c.isPinned() || len(c.in.unparsed()) > 0 || c.out.Len() > 0 {
		return
	}
	if max(c.in.largest, cap(c.out.Buf), cap(c.spare)) <= largestKept {
		c.output = c.out.Buf
		workspaces.Put(c.workspace)
	}
	c.workspace, c.out.Buf = nil, nil
}
