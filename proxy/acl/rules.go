// Package acl is Redis's access control: users, the rules that describe them, and the check of a
// request against those rules. It knows nothing of connections.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Rules is all that is known of a user. It never changes; With makes new Rules.
type Rules struct {
	enabled, noPassword bool
	// skipsSanitizing is only shown again: every payload is checked, whoever sends it.
	skipsSanitizing bool
	// Passwords are kept as hashes, which also makes a comparison take the same time whatever their length.
	passwords []hash
	// A request must be allowed whole by one selector. The first is the user's own.
	selectors    []*selector
	unrestricted bool
}

type hash [sha256.Size]byte

// NewRules describes a user who is off and may do nothing.
func NewRules() *Rules { return &Rules{selectors: []*selector{{}}} }

// Everything is the rules that allow every request.
var Everything = []string{"allkeys", "allchannels", "allcommands"}

// A fault is what is wrong with a rule, in Redis's words.
type fault string

func (f fault) Error() string { return string(f) }

const (
	errSyntax     fault = "Syntax error"
	errBadHash    fault = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errNoPassword fault = "The password you are trying to remove from the user does not exist"
	errUnclosed   fault = "Unmatched parenthesis"
)

// RuleError is a rule that cannot be applied. Its message leaves the rule out, as it may be a password.
type RuleError struct {
	Index int
	Rule  string
	Cause error
}

func (e *RuleError) Error() string { return e.Cause.Error() }

// Unwrap returns the reply of ACL SETUSER.
func (e *RuleError) Unwrap() error {
	if e.Cause == errUnclosed { //nolint:errorlint // never wrapped
		return resp.Errorf("ERR Unmatched parenthesis in acl selector starting at '%s'.", e.Rule)
	}
	return resp.Errorf("ERR Error in ACL SETUSER modifier '%s': %s", e.Rule, e.Cause)
}

// With applies rules in order. Its error is a *RuleError.
func (r *Rules) With(rules ...string) (*Rules, error) {
	next := *r
	next.passwords, next.selectors = slices.Clone(r.passwords), slices.Clone(r.selectors)
	next.selectors[0] = r.selectors[0].clone()
	joined, err := joinSelectors(rules)
	if err != nil {
		return nil, err
	}
	for i, rule := range joined {
		if err := next.apply(rule); err != nil {
			return nil, &RuleError{i, rule, err}
		}
	}
	next.unrestricted = slices.ContainsFunc(next.selectors, (*selector).allowsEverything)
	return &next, nil
}

// joinSelectors makes one rule of a selector that came as several words.
func joinSelectors(words []string) (rules []string, err error) {
	for len(words) > 0 {
		last := 0
		if strings.HasPrefix(words[0], "(") {
			last = slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") })
			if last < 0 {
				return nil, &RuleError{len(rules), words[0], errUnclosed}
			}
		}
		rules, words = append(rules, strings.Join(words[:last+1], " ")), words[last+1:]
	}
	return rules, nil
}

func (r *Rules) apply(rule string) error {
	switch word := strings.ToLower(rule); word {
	case "":
	case "on", "off":
		r.enabled = word == "on"
	case "nopass", "resetpass":
		r.noPassword, r.passwords = word == "nopass", nil
	case "sanitize-payload", "skip-sanitize-payload":
		r.skipsSanitizing = word != "sanitize-payload"
	case "clearselectors":
		r.selectors = r.selectors[:1]
	case "reset":
		*r = *NewRules()
	default:
		switch rule[0] {
		case '>', '<', '#', '!':
			return r.changePasswords(rule[0], rule[1:])
		case '(':
			return r.addSelector(rule[1 : len(rule)-1])
		}
		return r.selectors[0].apply(rule)
	}
	return nil
}

func (r *Rules) addSelector(rules string) error {
	s := new(selector)
	for rule := range strings.FieldsSeq(rules) {
		if err := s.apply(rule); err != nil {
			return err
		}
	}
	r.selectors = append(r.selectors, s)
	return nil
}

func (r *Rules) changePasswords(sign byte, text string) error {
	password := hash(sha256.Sum256([]byte(text)))
	if sign == '#' || sign == '!' {
		decoded, err := hex.DecodeString(text)
		if err != nil || len(decoded) != len(password) || text != strings.ToLower(text) {
			return errBadHash
		}
		password = hash(decoded)
	}
	switch at := slices.Index(r.passwords, password); {
	case sign == '>' || sign == '#':
		r.noPassword = false
		if at < 0 {
			r.passwords = append(r.passwords, password)
		}
	case at < 0:
		return errNoPassword
	default:
		r.passwords = slices.Delete(r.passwords, at, at+1)
	}
	return nil
}

// Unrestricted reports whether every request is allowed, so that none needs checking.
func (r *Rules) Unrestricted() bool { return r.unrestricted }

// IsOn reports whether the user can log in at all.
func (r *Rules) IsOn() bool { return r.enabled }

// IsOpen reports whether anyone can log in as the user.
func (r *Rules) IsOpen() bool { return r.enabled && r.noPassword }

// NeedsPassword reports whether the user lacks nopass.
func (r *Rules) NeedsPassword() bool { return !r.noPassword }

// HasPassword reports whether any password has been set.
func (r *Rules) HasPassword() bool { return len(r.passwords) > 0 }

func (r *Rules) accepts(password []byte) bool {
	given, matches := sha256.Sum256(password), 0
	for _, known := range r.passwords {
		matches |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	return r.enabled && (r.noPassword || matches == 1)
}
