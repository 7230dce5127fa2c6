package pipeline

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/upstream/client"
)

// OwnConns is the connections that a client has to itself, one to each node. A client needs them while it
// tracks keys, and for good once it is pinned. If state is lost with one, so is the client's connection,
// as it would be without a sidecar.
type OwnConns struct {
	Conns  map[*client.Node]*client.Conn
	Pinned bool
	// OnPush is set while the client tracks keys. It runs on the connections' goroutines.
	OnPush atomic.Pointer[func(client.Reply)]
}

// IsTracked reports whether the client tracks keys. Any goroutine may call it.
func (own *OwnConns) IsTracked() bool { return own.OnPush.Load() != nil }

// Has reports whether a connection, which may be nil, is among them.
func (own *OwnConns) Has(cn *client.Conn) bool { return cn != nil && own.Conns[cn.Node] == cn }

// SetMode puts the connections in a database and protocol, when nothing is in flight.
func (own *OwnConns) SetMode(mode client.Mode) {
	for _, cn := range own.Conns {
		_ = cn.SetMode(mode) // a failure ends the connection, and with it the client's
	}
}

// Release lets the client's last commands finish.
func (own *OwnConns) Release() {
	for _, cn := range own.Conns {
		cn.Retire()
	}
	own.Conns, own.Pinned = nil, false
}

// Pin comes when nothing is in flight.
func (pl *Pipeline) Pin() {
	pl.Own.Pinned = true
	// The transaction will run where the watch is, so the state must be there too.
	if cn := pl.Watching; cn != nil && pl.Own.Conns[cn.Node] == nil && cn.IsEstablished() {
		pl.keepOwn(cn)
	}
}

// OpenOwn gives the client a new connection to a node.
func (pl *Pipeline) OpenOwn(n *client.Node) *client.Conn {
	return pl.keepOwn(n.OpenWithin(pl.connBudget(), pl.Mode, nil))
}

func (pl *Pipeline) keepOwn(cn *client.Conn) *client.Conn {
	if pl.Own.Conns == nil {
		pl.Own.Conns = map[*client.Node]*client.Conn{}
	}
	pl.Own.Conns[cn.Node] = cn
	cn.Messages.Store(pl.Client.Messages)
	cn.SetOnPush(func(push client.Reply) {
		if onPush := pl.Own.OnPush.Load(); onPush != nil {
			(*onPush)(push)
		}
	})
	context.AfterFunc(cn.Ctx, func() {
		if cn.HasLostState() && !errors.Is(cn.Cause(), client.ErrRetired) {
			pl.HangUp()
		}
	})
	return cn
}

// ownConn returns nil if the client has no connection to the node and can get none.
func (pl *Pipeline) ownConn(n *client.Node) *client.Conn {
	switch cn := pl.Own.Conns[n]; {
	// While ops are on a connection that has failed, later ones must fail with them to stay in order.
	case !pl.Own.Pinned || cn != nil && (cn.Ctx.Err() == nil || pl.routeOn(cn) != nil):
		return cn
	case cn != nil && cn.HasLostState():
		pl.HangUp()
	case !pl.Own.IsTracked(): // a new connection would not be
		return pl.OpenOwn(n)
	}
	return nil
}

// ReleaseConn returns a borrowed connection to the pool, unless the client still uses it or it may hold state.
func (pl *Pipeline) ReleaseConn(cn *client.Conn, mayHaveState bool) {
	switch {
	case cn == pl.Watching || pl.Own.Has(cn):
	case mayHaveState:
		cn.Retire()
	default:
		cn.Node.Release(cn)
	}
}

// OpenForPushes opens a connection that brings the client's messages. If it is lost the client is
// disconnected, so that it knows that it may have missed something.
func (pl *Pipeline) OpenForPushes(n *client.Node, onPush func(client.Reply)) (*client.Conn, error) {
	cn := n.OpenWithin(pl.connBudget(), client.Mode{RESP3: true}, onPush)
	cn.Messages.Store(pl.Client.Messages)
	if err := cn.AwaitHandshake(); err != nil {
		return nil, client.Unreachable(err)
	}
	context.AfterFunc(cn.Ctx, func() {
		if !errors.Is(cn.Cause(), client.ErrClosed) {
			pl.HangUp()
		}
	})
	return cn, nil
}

// HangUp disconnects the client. It never blocks, and any goroutine may call it.
func (pl *Pipeline) HangUp() { go pl.Client.Host.HangUp() }
