package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func (c *Conn) clientInfo([][]byte) error {
	c.Out.Verbatim(c.describe() + "\n")
	return nil
}

func (c *Conn) clientList(args [][]byte) error {
	var conns []*Conn
	var elsewhere []store.RemoteClient
	switch {
	case len(args) == 2:
		conns, elsewhere = c.server.Conns(), c.server.clientsElsewhere()
	case len(args) == 4 && resp.Is(args[2], "type"):
		isOfType, err := typeFilter(args[3])
		if err != nil {
			return err
		}
		conns = slices.DeleteFunc(c.server.Conns(), func(other *Conn) bool { return !isOfType(other) })
		elsewhere = slices.DeleteFunc(c.server.clientsElsewhere(), func(other store.RemoteClient) bool { return !resp.Is(args[3], remoteType(&other)) })
	case len(args) > 3 && resp.Is(args[2], "id"):
		var missing []int64
		for _, arg := range args[3:] {
			id, ok := resp.ParseInt(arg)
			if !ok {
				return resp.Error("ERR Invalid client ID")
			}
			if other := c.server.conn(id); other != nil {
				conns = append(conns, other)
			} else if id > c.server.lastID.Load() {
				missing = append(missing, id)
			}
		}
		if missing != nil {
			elsewhere = slices.DeleteFunc(c.server.clientsElsewhere(), func(other store.RemoteClient) bool { return !slices.Contains(missing, other.ID) })
		}
	default:
		return resp.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range conns {
		lines.WriteString(other.describe() + "\n")
	}
	for i := range elsewhere {
		lines.WriteString(describeRemote(&elsewhere[i]) + "\n")
	}
	c.Out.Verbatim(lines.String())
	return nil
}

func (s *Server) clientsElsewhere() []store.RemoteClient {
	if remote := s.backend.Remote; remote != nil {
		return remote.ClientsElsewhere()
	}
	return nil
}

func remoteType(client *store.RemoteClient) string {
	if client.Subscribed {
		return "pubsub"
	}
	return "normal"
}

// describeRemote has only the fields that other sidecars make known.
func describeRemote(client *store.RemoteClient) string {
	flags := "N"
	if client.Subscribed {
		flags = "P"
	}
	return fmt.Sprintf("id=%d addr=%s name=%s age=%d flags=%s db=%d sidecar=%s",
		client.ID, client.Addr, client.Name, max(time.Since(client.Opened), 0)/time.Second, flags, client.DB, client.Sidecar)
}

// describe returns the connection's line in CLIENT LIST. Any goroutine may call it. Arguments
// point into the input and replies share one buffer, so the fields for Redis's other buffers are 0.
func (c *Conn) describe() string {
	id, client, usage := c.identity.Load(), &c.client, &c.usage
	lastCommand, events, redirect := "NULL", "r", int64(-1)
	if spec := c.lastCommand.Load(); spec != nil {
		lastCommand = spec.Name
	}
	if c.outputQueue.active.Load() {
		events = "rw"
	}
	if client.Tracking.Load() {
		redirect = client.Redirect.Load()
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=%d argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=%s cmd=%s user=%s redir=%d resp=%d "+
		"lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		client.ID, c.remoteAddress(), c.localAddress(), c.descriptor(), id.name, c.age()/time.Second, c.idleTime()/time.Second, c.flags(),
		client.DB.Load(), client.Channels.Load(), client.Patterns.Load(), client.ShardChannels.Load(), c.queuedInTx.Load()-1, client.Watched.Load(),
		usage.unparsed.Load(), usage.room.Load(), usage.queued.Load(), c.outputQueue.length(), usage.output.Load(), connectionBytes+max(0, usage.total.Load()),
		events, lastCommand, c.user.Load().Name, redirect, c.protocol(),
		id.library, id.libraryVersion, c.bytesIn.Load(), c.bytesOut.Load(), c.commands.Load())
}

func (c *Conn) age() time.Duration { return time.Since(c.opened) }

func (c *Conn) isUnix() bool { return c.socket.LocalAddr().Network() == "unix" }

func (c *Conn) localAddress() string {
	if c.isUnix() {
		return c.socket.LocalAddr().String() + ":0"
	}
	return c.socket.LocalAddr().String()
}

func (c *Conn) remoteAddress() string {
	if c.isUnix() {
		return c.localAddress()
	}
	return c.socket.RemoteAddr().String()
}

func (c *Conn) descriptor() int {
	descriptor := noDescriptor
	c.withDescriptor(func(fd int) { descriptor = fd })
	return descriptor
}

func (c *Conn) flags() string {
	var flags []byte
	client := &c.client
	for i, set := range [...]bool{
		c.monitoring.Load(), client.Subscribed.Load(), c.queuedInTx.Load() > 0, c.blocked.Load(),
		client.Tracking.Load(), client.BrokenRedirect.Load(), client.Broadcast.Load(), c.isUnix(), c.noEvict.Load(), client.NoTouch.Load(),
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
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		if c.client.Subscribed.Load() {
			summary.Subscribers++
		}
		if c.client.Watched.Load() > 0 {
			summary.Watching++
		}
		summary.LargestInput = max(summary.LargestInput, c.usage.unparsed.Load()+c.usage.room.Load())
		summary.LargestOutput = max(summary.LargestOutput, c.usage.output.Load())
	}
	return summary
}
