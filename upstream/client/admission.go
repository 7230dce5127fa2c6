package client

import (
	"context"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// ErrNoRoomForConn is the cause of a connection that was never dialled.
const ErrNoRoomForConn resp.Error = "OOM the command needs its own connection to the upstream, and the sidecar's max_memory leaves no room for another"

const (
	// alwaysAdmitted is how many connections are made however much memory clients' buffers have taken for the moment.
	alwaysAdmitted = 64
	// maxExtraConns is how many more a node makes for ordinary commands, so that clients who wait cannot take them all.
	maxExtraConns = 16
)

// OpenWithin is Open for a connection that holds a client's state. If it does not fit the budget, which
// may be nil for no limit, it has already failed with ErrNoRoomForConn.
func (n *Node) OpenWithin(budget *memory.Budget, mode Mode, onPush func(Reply)) *Conn {
	return n.openWithin(budget, mode, Stateful, onPush)
}

func (n *Node) openWithin(budget *memory.Budget, mode Mode, u Use, onPush func(Reply)) *Conn {
	// The budget may collect, so the node is not locked yet.
	extra := budget != nil && n.opts.conns.Load() >= alwaysAdmitted && !budget.AdmitLasting(n.opts.connBytes())
	n.mu.Lock()
	defer n.mu.Unlock()
	if extra && (u == Stateful || n.extraConns == maxExtraConns) {
		return n.refusedConn(mode)
	} else if extra {
		n.extraConns++
	}
	cn := n.openLocked(mode, Stateful, onPush) // whatever its use now, it may be long idle later
	n.conns[cn], cn.extra = u, extra
	return cn
}

// connBytes is about what a connection takes while it is being made, with the buffers of the client that waits on it.
func (opts *Options) connBytes() int64 {
	if opts.TLS != nil {
		return 64 << 10
	}
	return 32 << 10
}

// refusedConn fails its batches unsent and in order, as a connection does that cannot be dialled.
func (n *Node) refusedConn(mode Mode) *Conn {
	cn := &Conn{Node: n, mode: mode, closed: true, HandshakeDone: make(chan struct{})}
	cn.Ctx, cn.fail = context.WithCancelCause(context.Background())
	cn.fail(ErrNoRoomForConn)
	close(cn.HandshakeDone)
	return cn
}
