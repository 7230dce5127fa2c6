package proxy

import (
	"cmp"
	"fmt"
	"time"
)

// Identity is what a client says of itself. It is replaced whole, so that others can read it.
type Identity struct{ Name, Library, LibraryVersion string }

func (c *Conn) Identity() Identity { return *c.identity.Load() }

// EditIdentity also makes a new name known to the other sidecars.
func (c *Conn) EditIdentity(edit func(*Identity)) {
	id := c.Identity()
	before := id.Name
	edit(&id)
	c.identity.Store(&id)
	if remote := c.server.Remote; remote != nil && id.Name != before {
		remote.NameClient(c.Client.ID, c.Wire.Socket.RemoteAddress(), id.Name, c.Opened)
	}
}

// Protocol is the version of RESP that the client speaks.
func (c *Conn) Protocol() int {
	if c.Client.RESP3.Load() {
		return 3
	}
	return 2
}

// String returns the connection's line in CLIENT LIST. Any goroutine may call it. Arguments
// point into the input and replies share one buffer, so the fields for Redis's other buffers are 0.
func (c *Conn) String() string {
	id, client, socket, info := c.Identity(), &c.Client, &c.Wire.Socket, c.Wire.Info()
	lastCommand, events, redirect := "NULL", "r", int64(-1)
	if spec := c.lastCommand.Load(); spec != nil {
		lastCommand = spec.Name
	}
	if c.Wire.HasQueuedOutput() {
		events = "rw"
	}
	if client.Tracking.Load() {
		redirect = client.Redirect.Load()
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=%d argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=%s cmd=%s user=%s redir=%d resp=%d "+
		"lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		client.ID, socket.RemoteAddress(), socket.LocalAddress(), socket.Descriptor(), id.Name, time.Since(c.Opened)/time.Second, info.Idle/time.Second, c.flags(),
		client.DB.Load(), client.Channels.Load(), client.Patterns.Load(), client.ShardChannels.Load(), c.queuedInTx.Load()-1, client.Watched.Load(),
		info.Unparsed, info.Room, info.Multi, info.OutputChunks, info.Output, info.Total, events, lastCommand, c.Login.User().Name, redirect, c.Protocol(),
		id.Library, id.LibraryVersion, info.BytesIn, info.BytesOut, c.recorder.Commands())
}

func (c *Conn) flags() string {
	var flags []byte
	client := &c.Client
	for i, set := range [...]bool{
		c.Wire.Monitoring.Load(), client.Subscribed.Load(), c.queuedInTx.Load() > 0, c.Wire.Blocked.Load(),
		client.Tracking.Load(), client.BrokenRedirect.Load(), client.Broadcast.Load(), c.Wire.Socket.UnixPath() != "", c.Wire.NoEvict.Load(), client.NoTouch.Load(),
	} {
		if set {
			flags = append(flags, "OPxbtRBUeT"[i])
		}
	}
	return cmp.Or(string(flags), "N")
}

// ClientSummary describes the open connections.
type ClientSummary struct {
	Subscribers, Watching       int
	LargestInput, LargestOutput int64
}

// ClientSummary looks at every connection.
func (s *Server) ClientSummary() (summary ClientSummary) {
	for _, c := range s.clients.appendTo(nil) {
		if c.Client.Subscribed.Load() {
			summary.Subscribers++
		}
		if c.Client.Watched.Load() > 0 {
			summary.Watching++
		}
		info := c.Wire.Info()
		summary.LargestInput = max(summary.LargestInput, info.Unparsed+info.Room)
		summary.LargestOutput = max(summary.LargestOutput, info.Output)
	}
	return summary
}
