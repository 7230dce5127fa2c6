package proxy

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var clientCommands = map[*command.Spec]Handler{
	command.ClientID:      (*Conn).clientID,
	command.ClientGetName: (*Conn).clientGetName,
	command.ClientSetName: (*Conn).clientSetName,
	command.ClientSetInfo: (*Conn).clientSetInfo,
	command.ClientInfo:    (*Conn).clientInfo,
	command.ClientList:    (*Conn).clientList,
}

// identity is what a client says of itself. It is replaced whole, so that others can read it.
type identity struct{ name, library, libraryVersion string }

func (c *Conn) editIdentity(edit func(*identity)) {
	id := *c.identity.Load()
	edit(&id)
	c.identity.Store(&id)
}

// isPlainWord reports whether text can stand in a line of CLIENT LIST.
func isPlainWord(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c < '!' || c > '~' })
}

func checkName(name []byte) error {
	if !isPlainWord(name) {
		return resp.Error("ERR Client names cannot contain spaces, newlines or special characters.")
	}
	return nil
}

func (c *Conn) clientID([][]byte) error {
	c.Out.Int64(c.client.ID)
	return nil
}

func (c *Conn) clientGetName([][]byte) error {
	name := c.identity.Load().name
	c.Out.BulkOrNull([]byte(name), name != "")
	return nil
}

func (c *Conn) clientSetName(args [][]byte) error {
	if err := checkName(args[2]); err != nil {
		return err
	}
	c.editIdentity(func(id *identity) { id.name = string(args[2]) })
	c.Out.OK()
	return nil
}

func (c *Conn) clientSetInfo(args [][]byte) error {
	attribute, value := args[2], args[3]
	switch isName := resp.Is(attribute, "lib-name"); {
	case !isName && !resp.Is(attribute, "lib-ver"):
		return resp.Errorf("ERR Unrecognized option '%s'", attribute)
	case !isPlainWord(value):
		return resp.Errorf("ERR %s cannot contain spaces, newlines or special characters.", attribute)
	case isName:
		c.editIdentity(func(id *identity) { id.library = string(value) })
	default:
		c.editIdentity(func(id *identity) { id.libraryVersion = string(value) })
	}
	c.Out.OK()
	return nil
}

func (c *Conn) clientInfo([][]byte) error {
	c.Out.Verbatim(c.describe())
	return nil
}

func (c *Conn) clientList(args [][]byte) error {
	if len(args) > 2 {
		return resp.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range c.server.Conns() {
		lines.WriteString(other.describe())
	}
	c.Out.Verbatim(lines.String())
	return nil
}

// describe returns the connection's line in CLIENT LIST. Any goroutine may call it.
func (c *Conn) describe() string {
	id, lastCommand := c.identity.Load(), "NULL"
	if spec := c.lastCommand.Load(); spec != nil {
		lastCommand = spec.Name
	}
	remote, local := c.addresses()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d multi=%d omem=%d cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		c.client.ID, remote, local, id.name, time.Since(c.opened)/time.Second, c.idle()/time.Second, c.flags(),
		c.client.DB.Load(), c.queuedInTx.Load()-1, c.backlog.bytes.Load(), lastCommand, defaultUser, c.protocol(), id.library, id.libraryVersion)
}

func (c *Conn) addresses() (remote, local string) {
	if socket, ok := c.socket.LocalAddr().(*net.UnixAddr); ok {
		return socket.Name + ":0", socket.Name + ":0"
	}
	return c.socket.RemoteAddr().String(), c.socket.LocalAddr().String()
}

func (c *Conn) flags() string {
	var flags []byte
	for i, set := range [...]bool{
		c.client.Subscribed.Load(), c.queuedInTx.Load() > 0, c.blocked.Load(), c.client.Tracking.Load(), c.socket.LocalAddr().Network() == "unix",
	} {
		if set {
			flags = append(flags, "PxbtU"[i])
		}
	}
	return cmp.Or(string(flags), "N")
}
