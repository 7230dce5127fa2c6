package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
)

// A fakeStore keeps strings in a map, and logs each batch that it runs. BLPOP waits for a string.
type fakeStore struct {
	mu           sync.Mutex
	values       map[string]string
	batches      []string
	clients      []*store.Client
	expiryPaused atomic.Bool
	// answerOnAbort, if set, is the value that reaches a BLPOP just before it is aborted.
	answerOnAbort string
}

func (s *fakeStore) Open(client *store.Client) store.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = append(s.clients, client)
	return &fakeConn{fakeStore: s, client: client}
}

func (s *fakeStore) Serves(spec *command.Spec) bool {
	switch spec {
	case command.Get, command.Set, command.Del, command.BLPop, command.Subscribe, command.Exec, command.Discard:
		return true
	}
	return false
}

func (s *fakeStore) Capabilities() store.Capabilities {
	return store.Capabilities{PauseExpiry: s.expiryPaused.Store}
}

// takeBatches returns what has run since it was last called, with "|" between batches.
func (s *fakeStore) takeBatches() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	batches := strings.Join(s.batches, " | ")
	s.batches = nil
	return batches
}

type fakeConn struct {
	*fakeStore
	client *store.Client
}

func (c *fakeConn) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ran []string
	for ; done < len(calls); done++ {
		call := &calls[done]
		if c.probe(call) {
			stop = store.Missing
			break
		}
		if call.Spec == command.BLPop && call.Reply == nil && call.Abort == nil && c.values[string(call.Args[1])] == "" {
			stop = store.Waiting
			break
		}
		if call.Reply == nil {
			ran = append(ran, string(bytes.Join(call.Args, []byte(" "))))
		}
		c.run(call, call.Dependencies, out)
	}
	if ran != nil {
		c.batches = append(c.batches, strings.Join(ran, ", "))
	}
	return done, stop
}

// run takes the dependencies of the outermost call, since an EXEC has the loads of all its commands.
func (c *fakeConn) run(call *store.Call, deps []cache.KeyDependency, out *resp.Writer) {
	call.Result.Start = out.Len()
	switch {
	case call.Reply != nil:
		out.Raw(call.Reply)
	case call.Abort != nil && c.answerOnAbort != "":
		out.Text(c.answerOnAbort)
	case call.Abort != nil:
		out.Error(call.Abort)
		call.Result.Interrupted = call.Spec == command.BLPop
	case call.Spec == command.Exec:
		out.Array(len(call.Queued))
		for i := range call.Queued {
			c.run(&call.Queued[i], deps, out)
			c.client.Host.Record(&call.Queued[i], out.Buf[call.Queued[i].Result.Start:], false)
		}
	case call.Spec == command.Get || call.Spec == command.BLPop:
		value, found := c.values[string(call.Args[1])]
		for i := range deps {
			if !found && deps[i].Load != nil && bytes.Equal(deps[i].Key, call.Args[1]) {
				value, found = string(deps[i].Load.Value.Text), true
			}
		}
		out.BulkOrNull([]byte(value), found)
	case !c.Serves(call.Spec):
		if err := c.client.Host.Run(call, out); err != nil {
			out.Error(err)
		}
	default:
		switch call.Spec {
		case command.Set:
			c.values[string(call.Args[1])] = string(call.Args[2])
		case command.Del:
			delete(c.values, string(call.Args[1]))
		case command.Subscribe:
			c.client.Subscribed.Store(true)
		}
		out.OK()
	}
	call.Result.End = out.Len()
}

func (c *fakeConn) probe(call *store.Call) (missing bool) {
	for i := range call.Dependencies {
		dep := &call.Dependencies[i]
		_, found := c.values[string(dep.Key)]
		dep.Missing = dep.Loads && !found && (dep.Load == nil || !dep.Load.Done() || dep.Load.Err != nil)
		missing = missing || dep.Missing
	}
	return missing
}

func (c *fakeConn) Probe(calls []store.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range calls {
		c.probe(&calls[i])
	}
}

func (*fakeConn) Stats() store.Stats      { return store.Stats{} }
func (*fakeConn) ResetStats()             {}
func (*fakeConn) Exclusively(work func()) { work() }
func (*fakeConn) Reset()                  {}
func (*fakeConn) Close()                  {}

// A rig is a proxy before a fakeStore, with pipes for sockets.
type rig struct {
	*proxy.Server
	t        *testing.T
	store    *fakeStore
	accepted chan net.Conn
}

// withRig runs a test on synctest's fake clock.
func withRig(t *testing.T, readThrough store.ReadThrough, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, store: &fakeStore{values: map[string]string{}}, accepted: make(chan net.Conn)}
		log := slog.New(slog.NewTextHandler(failer{t}, &slog.HandlerOptions{Level: slog.LevelError}))
		r.Server = proxy.New(proxy.Options{Store: r.store, ReadThrough: readThrough, Log: log})
		commands.Register(r.Server)
		r.Serve(&pipeListener{accepted: r.accepted}, nil)
		defer r.Close()
		test(r)
	})
}

// A failer fails the test on what is logged, since the proxy survives a panic in a connection.
type failer struct{ t *testing.T }

func (f failer) Write(line []byte) (int, error) {
	f.t.Errorf("logged %s", line)
	return len(line), nil
}

// A halfClosable gives a pipe the CloseRead of a socket, which takes effect when the reader is next woken.
type halfClosable struct {
	net.Conn
	readClosed atomic.Bool
}

func (h *halfClosable) CloseRead() error {
	h.readClosed.Store(true)
	return nil
}

func (h *halfClosable) Read(buf []byte) (int, error) {
	if h.readClosed.Load() {
		return 0, io.EOF
	}
	return h.Conn.Read(buf)
}

type pipeListener struct {
	accepted chan net.Conn
	closing  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.accepted) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return nil }

func (r *rig) expectBatches(want string) {
	r.t.Helper()
	if got := r.store.takeBatches(); got != want {
		r.t.Fatalf("the store ran %q, want %q", got, want)
	}
}

type client struct {
	t    *testing.T
	conn net.Conn

	mu     sync.Mutex
	in     []byte
	closed bool
}

// dialStalled returns a client that does not read until it is told to.
func (r *rig) dialStalled() *client {
	ours, theirs := net.Pipe()
	r.accepted <- &halfClosable{Conn: theirs}
	r.t.Cleanup(func() { _ = ours.Close() })
	synctest.Wait()
	return &client{t: r.t, conn: ours}
}

func (r *rig) dial() *client {
	c := r.dialStalled()
	go c.read()
	return c
}

func (c *client) read() {
	for buf := make([]byte, 64<<10); !c.closed; {
		n, err := c.conn.Read(buf)
		c.mu.Lock()
		c.in, c.closed = append(c.in, buf[:n]...), err != nil
		c.mu.Unlock()
	}
}

// send writes requests, with ", " between them, in one piece, and waits until the proxy can do no more.
func (c *client) send(requests string) {
	var w resp.Writer
	for request := range strings.SplitSeq(requests, ", ") {
		w.Command(bytes.Fields([]byte(request))...)
	}
	_, _ = c.conn.Write(w.Buf) // a test sees a close in the replies
	synctest.Wait()
}

// received takes what has come, with spaces for line ends and "EOF" for a close.
func (c *client) received() string {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	text := strings.ReplaceAll(string(c.in), "\r\n", " ")
	c.in = nil
	if c.closed {
		text += "EOF"
	}
	return strings.TrimSpace(text)
}

func (c *client) expect(want string) {
	c.t.Helper()
	if got := c.received(); got != want {
		c.t.Fatalf("got %.300q, want %.300q", got, want)
	}
}

func (c *client) do(requests, want string) {
	c.t.Helper()
	c.send(requests)
	c.expect(want)
}

// counts lists the calls, refusals and failures of each command.
func (r *rig) counts() (text string) {
	for _, spec := range command.All() {
		if s := &r.Stats().Commands[spec.ID]; s.Calls.Load()+s.Rejected.Load() > 0 {
			text += fmt.Sprintf("%s=%d/%d/%d ", spec.Name, s.Calls.Load(), s.Rejected.Load(), s.Failed.Load())
		}
	}
	return strings.TrimSpace(text)
}
