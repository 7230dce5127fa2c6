package proxy

import (
	"maps"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

// subscriptions is what a client has asked to hear, whichever store serves it, so that a change in
// its rules can be enforced. It may hold more than the store does, and never less.
type subscriptions struct {
	mu     sync.Mutex
	topics map[topic]bool
}

type topic struct {
	by   *command.Spec // the command that subscribes to it
	name string
}

var subscribesWith = map[*command.Spec]*command.Spec{
	command.Unsubscribe: command.Subscribe, command.PUnsubscribe: command.PSubscribe, command.SUnsubscribe: command.SSubscribe,
}

// noteSubscriptions follows a command that changes them and is about to run, or may run if it is not certain.
func (c *Conn) noteSubscriptions(call *store.Call, certain bool) {
	s := &c.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	switch by := subscribesWith[call.Spec]; {
	case by == nil:
		if s.topics == nil {
			s.topics = map[topic]bool{}
		}
		for _, name := range call.Args[1:] {
			s.topics[topic{call.Spec, string(name)}] = true
		}
		if c.authorize(call.Spec, call.Args) != nil { // the rules changed just now, too early to see these topics
			c.Kill()
		}
	case !certain:
	case len(call.Args) == 1:
		maps.DeleteFunc(s.topics, func(t topic, _ bool) bool { return t.by == by })
	default:
		for _, name := range call.Args[1:] {
			delete(s.topics, topic{by, string(name)})
		}
	}
}

func (s *subscriptions) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics = nil
}

func (s *subscriptions) allowedBy(rules *acl.Rules) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := range s.topics {
		if !rules.MayListen(t.name, t.by == command.PSubscribe) {
			return false
		}
	}
	return true
}
