package proxy

import (
	"context"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

// recheckAfter is how long a connection is idle before it reads again, to notice a close that it missed.
const recheckAfter = time.Second

const noDescriptor = -1

// Conn is one client's connection. One goroutine does all its work. Others only wake it,
// except the flushBatcher, which writes for it.
type Conn struct {
	// Out is where a Handler writes its reply.
	Out *resp.Writer

	server *Server
	socket net.Conn
	tls    *tlsTransport // nil without TLS
	client store.Client
	store  store.Conn
	// fd is the socket's descriptor while the goroutine may use it directly.
	fd int

	*connBuffers // nil while there is nothing to do
	parser       resp.Parser
	out          resp.Writer
	pendingWrite pendingWrite
	outputQueue  outputQueue
	batchStats   batchStats
	sampler      keystats.Sampler
	usage        bufferUsage

	user          atomic.Pointer[acl.User]
	subscriptions subscriptions

	authenticated       bool
	ended               bool // the client will send no more
	quitting            bool // read no further request; close once all is answered
	discarding          bool // the input is the rest of a request for which there was no memory
	sentMultipleBatches bool // so readDirectly may skip the read that finds nothing
	nested              bool // the store is calling back, from a transaction or script
	wantsSnapshot       bool // has sent REPLCONF rdb-only
	replies             replyMode

	upstreamWait
	idleHandoff

	woken, waitingForUpstream, killed, socketDrained atomic.Bool
	// busy is set from before a request is parsed until all are answered.
	busy atomic.Bool
	// paused is set while the next request waits for CLIENT PAUSE to end.
	paused atomic.Bool
	// idleExemptAt is when clientsCron last found the client exempt from the idle timeout.
	idleExemptAt time.Time
	wakeups      chan struct{}

	// For CLIENT LIST.
	opened      time.Time
	lastActive  atomic.Int64
	lastCommand atomic.Pointer[command.Spec]
	identity    atomic.Pointer[identity]
	blocked     atomic.Bool
	queuedInTx  atomic.Int32 // one more than the number of queued commands, 0 outside MULTI

	monitoring, noEvict         atomic.Bool
	bytesIn, bytesOut, commands atomic.Int64
}

func newConn(s *Server, socket net.Conn, t *tlsTransport) *Conn {
	c := &Conn{server: s, socket: socket, tls: t, fd: noDescriptor, opened: time.Now(), wakeups: make(chan struct{}, 1)}
	c.Out, c.client.ID, c.client.Host = &c.out, s.lastID.Add(1), (*host)(c)
	if c.out.Borrows = t == nil; t != nil {
		t.owner = c
	}
	c.outputQueue.conn, c.client.Meter, c.client.AwaitMemory = c, c.chargeOutput, c.awaitMemory
	c.client.OnPush = c.onPush
	c.ownerMu.Lock()
	c.logOut()
	c.identity.Store(new(identity))
	c.store, c.sampler = s.store.Open(&c.client), s.keys.Sampler()
	c.lastActive.Store(s.clock.Load())
	return c
}

// Wake makes the connection's goroutine look at its state again. It never blocks.
// A deadline in the past is the one way to interrupt a wait for the socket.
func (c *Conn) Wake() {
	if c.woken.Swap(true) {
		return
	}
	if !c.waitingForUpstream.Load() {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only once the socket is closed
	}
	select {
	case c.wakeups <- struct{}{}:
	default:
	}
}

// Kill ends the connection without sending what it still owes. It never blocks.
func (c *Conn) Kill() {
	c.killed.Store(true)
	c.server.unregister(c)
	c.stopAccounting()
	_ = c.socket.SetWriteDeadline(time.Unix(1, 0)) // fails only once the socket is closed
	c.Wake()
}

// closeBy ends the connection, after the reply if it is the one that asks.
func (c *Conn) closeBy(by *Conn) {
	if c == by {
		c.quitting = true
	} else {
		c.Kill()
	}
}

// Quit has a Barrier's Handler end the connection, once all before it is answered.
func (c *Conn) Quit() { c.quitting = true }

// DB is the selected database.
func (c *Conn) DB() int { return int(c.client.DB.Load()) }

// Store is the connection's conversation with the store.
func (c *Conn) Store() store.Conn { return c.store }

// Go finishes a Handler's command on another goroutine, while the connection keeps reading.
// The command must be a Barrier that is refused in transactions and scripts.
// The context ends with the connection.
func (c *Conn) Go(work func(ctx context.Context, out *resp.Writer) error) {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{cancel: cancel, out: resp.Writer{RESP3: c.out.RESP3}}
	c.task = t
	c.server.running.Go(func() {
		defer cancel()
		t.err = work(ctx, &t.out)
		t.done.Store(true)
		c.Wake()
	})
}

type task struct {
	cancel context.CancelFunc
	out    resp.Writer
	err    error
	done   atomic.Bool
}

func (c *Conn) idleTime() time.Duration {
	return time.Duration(c.server.clock.Load()-c.lastActive.Load()) * time.Millisecond
}

func (c *Conn) close() {
	if cause := recover(); cause != nil {
		c.server.log.Error("closing a connection after a bug", "client", c.client.ID, "panic", cause, "stack", string(debug.Stack()))
	}
	if c.flushPendingWrite(); c.connBuffers != nil && c.task != nil {
		c.task.cancel()
	}
	c.out.Truncate(0) // releases its segments
	c.store.Close()
	c.setBlocked(false)
	c.setMonitoring(false)
	c.server.unregister(c)
	c.stopAccounting()
	if c.tls != nil && !c.killed.Load() {
		c.tls.sendCloseNotify()
	}
	_ = c.socket.Close() // the client sees the failure, if there is one
}
