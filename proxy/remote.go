package proxy

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const (
	// In one wait of so many the connection keeps reading, to learn whether the client sends more meanwhile.
	readEvery = 64
	// If it does, the connection keeps reading for so many waits.
	eagerWaits = 1024
)

// upstreamWait is a connection's state before a remote store.
type upstreamWait struct {
	// awaiting is set while the first call waits for the store's server.
	awaiting     bool
	waits, eager uint16
}

func (h *host) HangUp() { (*Conn)(h).Kill() }

func (h *host) Configure(call *store.Call, out *resp.Writer) error {
	h.Out = out
	return configCommands[call.Spec]((*Conn)(h), call.Args)
}

// yieldToRemote drops the handlers of the commands that a remote store relays.
func (s *Server) yieldToRemote() {
	if s.backend.Remote == nil {
		return
	}
	for _, spec := range command.All() {
		if s.store.Serves(spec) {
			s.handlers[spec.ID] = nil
		}
	}
}

// findForeign asks a remote store about a command that the table lacks. If there is none such, the error is unknown.
func (c *Conn) findForeign(args [][]byte, unknown error) (*command.Spec, error) {
	remote := c.server.backend.Remote
	if remote == nil || !c.authenticated || c.server.disablesRequest(args) {
		return nil, unknown
	}
	if listed := command.Lookup(args[0]); listed != nil && (!c.server.known[listed.ID] || len(args) < 2 || listed.Subcommand(args[1]) != nil) {
		return nil, unknown // it is not served
	}
	spec, err := remote.Describe(args)
	// The server may have renamed a command that is disabled.
	if spec == nil && err == nil || spec != nil && c.server.disablesName(spec.Name) {
		return nil, unknown
	}
	return spec, err
}

func (s *Server) disablesRequest(args [][]byte) bool {
	return slices.ContainsFunc(s.access.Disabled, func(disabled *command.Spec) bool {
		first, second, nested := strings.Cut(disabled.Name, "|")
		return strings.EqualFold(unsafex.String(args[0]), first) && (!nested || len(args) > 1 && strings.EqualFold(unsafex.String(args[1]), second))
	})
}

func (s *Server) disablesName(name string) bool {
	parent, _, _ := strings.Cut(name, "|")
	return slices.ContainsFunc(s.access.Disabled, func(disabled *command.Spec) bool { return disabled.Name == name || disabled.Name == parent })
}

// relayMore hands the store the requests behind those that it is relaying, and reports whether the connection must wait.
func (c *Conn) relayMore() (parked bool) {
	queued := len(c.queue)
	c.parseRequests(lookaheadCalls)
	c.awaiting = len(c.queue) == queued
	return c.awaiting
}

// shouldWaitForUpstream reports whether the connection waits for the store's server without reading. That saves
// most clients two system calls, as they send nothing until they are answered, and it makes a slow
// server slow its clients down instead of filling memory.
func (c *Conn) shouldWaitForUpstream(drained bool) bool {
	if !c.awaiting || c.mustDrain() || len(c.in.unparsed()) >= largestRead {
		return c.awaiting
	}
	if c.eager > 0 {
		c.eager--
		return false
	}
	c.waits++
	return drained && c.waits%readEvery != 1
}

// waitForUpstream blocks on a channel, so that Wake need not interrupt a wait for the socket.
func (c *Conn) waitForUpstream() {
	if c.waitingForUpstream.Store(true); !c.woken.Load() {
		<-c.wakeups
	}
	c.waitingForUpstream.Store(false)
	c.woken.Store(false)
}

// workAndRelay is work for a connection that has just read.
func (c *Conn) workAndRelay(received int, drained bool) (answered bool) {
	if c.awaiting && received > 0 {
		c.eager = eagerWaits
	}
	for answered = c.work(); c.awaiting && !c.killed.Load() && c.shouldWaitForUpstream(drained); answered = c.work() {
		c.waitForUpstream()
	}
	if c.server.backpressure != nil {
		c.throttle()
	}
	return answered
}
