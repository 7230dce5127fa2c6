package acl

import (
	"maps"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// A selector is a set of commands, with the keys and channels that they may be used on.
type selector struct {
	commands [command.MaxID]bool
	// firstArguments allows a command that is otherwise refused, as in +select|0.
	firstArguments map[command.ID][]string
	// fromAll and commandRules are how the commands were arrived at, for showing.
	fromAll      bool
	commandRules []string

	allKeys, allChannels bool
	keys                 []keyPattern
	channels             []string
}

type keyPattern struct {
	pattern string
	rights  rights
}

type rights uint8

const (
	mayRead rights = 1 << iota
	mayWrite
)

const (
	errUnknownCommand fault = "Unknown command or category name in ACL"
	errNestedArgument fault = "Allowing first-arg of a subcommand is not supported"
	errAfterAllKeys   fault = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. " +
		"Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannels fault = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. " +
		"Try 'resetchannels' to start with an empty list of channels"
)

func (s *selector) clone() *selector {
	c := *s
	c.firstArguments, c.commandRules = maps.Clone(s.firstArguments), slices.Clone(s.commandRules)
	c.keys, c.channels = slices.Clone(s.keys), slices.Clone(s.channels)
	return &c
}

func (s *selector) allowsEverything() bool {
	return s.allKeys && s.allChannels && !slices.Contains(s.commands[:len(command.All())], false)
}

func (s *selector) apply(rule string) error {
	switch word := strings.ToLower(rule); word {
	case "allkeys", "~*", "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case "allchannels", "&*", "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case "allcommands", "+@all", "nocommands", "-@all":
		s.fromAll, s.commandRules = word == "allcommands" || word == "+@all", nil
		s.allow(s.fromAll, func(*command.Spec) bool { return true })
	default:
		switch rule[0] {
		case '~', '%':
			return s.addKeys(rule)
		case '&':
			return s.addChannels(rule[1:])
		case '+', '-':
			return s.changeCommands(word)
		}
		return errSyntax
	}
	return nil
}

// HasSpaces reports whether text could not stand as one word among rules.
func HasSpaces(text string) bool { return strings.ContainsAny(text, " \t\r\n\v\f\x00") }

func (s *selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAllKeys
	}
	prefix, pattern, found := strings.Cut(rule, "~")
	letters := strings.ToUpper(strings.TrimPrefix(prefix, "%"))
	if !found || prefix == "%" || strings.Trim(letters, "RW") != "" || HasSpaces(pattern) {
		return errSyntax
	}
	at := slices.IndexFunc(s.keys, func(k keyPattern) bool { return k.pattern == pattern })
	if at < 0 {
		at, s.keys = len(s.keys), append(s.keys, keyPattern{pattern: pattern})
	}
	if prefix == "" || strings.Contains(letters, "R") {
		s.keys[at].rights |= mayRead
	}
	if prefix == "" || strings.Contains(letters, "W") {
		s.keys[at].rights |= mayWrite
	}
	return nil
}

func (s *selector) addChannels(pattern string) error {
	switch {
	case s.allChannels:
		return errAfterAllChannels
	case HasSpaces(pattern):
		return errSyntax
	case !slices.Contains(s.channels, pattern):
		s.channels = append(s.channels, pattern)
	}
	return nil
}

// changeCommands applies a rule that starts with + or -, and forgets earlier ones that it overrides.
func (s *selector) changeCommands(rule string) error {
	allow, name := rule[0] == '+', rule[1:]
	if categoryName, isCategory := strings.CutPrefix(name, "@"); isCategory {
		category := command.LookupCategory([]byte(categoryName))
		if category == 0 {
			return errUnknownCommand
		}
		s.allow(allow, func(spec *command.Spec) bool { return spec.Categories&category != 0 })
	} else if named := command.Named(name); named != nil {
		s.allow(allow, func(spec *command.Spec) bool { return spec == named || spec.Parent == named })
	} else if !allow {
		return errUnknownCommand
	} else if err := s.allowFirstArgument(name); err != nil {
		return err
	}
	s.commandRules = append(slices.DeleteFunc(s.commandRules, func(old string) bool {
		return old[1:] == name || strings.HasPrefix(old[1:], name+"|")
	}), rule)
	return nil
}

func (s *selector) allow(allowed bool, which func(*command.Spec) bool) {
	for _, spec := range command.All() {
		if which(spec) {
			s.commands[spec.ID] = allowed
			delete(s.firstArguments, spec.ID)
		}
	}
}

func (s *selector) allowFirstArgument(name string) error {
	bar := strings.LastIndexByte(name, '|')
	if bar < 0 {
		return errUnknownCommand
	}
	spec, argument := command.Named(name[:bar]), name[bar+1:]
	switch {
	case spec == nil:
		return errUnknownCommand
	case spec.Parent != nil:
		return errNestedArgument
	case argument == "" || HasSpaces(argument):
		return errSyntax
	case len(spec.Subcommands) > 0:
		return errUnknownCommand
	case s.firstArguments == nil:
		s.firstArguments = map[command.ID][]string{}
	}
	if known := s.firstArguments[spec.ID]; !slices.Contains(known, argument) {
		s.firstArguments[spec.ID] = append(slices.Clip(known), argument)
	}
	return nil
}
