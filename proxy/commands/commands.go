// Package commands has the commands that the proxy answers itself, whichever store is behind it: those of
// a connection, CLIENT, CONFIG, ACL and a few about the server. To add one, list its handler in Register.
package commands

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

// handlers are those that need the server, and not only the connection.
type handlers struct{ server *proxy.Server }

// Register adds the commands to a server. It must come before Serve.
func Register(s *proxy.Server) {
	h := handlers{s}
	s.Handle(map[*command.Spec]proxy.Handler{
		command.Ping:  ping,
		command.Echo:  echo,
		command.Auth:  h.auth,
		command.Hello: hello,
		command.Reset: reset,
		command.Quit:  quit,

		command.ClientID:      clientID,
		command.ClientGetName: clientGetName,
		command.ClientSetName: clientSetName,
		command.ClientSetInfo: clientSetInfo,
		command.ClientInfo:    clientInfo,
		command.ClientList:    h.clientList,
		command.ClientKill:    h.clientKill,
		command.ClientPause:   h.clientPause,
		command.ClientUnpause: h.clientUnpause,
		command.ClientReply:   clientReply,
		command.ClientNoEvict: clientNoEvict,
		command.ClientNoTouch: clientNoTouch,

		command.ConfigGet:       h.configGet,
		command.ConfigSet:       h.configSet,
		command.ConfigResetStat: h.configResetStat,
		command.ConfigRewrite:   refusal("ERR Tiercel never writes to its config file; CONFIG SET lasts until it stops"),
		command.Monitor:         monitor,
		command.LatencyHistogram: func(c *proxy.Conn, args [][]byte) error {
			return s.Stats().WriteHistograms(c.Out, s.Commands.Catalog, args)
		},
		command.Time:          serverTime,
		command.Role:          constant("*3\r\n$6\r\nmaster\r\n:0\r\n*0\r\n"), // a primary that has never had a replica
		command.ModuleList:    constant("*0\r\n"),
		command.Cluster:       refuseCluster,
		command.ReadOnlyMode:  refuseCluster,
		command.ReadWriteMode: refuseCluster,

		command.ACLCat:     h.aclCat,
		command.ACLDelUser: h.aclDelUser,
		command.ACLDryRun:  h.aclDryRun,
		command.ACLGenPass: aclGenPass,
		command.ACLGetUser: h.aclGetUser,
		command.ACLList:    h.aclList,
		command.ACLLog:     h.aclLog,
		command.ACLSetUser: h.aclSetUser,
		command.ACLUsers:   h.aclUsers,
		command.ACLWhoAmI:  aclWhoAmI,
		command.ACLLoad:    refuseACLFile,
		command.ACLSave:    refuseACLFile,
	})
	for spec, run := range s.Observer().Commands() {
		s.Handle(map[*command.Spec]proxy.Handler{spec: func(c *proxy.Conn, args [][]byte) error { return run(c.Out, args) }})
	}
}

// ok answers OK, unless there is an error.
func ok(c *proxy.Conn, err error) error {
	c.Out.OK()
	return err
}

// constant is the handler of a command whose encoded reply never changes.
func constant(reply string) proxy.Handler {
	return func(c *proxy.Conn, _ [][]byte) error {
		c.Out.Raw([]byte(reply))
		return nil
	}
}

// refusal is the handler of a command that is known and never served.
func refusal(err resp.Error) proxy.Handler { return func(*proxy.Conn, [][]byte) error { return err } }

// optionalNumber reads the one argument that a subcommand may have.
func optionalNumber(args [][]byte, otherwise int64) (int64, error) {
	switch len(args) {
	case 2:
		return otherwise, nil
	case 3:
		if n, isNumber := resp.ParseInt(args[2]); isNumber {
			return n, nil
		}
		return 0, resp.ErrNotInteger
	}
	return 0, resp.WrongUsage(args)
}
