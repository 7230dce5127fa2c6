package proxy

import (
	"slices"
	"sync/atomic"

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
	command.ClientKill:    (*Conn).clientKill,
	command.ClientPause:   (*Conn).clientPause,
	command.ClientUnpause: (*Conn).clientUnpause,
	command.ClientReply:   (*Conn).clientReply,
	command.ClientNoEvict: (*Conn).clientNoEvict,
	command.ClientNoTouch: (*Conn).clientNoTouch,
}

// identity is what a client says of itself. It is replaced whole, so that others can read it.
type identity struct{ name, library, libraryVersion string }

func (c *Conn) editIdentity(edit func(*identity)) {
	id := *c.identity.Load()
	before := id.name
	edit(&id)
	c.identity.Store(&id)
	if remote := c.server.backend.Remote; remote != nil && id.name != before {
		remote.NameClient(c.client.ID, c.remoteAddress(), id.name, c.opened)
	}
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

func (c *Conn) clientNoEvict(args [][]byte) error { return c.setSwitch(&c.noEvict, args[2]) }

func (c *Conn) clientNoTouch(args [][]byte) error { return c.setSwitch(&c.client.NoTouch, args[2]) }

func (c *Conn) setSwitch(state *atomic.Bool, word []byte) error {
	on := resp.Is(word, "on")
	if !on && !resp.Is(word, "off") {
		return resp.ErrSyntax
	}
	state.Store(on)
	c.Out.OK()
	return nil
}
