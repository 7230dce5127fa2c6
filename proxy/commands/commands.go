// Package commands has the commands that the proxy answers itself, whichever store is behind it: those of
// a connection, CLIENT, CONFIG, ACL and a few about the server. To add one, list its handler in its family's table.
package commands

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

// Register adds the commands to a server. It must come before Serve.
func Register(s *proxy.Server) {
	s.Handle(connectionCommands{s.ACL().Users}.handlers())
	s.Handle(clientCommands{s}.handlers())
	s.Handle(serverCommands{s}.handlers())
	s.Handle(aclCommands{s, s.ACL().Users, &s.ACL().Log}.handlers())
	for spec, run := range s.Observer().Commands() {
		s.Handle(map[*command.Spec]proxy.Handler{spec: func(c *proxy.Conn, args [][]byte) error { return run(c.Out, args) }})
	}
}

// ok answers OK, unless there is an error.
func ok(c *proxy.Conn, err error) error {
	c.Out.OK()
	return err
}

// refusal is the handler of a command that is known and never served.
func refusal(err resp.Error) proxy.Handler { return func(*proxy.Conn, [][]byte) error { return err } }

// optionalNumber reads the one argument that a subcommand may have.
func optionalNumber(args [][]byte, otherwise int64) (int64, error) {
	switch len(args) {
	case 2:
		return otherwise, nil
	case 3:
		if n, ok := resp.ParseInt(args[2]); ok {
			return n, nil
		}
		return 0, resp.ErrNotInteger
	}
	return 0, resp.WrongUsage(args)
}

func words(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}
