package acl

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Login is one client's standing: its user, and the subscriptions that a change of rules may end.
// Only the client's goroutine may change it or call IsAuthenticated.
type Login struct {
	control *Control
	client  fmt.Stringer // describes it in the Log
	parser  *resp.Parser
	user    atomic.Pointer[User]

	mu sync.Mutex
	// topics is what the client has asked to hear, whichever store serves it. It may hold more than the store does, and never less.
	topics map[topic]bool
}

type topic struct {
	by   *command.Spec // the command that subscribes to it
	name string
}

var subscribesWith = map[*command.Spec]*command.Spec{
	command.Unsubscribe: command.Subscribe, command.PUnsubscribe: command.PSubscribe, command.SUnsubscribe: command.SSubscribe,
}

// Init must come first. It keeps the parser's limits for an unauthenticated client in step.
func (l *Login) Init(control *Control, client fmt.Stringer, parser *resp.Parser) {
	l.control, l.client, l.parser = control, client, parser
	l.Reset()
}

// Reset returns to the default user and no subscriptions.
func (l *Login) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	user := l.control.Users.Default
	l.user.Store(user)
	l.parser.Unauthenticated, l.topics = !user.Rules().IsOpen(), nil
}

// LogIn changes the user, or logs the refusal.
func (l *Login) LogIn(name string, password []byte) error {
	user, denial := l.control.Users.LogIn(name, password)
	if denial != nil {
		l.LogRefusal(denial, AtTopLevel)
		return denial
	}
	l.user.Store(user)
	l.parser.Unauthenticated = false
	return nil
}

func (l *Login) User() *User           { return l.user.Load() }
func (l *Login) IsAuthenticated() bool { return !l.parser.Unauthenticated }

// IsRestricted reports whether Authorize can refuse anything.
func (l *Login) IsRestricted() bool { return !l.User().Rules().Unrestricted() }

const errOpaqueScript resp.Error = "NOPERM Scripts run on the upstream, where a user's rules cannot be enforced, " +
	"so only a user with ~* &* +@all may run them"

// Authorize checks a request, whose arity must be right, against the user's rules.
func (l *Login) Authorize(spec *command.Spec, args [][]byte) error {
	if !l.IsRestricted() {
		return nil
	}
	if denial := l.User().Check(spec, args); denial != nil {
		return denial
	}
	if l.control.opaqueScripts && spec.Group == command.GroupScripting && len(spec.Keys) > 0 {
		return errOpaqueScript
	}
	return nil
}

// LostInTransaction words Authorize's error for a queued command whose right was lost before the EXEC.
func LostInTransaction(err error) error {
	reason := "no permission to execute the command or subcommand"
	if denial, ok := errors.AsType[*Denial](err); ok && denial.Reason == ForKey {
		reason = "no permission to touch the specified keys"
	} else if ok && denial.Reason == ForChannel {
		reason = "no permission to access one of the channels used as arguments"
	}
	return resp.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: " + reason)
}

// The contexts of ACL LOG.
const (
	AtTopLevel    = "toplevel"
	InTransaction = "multi"
	InScript      = "lua"
)

// LogRefusal logs an error that is a refusal by the rules, and reports whether it was.
func (l *Login) LogRefusal(err error, context string) bool {
	denial, denied := errors.AsType[*Denial](err)
	if denied {
		l.control.Log.Add(denial, context, l.client.String())
	}
	return denied
}

// NoteSubscriptions follows a command that changes them and is about to run, or may run if it is not certain.
// It reports false if the rules changed just now, too early for MayListen to see these topics.
func (l *Login) NoteSubscriptions(spec *command.Spec, args [][]byte, certain bool) (allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch by := subscribesWith[spec]; {
	case by == nil:
		if l.topics == nil {
			l.topics = map[topic]bool{}
		}
		for _, name := range args[1:] {
			l.topics[topic{spec, string(name)}] = true
		}
		return l.Authorize(spec, args) == nil
	case !certain:
	case len(args) == 1:
		maps.DeleteFunc(l.topics, func(t topic, _ bool) bool { return t.by == by })
	default:
		for _, name := range args[1:] {
			delete(l.topics, topic{by, string(name)})
		}
	}
	return true
}

// MayListen reports whether the user's rules allow all of the client's subscriptions.
func (l *Login) MayListen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	rules := l.User().Rules()
	for t := range l.topics {
		if !rules.MayListen(t.name, t.by == command.PSubscribe) {
			return false
		}
	}
	return true
}
