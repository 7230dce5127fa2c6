package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

// Access says who may connect and what they may run.
type Access struct {
	// Users must include the default user. If there are none, anyone may do anything.
	Users map[string]*acl.Rules
	// Disabled commands, with their subcommands, are unknown to everyone.
	Disabled []*command.Spec
	// OpenToAll lets other machines connect even while the default user needs no password.
	OpenToAll bool
	// OpaqueScripts says that the store runs scripts without asking Host.Admit about their commands.
	OpaqueScripts bool
}

// Refusals counts the requests and logins that were refused for a reason.
func (s *Server) Refusals(reason acl.Reason) int64 { return s.ACL.Log.Counts[reason].Load() }

// Permits reports whether a name and password would log a client in, and it could then make the request.
func (s *Server) Permits(name, password string, args ...[]byte) bool {
	user, _ := s.ACL.Users.LogIn(name, []byte(password))
	spec, err := s.Commands.Find(args)
	return user != nil && err == nil && spec.Accepts(len(args)) && user.Check(spec, args) == nil
}

// ReplaceUsers makes these the only users, as Access.Users does at the start.
func (s *Server) ReplaceUsers(users map[string]*acl.Rules) {
	s.ACL.Users.Replace(users)
	s.EnforceRules(nil)
}

// EnforceRules follows a change of users, by a client or by nobody. It ends the connections that have
// lost their user or a channel, and has those that are blocked look at their rights again.
func (s *Server) EnforceRules(by *Conn) {
	for _, c := range s.Conns() {
		switch {
		case !c.Login.IsRestricted():
		case c.Login.User().Removed() || !c.Login.MayListen():
			c.CloseBy(by)
		case c.Wire.Busy.Load():
			c.Wire.Wake()
		}
	}
}

// restrictions are the states of a connection in which it may run only some commands. They change only as commands
// run, so a batch reads them once, and most requests then cost one comparison.
type restrictions struct{ unauthenticated, byACL, subscribed, monitoring bool }

func (c *Conn) restrictions() restrictions {
	return restrictions{
		unauthenticated: !c.Login.IsAuthenticated(), byACL: c.Login.IsRestricted(),
		subscribed: c.Client.Subscribed.Load() && !c.Wire.Out.RESP3, monitoring: c.Wire.Monitoring.Load(),
	}
}

// check makes sure that a client under these restrictions may make a request.
func (r restrictions) check(login *acl.Login, spec *command.Spec, args [][]byte) error {
	if r.unauthenticated && !spec.Is(command.NoAuth) {
		return resp.Error("NOAUTH Authentication required.")
	}
	switch err := login.Authorize(spec, args); {
	case err != nil:
		return err
	case r.subscribed && !spec.Is(command.WhileSubscribed):
		return resp.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", spec.Name)
	case r.monitoring && spec.Is(command.ReadOnly|command.Write|command.MayReplicate):
		return resp.Error("ERR Replica can't interact with the keyspace")
	}
	return nil
}

// check finds the command of a request outside a batch, and makes sure that this client may run it now.
// The command is returned with the error too, if it is known.
func (c *Conn) check(args [][]byte) (*command.Spec, error) {
	spec, err := c.server.Commands.lookUp(args, c.Login.IsAuthenticated())
	if err == nil {
		err = c.restrictions().check(&c.Login, spec, args)
	}
	return spec, err
}

// noteSubscriptions follows a command that changes them and is about to run, or may run if it is not certain.
func (c *Conn) noteSubscriptions(call *store.Call, certain bool) {
	if changesSubscriptions(call.Spec) && !c.Login.NoteSubscriptions(call.Spec, call.Args, certain) {
		c.Wire.Kill()
	}
}

// reauthorizeBlocked has the store end a wait whose right has been lost, and reports whether it must be asked to.
func (c *Conn) reauthorizeBlocked(call *store.Call) (revoked bool) {
	if call.Abort != nil {
		return false
	}
	err := c.Login.Authorize(call.Spec, call.Args)
	if err != nil {
		abortBlocked(call, err)
	}
	return c.Login.LogRefusal(err, acl.AtTopLevel)
}
