package commands

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

func ping(c *proxy.Conn, args [][]byte) error {
	switch {
	case len(args) > 2:
		return resp.WrongArity("ping")
	case c.Client.Subscribed.Load() && !c.Out.RESP3:
		c.Out.Command([]byte("pong"), append(args, nil)[1])
	case len(args) == 2:
		c.Out.Bulk(args[1])
	default:
		c.Out.Status("PONG")
	}
	return nil
}

func echo(c *proxy.Conn, args [][]byte) error {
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
	version, isNumber := resp.ParseInt(args[1])
	if !isNumber {
		return o, resp.Error("ERR Protocol version is not an integer or out of range")
	}
	if version != 2 && version != 3 {
		return o, resp.Error("NOPROTO unsupported protocol version")
	}
	o.version = version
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

func hello(c *proxy.Conn, args [][]byte) error {
	o, err := parseHello(args)
	if err == nil && o.credentials != nil {
		err = logIn(c, o.credentials[0], o.credentials[1])
	}
	if err != nil {
		return err
	}
	if !c.Login.IsAuthenticated() {
		return resp.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if o.name != nil {
		c.EditIdentity(func(id *proxy.Identity) { id.Name = string(o.name[0]) })
	}
	if o.version != 0 {
		setProtocol(c, o.version == 3)
	}
	out := c.Out
	out.Map(7)
	out.Texts("server", "redis", "version", command.RedisVersion, "proto")
	out.Int(c.Protocol())
	out.Texts("id")
	out.Int64(c.Client.ID)
	out.Texts("mode", "standalone", "role", "master", "modules")
	out.Array(0)
	return nil
}

func setProtocol(c *proxy.Conn, resp3 bool) {
	c.Wire.Out.RESP3 = resp3
	c.Client.RESP3.Store(resp3)
}

func reset(c *proxy.Conn, _ [][]byte) error {
	c.Store().Reset()
	c.SetMonitoring(false)
	c.Client.DrainPushes(c.Out)
	setProtocol(c, false)
	c.Replies = proxy.RepliesOn
	c.Wire.NoEvict.Store(false)
	c.Client.NoTouch.Store(false)
	c.Login.Reset()
	c.EditIdentity(func(id *proxy.Identity) { id.Name = "" })
	c.Out.Status("RESET")
	return nil
}

func quit(c *proxy.Conn, _ [][]byte) error {
	c.Quit()
	return ok(c, nil)
}

func (h handlers) auth(c *proxy.Conn, args [][]byte) error {
	c.Out.OK()
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		return logIn(c, args[1], args[2])
	case !h.server.ACL.Users.Default.Rules().NeedsPassword():
		return resp.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return logIn(c, []byte(acl.DefaultName), args[1])
}

// logIn ends a connection whose subscriptions the new user may not have.
func logIn(c *proxy.Conn, name, password []byte) error {
	err := c.Login.LogIn(string(name), password)
	if err == nil && c.Client.Subscribed.Load() && !c.Login.MayListen() {
		c.Quit()
	}
	return err
}
