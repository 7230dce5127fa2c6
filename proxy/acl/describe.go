package acl

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// String spells rules that make the same user again, as ACL LIST does.
func (r *Rules) String() string {
	words := r.flags()
	for _, password := range r.passwords {
		words = append(words, "#"+hex.EncodeToString(password[:]))
	}
	words = append(words, r.selectors[0].String())
	for _, s := range r.selectors[1:] {
		words = append(words, "("+s.String()+")")
	}
	return strings.Join(words, " ")
}

// Describe writes the reply of ACL GETUSER.
func (r *Rules) Describe(out *resp.Writer) {
	out.Map(6)
	out.Text("flags")
	flags := r.flags()
	out.Set(len(flags))
	out.Texts(flags...)
	out.Text("passwords")
	out.Array(len(r.passwords))
	for _, password := range r.passwords {
		out.Text(hex.EncodeToString(password[:]))
	}
	r.selectors[0].describe(out)
	out.Text("selectors")
	out.Array(len(r.selectors) - 1)
	for _, s := range r.selectors[1:] {
		out.Map(3)
		s.describe(out)
	}
}

func (r *Rules) flags() []string {
	flags := []string{"off"}
	if r.enabled {
		flags[0] = "on"
	}
	if r.noPassword {
		flags = append(flags, "nopass")
	}
	if r.skipsSanitizing {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

func (s *selector) String() string {
	words := s.keyWords()
	if !s.allChannels {
		words = append(words, "resetchannels")
	}
	return strings.Join(slices.Concat(words, s.channelWords(), s.commandWords()), " ")
}

func (s *selector) describe(out *resp.Writer) {
	out.Texts("commands", strings.Join(s.commandWords(), " "))
	out.Texts("keys", strings.Join(s.keyWords(), " "))
	out.Texts("channels", strings.Join(s.channelWords(), " "))
}

func (s *selector) commandWords() []string {
	if s.fromAll {
		return append([]string{"+@all"}, s.commandRules...)
	}
	return append([]string{"-@all"}, s.commandRules...)
}

var keyPrefixes = [...]string{mayRead: "%R~", mayWrite: "%W~", mayRead | mayWrite: "~"}

func (s *selector) keyWords() (words []string) {
	if s.allKeys {
		return []string{"~*"}
	}
	for _, k := range s.keys {
		words = append(words, keyPrefixes[k.rights]+k.pattern)
	}
	return words
}

func (s *selector) channelWords() (words []string) {
	if s.allChannels {
		return []string{"&*"}
	}
	for _, pattern := range s.channels {
		words = append(words, "&"+pattern)
	}
	return words
}
