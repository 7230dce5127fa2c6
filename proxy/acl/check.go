package acl

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Reason is what a request was refused for. Of several selectors' reasons the latest here is reported.
type Reason uint8

// The reasons.
const (
	allowed Reason = iota
	ForCommand
	ForKey
	ForAuth
	ForChannel
	// forSortPattern counts as ForKey, but has an error of its own.
	forSortPattern
)

var reasonNames = [...]string{ForCommand: "command", ForKey: "key", ForAuth: "auth", ForChannel: "channel"}

// Denial is a refusal of a request.
type Denial struct {
	Reason Reason
	User   string
	// Object is the command, key or channel.
	Object string
	reply  resp.Error
}

func (d *Denial) Error() string { return string(d.reply) }

// Unwrap returns the reply to the client, which names no key or channel.
func (d *Denial) Unwrap() error { return d.reply }

// Explain names what was refused.
func (d *Denial) Explain() string {
	verb := "access"
	if d.Reason == ForCommand {
		verb = "run"
	}
	return fmt.Sprintf("User %s has no permissions to %s the '%s' %s", d.User, verb, d.Object, reasonNames[d.Reason])
}

// Check returns nil if the user may make a request, whose arity must be right.
func (u *User) Check(spec *command.Spec, args [][]byte) *Denial {
	var reason Reason
	var index int
	for _, s := range u.Rules().selectors {
		switch why, at := s.check(spec, args); {
		case why == allowed:
			return nil
		case why > reason || why == reason && at > index:
			reason, index = why, at
		}
	}
	d := &Denial{Reason: reason, User: u.Name, Object: string(args[index])}
	switch reason {
	case ForCommand:
		d.Object = spec.Name
		d.reply = resp.Error("NOPERM " + d.Explain())
	case forSortPattern:
		d.Reason = ForKey
		d.reply = resp.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", bytes.ToUpper(args[index-1]))
	default:
		d.reply = resp.Error("NOPERM No permissions to access a " + reasonNames[reason])
	}
	return d
}

// check returns what the selector has against a request, and the index of the argument at fault.
func (s *selector) check(spec *command.Spec, args [][]byte) (_ Reason, index int) {
	if !s.commands[spec.ID] && !spec.Is(command.NoAuth) &&
		(len(args) < 2 || !slices.ContainsFunc(s.firstArguments[spec.ID], func(word string) bool { return resp.Is(args[1], word) })) {
		return ForCommand, 0
	}
	if !s.allKeys && len(spec.Keys) > 0 {
		var scratch [16]command.Key
		for _, key := range spec.AppendKeys(scratch[:0], args) {
			if !s.allowsKey(args[key.Index], rightsFor(key.Access)) {
				return ForKey, key.Index
			}
		}
		if spec == command.Sort || spec == command.SortRO {
			index = firstSortPattern(args)
			if index > 0 && !s.readsAllKeys() {
				return forSortPattern, index
			}
		}
	}
	for i, channel := range channelsOf(spec, args) {
		if !s.allowsChannel(channel, spec == command.PSubscribe) {
			return ForChannel, 1 + i
		}
	}
	return allowed, 0
}

// rightsFor is none for a command that uses only a key's type or size.
func rightsFor(access command.Access) (needed rights) {
	if access&command.Reads != 0 {
		needed |= mayRead
	}
	if access&(command.Inserts|command.Updates|command.Deletes) != 0 {
		needed |= mayWrite
	}
	return needed
}

func (s *selector) allowsKey(key []byte, needed rights) bool {
	return slices.ContainsFunc(s.keys, func(k keyPattern) bool {
		return k.rights&needed == needed && glob.Match(unsafex.Bytes(k.pattern), key)
	})
}

func (s *selector) readsAllKeys() bool {
	return slices.ContainsFunc(s.keys, func(k keyPattern) bool { return k.pattern == "*" && k.rights&mayRead != 0 })
}

// firstSortPattern finds an argument of SORT that can make it read any key, or returns 0.
func firstSortPattern(args [][]byte) int {
	for i := 2; i+1 < len(args); i++ {
		switch option := args[i]; {
		case resp.Is(option, "get"), resp.Is(option, "by") && bytes.ContainsRune(args[i+1], '*'):
			return i + 1
		case resp.Is(option, "by"), resp.Is(option, "store"):
			i++
		}
	}
	return 0
}

// channelsOf leaves unsubscribing out, which is always allowed.
func channelsOf(spec *command.Spec, args [][]byte) [][]byte {
	switch spec {
	case command.Publish, command.SPublish:
		return args[1:2]
	case command.Subscribe, command.SSubscribe, command.PSubscribe:
		return args[1:]
	}
	return nil
}

// allowsChannel takes a pattern only if it is one of the selector's own, letter for letter.
func (s *selector) allowsChannel(channel []byte, isPattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(pattern string) bool {
		return isPattern && pattern == string(channel) || !isPattern && glob.Match(unsafex.Bytes(pattern), channel)
	})
}

// MayListen reports whether a subscription may go on.
func (r *Rules) MayListen(channel string, isPattern bool) bool {
	return slices.ContainsFunc(r.selectors, func(s *selector) bool { return s.allowsChannel(unsafex.Bytes(channel), isPattern) })
}
