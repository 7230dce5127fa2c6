package proxy

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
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

const errOpaqueScript resp.Error = "NOPERM Scripts run on the upstream, where a user's rules cannot be enforced, " +
	"so only a user with ~* &* +@all may run them"

// The contexts of ACL LOG.
const (
	atTopLevel    = "toplevel"
	inTransaction = "multi"
	inScript      = "lua"
)

func (s *Server) declareAccess() {
	const hidden = "(redacted)"
	if s.users = acl.NewUsers(); s.access.Users != nil {
		s.users.Replace(s.access.Users)
	}
	s.aclLog.MaxLen.Store(128)
	s.settings.Add(
		setting.Int("acllog-max-len", &s.aclLog.MaxLen, 0, 1<<20),
		setting.Fixed("acl-pubsub-default", "resetchannels", "a new user always starts without channels; give it allchannels"),
		setting.Setting{
			Name: "requirepass",
			Get: func() string {
				if s.users.Default.Rules().HasPassword() {
					return hidden
				}
				return ""
			},
			Parse: func(password string) (func(), error) {
				rule := ">" + password
				switch password {
				case hidden:
					return nil, errors.New("that is what CONFIG GET shows in the password's place")
				case "":
					rule = "nopass"
				}
				return func() { _ = s.users.Set(acl.DefaultName, "resetpass", rule) }, nil // the rules are valid
			},
		},
	)
}

// Refusals counts the requests and logins that were refused for a reason.
func (s *Server) Refusals(reason acl.Reason) int64 { return s.aclLog.Counts[reason].Load() }

// Permits reports whether a name and password would log a client in, and it could then make the request.
func (s *Server) Permits(name, password string, args ...[]byte) bool {
	user, _ := s.users.LogIn(name, []byte(password))
	spec, err := s.find(args)
	return user != nil && err == nil && spec.Accepts(len(args)) && user.Check(spec, args) == nil
}

// ReplaceUsers makes these the only users, as Access.Users does at the start.
func (s *Server) ReplaceUsers(users map[string]*acl.Rules) {
	s.users.Replace(users)
	s.enforceRules(nil)
}

// enforceRules follows a change of users, by a client or by nobody. It ends the connections that have
// lost their user or a channel, and has those that are blocked look at their rights again.
func (s *Server) enforceRules(by *Conn) {
	for _, c := range s.Conns() {
		switch user := c.user.Load(); {
		case user.Rules().Unrestricted():
		case user.Removed() || !c.subscriptions.allowedBy(user.Rules()):
			c.closeBy(by)
		case c.busy.Load():
			c.Wake()
		}
	}
}

// authorize checks a request against the client's rules.
func (c *Conn) authorize(spec *command.Spec, args [][]byte) error {
	user := c.user.Load()
	if user.Rules().Unrestricted() {
		return nil
	}
	if denial := user.Check(spec, args); denial != nil {
		return denial
	}
	if c.server.access.OpaqueScripts && spec.Group == command.GroupScripting && len(spec.Keys) > 0 {
		return errOpaqueScript
	}
	return nil
}

// logRefusal reports whether the error is a refusal by the rules.
func (c *Conn) logRefusal(err error, context string) bool {
	denial, denied := errors.AsType[*acl.Denial](err)
	if denied {
		c.server.aclLog.Add(denial, context, c.describe())
	}
	return denied
}

// reauthorizeQueued answers a command of a transaction whose right was lost before the EXEC.
func (c *Conn) reauthorizeQueued(call *store.Call) {
	err := c.authorize(call.Spec, call.Args)
	if err == nil {
		return
	}
	c.lastCommand.Store(command.Exec)
	c.logRefusal(err, inTransaction)
	reason := "no permission to execute the command or subcommand"
	if denial, ok := errors.AsType[*acl.Denial](err); ok && denial.Reason == acl.ForKey {
		reason = "no permission to touch the specified keys"
	} else if ok && denial.Reason == acl.ForChannel {
		reason = "no permission to access one of the channels used as arguments"
	}
	call.Reply = encodeError(resp.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: " + reason))
}

// reauthorizeBlocked has the store end a wait whose right has been lost, and reports whether it must be asked to.
func (c *Conn) reauthorizeBlocked(call *store.Call) (revoked bool) {
	if call.Abort != nil {
		return false
	}
	err := c.authorize(call.Spec, call.Args)
	if err != nil {
		abortBlocked(call, err)
	}
	return c.logRefusal(err, atTopLevel)
}

func (c *Conn) logIn(name, password []byte) error {
	user, denial := c.server.users.LogIn(string(name), password)
	if denial != nil {
		c.logRefusal(denial, atTopLevel)
		return denial
	}
	c.setUser(user, true)
	if c.client.Subscribed.Load() && !c.subscriptions.allowedBy(user.Rules()) {
		c.quitting = true
	}
	return nil
}

func (c *Conn) logOut() {
	user := c.server.users.Default
	c.setUser(user, user.Rules().IsOpen())
}

func (c *Conn) setUser(user *acl.User, authenticated bool) {
	c.user.Store(user)
	c.authenticated, c.parser.Unauthenticated = authenticated, !authenticated
}

func (c *Conn) auth(args [][]byte) error {
	c.Out.OK()
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		return c.logIn(args[1], args[2])
	case !c.server.users.Default.Rules().NeedsPassword():
		return resp.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return c.logIn([]byte(acl.DefaultName), args[1])
}
