package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var connectionCommands = map[*command.Spec]Handler{
	command.Ping:  (*Conn).ping,
	command.Echo:  (*Conn).echo,
	command.Auth:  (*Conn).auth,
	command.Hello: (*Conn).hello,
	command.Reset: (*Conn).reset,
	command.Quit:  (*Conn).quit,
}

func (c *Conn) ping(args [][]byte) error {
	switch {
	case len(args) > 2:
		return resp.WrongArity("ping")
	case c.client.Subscribed.Load() && !c.Out.RESP3:
		c.Out.Command([]byte("pong"), append(args, nil)[1])
	case len(args) == 2:
		c.Out.Bulk(args[1])
	default:
		c.Out.Status("PONG")
	}
	return nil
}

func (c *Conn) echo(args [][]byte) error {
	c.Out.Bulk(args[1])
	return nil
}

type helloOptions struct {
	version           int64 // 0 keeps the protocol
	credentials, name [][]byte
}

func parseHello(args [][]byte) (o helloOptions, err error) {
	if len(args) == 1 {
		return o, nil
	}
	var ok bool
	if o.version, ok = resp.ParseInt(args[1]); !ok {
		return o, resp.Error("ERR Protocol version is not an integer or out of range")
	}
	if o.version != 2 && o.version != 3 {
		return o, resp.Error("NOPROTO unsupported protocol version")
	}
	for words := args[2:]; len(words) > 0 && err == nil; {
		switch {
		case resp.Is(words[0], "auth") && len(words) >= 3:
			o.credentials, words = words[1:3], words[3:]
		case resp.Is(words[0], "setname") && len(words) >= 2:
			o.name, words, err = words[1:2], words[2:], checkName(words[1])
		default:
			err = resp.Errorf("ERR Syntax error in HELLO option '%s'", words[0])
		}
	}
	return o, err
}

func (c *Conn) hello(args [][]byte) error {
	o, err := parseHello(args)
	if err == nil && o.credentials != nil {
		err = c.logIn(o.credentials[0], o.credentials[1])
	}
	if err != nil {
		return err
	}
	if !c.authenticated {
		return resp.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if o.name != nil {
		c.editIdentity(func(id *identity) { id.name = string(o.name[0]) })
	}
	if o.version != 0 {
		c.setProtocol(o.version == 3)
	}
	out := c.Out
	out.Map(7)
	out.Texts("server", "redis", "version", command.RedisVersion, "proto")
	out.Int(c.protocol())
	out.Texts("id")
	out.Int64(c.client.ID)
	out.Texts("mode", "standalone", "role", "master", "modules")
	out.Array(0)
	return nil
}

func (c *Conn) setProtocol(resp3 bool) {
	c.out.RESP3 = resp3
	c.client.RESP3.Store(resp3)
}

func (c *Conn) protocol() int {
	if c.client.RESP3.Load() {
		return 3
	}
	return 2
}

func (c *Conn) reset([][]byte) error {
	c.store.Reset()
	c.setMonitoring(false)
	c.client.DrainPushes(c.Out)
	c.setProtocol(false)
	c.replies = repliesOn
	c.noEvict.Store(false)
	c.client.NoTouch.Store(false)
	c.subscriptions.clear()
	c.logOut()
	c.editIdentity(func(id *identity) { id.name = "" })
	c.Out.Status("RESET")
	return nil
}

func (c *Conn) quit([][]byte) error {
	c.quitting = true
	c.Out.OK()
	return nil
}
