// Package fakeredis is scripted Redis servers on in-memory connections, for unit tests of the upstream's packages.
// It uses no socket, so it runs on testing/synctest's clock. A Server answers handshakes and heartbeats
// itself, and leaves every other command to the test.
package fakeredis

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// HangUp is the reply that closes the connection in place of answering.
const HangUp = "hang up"

// The timings of Network.Options.
const (
	Timeout = time.Second
	MaxLag  = 400 * time.Millisecond
)

// A Network is some servers, by their addresses.
type Network struct {
	mu      sync.Mutex
	servers map[string]*Server
	shards  []string // nil unless they are a Cluster
}

// A Server is one process. It answers OK unless it has a handler.
type Server struct {
	Addr    string
	network *Network

	// The network's lock guards the rest.
	handler      func(c *Conn, command string) string
	down, frozen bool
	outputLimit  int
	conns        []*Conn
	log          []string
}

// A Conn is a server's end of one connection.
type Conn struct {
	ID   int
	sock net.Conn
}

// Send writes encoded replies or pushes.
func (c *Conn) Send(encoded string) { _, _ = io.WriteString(c.sock, encoded) }

// Server returns the one at an address, and makes it if there is none.
func (n *Network) Server(addr string) *Server {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.servers == nil {
		n.servers = map[string]*Server{}
	}
	if n.servers[addr] == nil {
		n.servers[addr] = &Server{Addr: addr, network: n}
	}
	return n.servers[addr]
}

// SetShards makes the servers a Cluster, whose slots are shared out evenly among these primaries.
func (n *Network) SetShards(addrs ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shards = addrs
}

// Dial connects to a server.
func (n *Network) Dial(addr string) (net.Conn, error) {
	s := n.Server(addr)
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.down {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	c := &Conn{ID: len(s.conns) + 1, sock: far}
	s.conns = append(s.conns, c)
	go s.serve(c)
	return near, nil
}

// Options leads to the upstream at a URL.
func (n *Network) Options(t *testing.T, url string) topology.Options {
	t.Helper()
	e, err := endpoint.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	return topology.Options{Endpoint: e, Dial: n.Dial, Timeout: Timeout, MaxLag: MaxLag, Log: slog.New(slog.DiscardHandler)}
}

// Router connects to the upstream at a URL until the test ends. Hooks that are nil do nothing.
func (n *Network) Router(t *testing.T, url string, hooks topology.Hooks) *pipeline.Router {
	t.Helper()
	for _, hook := range []*func(){&hooks.OnInvalidateAll, &hooks.OnSwap, &hooks.OnPrimariesChanged} {
		if *hook == nil {
			*hook = func() {}
		}
	}
	m := topology.NewMonitor(n.Options(t, url))
	m.Start(hooks)
	t.Cleanup(m.Close)
	synctest.Wait()
	return &pipeline.Router{Topology: m, Connections: 1}
}

func (s *Server) locked(work func()) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	work()
}

// Handle sets the function that gets each command, its words joined by spaces, and returns the encoded reply.
func (s *Server) Handle(handler func(c *Conn, command string) string) {
	s.locked(func() { s.handler = handler })
}

// Answer gives the next commands these replies, and repeats the last.
func (s *Server) Answer(replies ...string) {
	var next atomic.Int64
	s.Handle(func(*Conn, string) string { return replies[min(int(next.Add(1)), len(replies))-1] })
}

// SetDown closes the connections and refuses new ones, or stops doing so.
func (s *Server) SetDown(down bool) {
	s.locked(func() {
		s.down = down
		for i := 0; down && i < len(s.conns); i++ {
			_ = s.conns[i].sock.Close()
		}
	})
}

// Freeze makes the server read on, and never answer again.
func (s *Server) Freeze() { s.locked(func() { s.frozen = true }) }

// ShowOutputLimit sets what CONFIG GET says of the limit on an ordinary client's replies.
func (s *Server) ShowOutputLimit(bytes int) { s.locked(func() { s.outputLimit = bytes }) }

// Commands returns those that were left to the test since it last asked.
func (s *Server) Commands() (log []string) {
	s.locked(func() { log, s.log = s.log, nil })
	return log
}

func (s *Server) serve(c *Conn) {
	defer c.sock.Close()
	var pending []byte
	for buffer := make([]byte, 1<<16); ; {
		size, err := resp.ReplySize(pending)
		if err != nil {
			n, err := c.sock.Read(buffer)
			if err != nil {
				return
			}
			pending = append(pending, buffer[:n]...)
			continue
		}
		var words []string
		for _, word := range client.Reply(pending[:size]).Items() {
			words = append(words, word.Text())
		}
		pending = pending[size:]
		if reply := s.answer(c, strings.Join(words, " ")); reply == HangUp {
			return
		} else if reply != "" {
			c.Send(reply)
		}
	}
}

func (s *Server) answer(c *Conn, command string) (reply string) {
	var handler func(*Conn, string) string
	s.locked(func() {
		if s.frozen {
			return
		}
		reply = s.builtIn(c, command)
		if reply == "" {
			reply, handler, s.log = "+OK\r\n", s.handler, append(s.log, command)
		}
	})
	if handler != nil {
		return handler(c, command)
	}
	return reply
}

func (s *Server) builtIn(c *Conn, command string) string {
	var w resp.Writer
	switch shards, mode := s.network.shards, "standalone"; {
	case strings.HasPrefix(command, "HELLO"):
		if shards != nil {
			mode = "cluster"
		}
		client.Append(&w, client.Words{"server", "redis", "id", strconv.Itoa(c.ID), "mode", mode, "role", "master"})
	case strings.HasPrefix(command, "INFO"), command == "CLUSTER INFO", command == "PING":
		w.Text(fmt.Sprintf("#\r\nrun_id:%s\r\nmaster_replid:%[1]s\r\ncmdstat_hello:1\r\n", s.Addr))
	case command == "CONFIG GET maxmemory-clients", command == "CONFIG GET client-output-buffer-limit":
		client.Append(&w, client.Words{"client-output-buffer-limit", fmt.Sprintf("normal %d 0 0", s.outputLimit)})
	case command == "CLUSTER SLOTS":
		w.Array(len(shards))
		for i, addr := range shards {
			w.Array(3)
			w.Int(i * topology.SlotCount / len(shards))
			w.Int((i+1)*topology.SlotCount/len(shards) - 1)
			client.Append(&w, strings.Split(addr, ":"))
		}
	}
	return string(w.Buf)
}

// Invalidation is the push that tells of a change to some keys.
func Invalidation(keys ...string) string {
	w := resp.Writer{RESP3: true}
	w.Push(2)
	w.Text("invalidate")
	client.Append(&w, keys)
	return string(w.Buf)
}

// Call parses a command whose words are separated by spaces.
func Call(line string) *store.Call {
	args := bytes.Fields([]byte(line))
	spec := command.Lookup(args[0])
	for _, sub := range spec.Subcommands {
		if resp.Is(args[1], sub.Word()) {
			spec = sub
		}
	}
	return &store.Call{Request: store.Request{Spec: spec, Args: args}}
}

// A Host stands for the proxy, and records whether the store has hung up on its client.
type Host struct {
	store.Host
	HungUp atomic.Bool
}

// Wake implements store.Host.
func (*Host) Wake() {}

// Gone implements store.Host.
func (h *Host) Gone() bool { return h.HungUp.Load() }

// HangUp implements store.Host.
func (h *Host) HangUp() { h.HungUp.Store(true) }

// Record implements store.Host.
func (*Host) Record(*store.Call, []byte, bool) {}

// Client returns one that speaks RESP3.
func (h *Host) Client(id int64) *store.Client {
	c := &store.Client{ID: id, Host: h}
	c.RESP3.Store(true)
	return c
}

// Pushes returns the messages that a client has been sent, once all goroutines have come to rest.
func Pushes(c *store.Client) string {
	synctest.Wait()
	var w resp.Writer
	c.DrainPushes(&w)
	return string(w.Buf)
}
