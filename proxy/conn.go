package proxy

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/proxy/observe"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// Conn is one client's connection. One goroutine does all its work, and runs its Handlers.
// Others may use only its atomic state, Wire.Kill and Wire.Wake.
type Conn struct {
	// Out is where a Handler writes its reply.
	Out    *resp.Writer
	Wire   wire.Conn
	Client store.Client
	Login  acl.Login
	Opened time.Time
	// Replies is the state of CLIENT REPLY.
	Replies ReplyMode
	// WantsSnapshot is set by REPLCONF rdb-only.
	WantsSnapshot bool

	server    *Server
	store     store.Conn
	recorder  observe.Recorder
	arguments argumentMemory
	loads     loadMemory
	// pipeline is nil while there is nothing to do.
	*pipeline
	// nested is set while the store is calling back, from a transaction or script.
	nested bool
	// paused is set while the next request waits for CLIENT PAUSE to end.
	paused atomic.Bool

	// For CLIENT LIST.
	lastCommand atomic.Pointer[command.Spec]
	identity    atomic.Pointer[Identity]
	queuedInTx  atomic.Int32 // one more than the number of queued commands, 0 outside MULTI
}

func newConn(s *Server, socket wire.Socket) *Conn {
	c := &Conn{server: s, Opened: time.Now()}
	c.Out, c.Client.ID, c.Client.Host = &c.Wire.Out, s.clients.lastID.Add(1), (*host)(c)
	c.identity.Store(new(Identity))
	c.Wire.Init(&s.wire, socket, (*session)(c), &c.Client)
	c.Login.Init(&s.ACL, c, &c.Wire.Parser)
	c.recorder.Init(&s.observer, (*session)(c), &c.Client, s.keys.Sampler())
	c.arguments.Budget = s.wire.Memory
	c.loads.Quota, c.loads.Waker = &s.loadQuota, &c.Wire
	c.store = s.store.Open(&c.Client)
	return c
}

// serve is the connection's goroutine.
func (c *Conn) serve() {
	defer c.close()
	c.Wire.Serve()
	c.finish()
}

func (c *Conn) close() {
	if cause := recover(); cause != nil {
		c.server.log.Error("closing a connection after a bug", "client", c.Client.ID, "panic", cause, "stack", string(debug.Stack()))
	}
	if c.pipeline != nil && c.task != nil {
		c.task.cancel()
	}
	c.Wire.Out.Truncate(0) // releases its segments
	c.store.Close()
	c.arguments.release(false)
	c.loads.Leave()
	c.loads.Lower(0)
	c.setBlocked(false)
	c.SetMonitoring(false)
	c.server.clients.remove(c)
	c.Wire.Close()
}

// CloseBy ends the connection, after the reply if it is the one that asks.
func (c *Conn) CloseBy(by *Conn) {
	if c == by {
		c.Quit()
	} else {
		c.Wire.Kill()
	}
}

// Quit has a Barrier's Handler end the connection, once all before it is answered.
func (c *Conn) Quit() { c.Wire.Quitting = true }

// DB is the selected database.
func (c *Conn) DB() int { return int(c.Client.DB.Load()) }

// Store is the connection's conversation with the store.
func (c *Conn) Store() store.Conn { return c.store }

// IsNested reports whether the running Handler was called from a transaction or script.
func (c *Conn) IsNested() bool { return c.nested }

// SetMonitoring starts or ends MONITOR.
func (c *Conn) SetMonitoring(on bool) {
	if c.Wire.Monitoring.Swap(on) != on {
		c.server.observer.SetMonitor(&c.Client, on)
	}
}

func (c *Conn) setBlocked(blocked bool) {
	if c.Wire.Blocked.Load() == blocked {
		return
	}
	c.Wire.Blocked.Store(blocked)
	if blocked {
		c.server.stats.Blocked.Add(1)
	} else {
		c.server.stats.Blocked.Add(-1)
	}
}

// Go finishes a Handler's command on another goroutine, while the connection keeps reading.
// The command must be a Barrier that is refused in transactions and scripts.
// The context ends with the connection.
func (c *Conn) Go(work func(ctx context.Context, out *resp.Writer) error) {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{cancel: cancel, out: resp.Writer{RESP3: c.Wire.Out.RESP3}}
	c.task = t
	c.server.running.Go(func() {
		defer cancel()
		t.err = work(ctx, &t.out)
		t.done.Store(true)
		c.Wire.Wake()
	})
}

type task struct {
	cancel context.CancelFunc
	out    resp.Writer
	err    error
	done   atomic.Bool
}

// session is a Conn as its wire.Conn and its recorder see it.
type session Conn

var pipelines = sync.Pool{New: func() any { return new(pipeline) }}

func (s *session) AcquireBuffers(fresh bool) *wire.Buffers {
	if fresh {
		s.pipeline = new(pipeline)
	} else {
		s.pipeline, _ = pipelines.Get().(*pipeline)
	}
	return &s.buffers
}

func (s *session) ReleaseBuffers(reuse bool) {
	if reuse {
		pipelines.Put(s.pipeline)
	}
	s.pipeline = nil
}

func (s *session) Pending() wire.Pending {
	// One that waits its turn to be parsed counts as queued. Were the connection throttled, all behind it would wait too.
	queued := len(s.queue) > 0 || s.loads.IsWaiting()
	return wire.Pending{Queued: queued, InMulti: s.tx.open, Bytes: s.parsedBytes, MultiBytes: s.tx.bytes, ExecBytes: s.tx.committed}
}

func (s *session) AbortTransaction() {
	if s.tx.open {
		s.tx.abort(errExecFull)
		s.args = nil // they point into the input
	}
}

func (s *session) Work() (relaying bool) { return (*Conn)(s).work() }
func (s *session) OnKill()               { s.server.clients.remove((*Conn)(s)) }
func (s *session) Name() string          { return s.identity.Load().Name }
func (s *session) Address() string       { return s.Wire.Socket.RemoteAddress() }
func (s *session) UnixPath() string      { return s.Wire.Socket.UnixPath() }
