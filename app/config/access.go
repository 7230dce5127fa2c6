package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/certs"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/foreign"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy/acl"
)

// User is an ACL user.
type User struct {
	Name     string `mapstructure:"name"`
	Password Secret `mapstructure:"password"`
	// Rules are those of ACL SETUSER, which can hold passwords too.
	Rules Secret `mapstructure:"rules"`
}

// A Command is named as users type it, or as ACL rules do: CONFIG SET, or config|set.
type Command struct{ Spec *command.Spec }

var commandName = regexp.MustCompile(`^[!-{}~]+(\|[!-{}~]+)?$`)

// UnmarshalText takes a name that the table lacks for one of the upstream's.
func (c *Command) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.Join(strings.Fields(string(text)), "|"))
	if !commandName.MatchString(name) {
		return fmt.Errorf("want a command, such as FLUSHALL or CONFIG SET, got %s", quote(string(text)))
	}
	c.Spec = command.Named(name)
	if c.Spec == nil {
		c.Spec = foreign.New(name, -1, nil, nil)
	}
	return nil
}

// CheckDisabled refuses a name in disable_commands that is neither in the table nor one that the store
// has, since a typo would leave the command enabled.
func (c *Config) CheckDisabled(has func(name string) bool) error {
	for i, disabled := range c.DisableCommands {
		if spec := disabled.Spec; spec.ID == command.ForeignID && !has(spec.Name) {
			return fault(fmt.Sprintf("disable_commands[%d]", i), "want a command that Tiercel or its upstream has, such as FLUSHALL or CONFIG SET, got %s", quote(spec.String()))
		}
	}
	return nil
}

// A Directive is a line of redis.conf.
type Directive struct{ Name, Value string }

// UnmarshalText reads a name and its value, with redis.conf's quotes.
func (d *Directive) UnmarshalText(text []byte) error {
	words, ok := resp.AppendWords(nil, text)
	if !ok || len(words) < 2 {
		return errors.New(`want a setting's name and its value, as in "maxclients 500"`)
	}
	d.Name, d.Value = strings.ToLower(string(words[0])), string(bytes.Join(words[1:], []byte(" ")))
	if d.Name == "requirepass" {
		return errors.New("requirepass is called password here, and stands by itself")
	}
	return nil
}

// ACL returns every user's rules, unless they would let strangers in.
func (c *Config) ACL() (map[string]*acl.Rules, error) {
	users, err := c.compileUsers()
	if err != nil {
		return nil, err
	}
	for _, l := range c.Listen {
		if l.local() || c.AllowUnauthenticated || l.TLS && c.TLS.ClientCA != "" {
			continue
		}
		for name, rules := range users {
			if rules.IsOpen() {
				return nil, fault("listen", "%s can be reached from other machines and there is no password for the user %s; "+
					"set password (TIERCEL_PASSWORD), or allow_unauthenticated: true (TIERCEL_ALLOW_UNAUTHENTICATED) to let anyone in", l, name)
			}
		}
	}
	return users, nil
}

// compileUsers leaves the default user open only if there is no password and no other user, or if it is listed with nopass.
func (c *Config) compileUsers() (map[string]*acl.Rules, error) {
	if inherited, err := c.inheritedUsers(); inherited != nil {
		return inherited, err
	}
	users := map[string]*acl.Rules{}
	for i, u := range c.Users {
		key := fmt.Sprintf("users[%d]", i)
		switch {
		case u.Name == "" || acl.HasSpaces(u.Name):
			return nil, fault(key+".name", "want a name without spaces, got %s", quote(u.Name))
		case users[u.Name] != nil:
			return nil, fault(key+".name", "%s is listed twice", quote(u.Name))
		case u.Name == acl.DefaultName && u.Password == "":
			u.Password = c.Password
		case u.Name == acl.DefaultName && c.Password != "":
			return nil, fault(key+".password", "the default user's password is set twice, here and as password")
		}
		rules, err := u.compile(key)
		if err != nil {
			return nil, err
		}
		users[u.Name] = rules
	}
	if users[acl.DefaultName] != nil {
		return users, nil
	}
	login := []string{"on", "nopass"}
	if c.Password != "" {
		login[1] = ">" + string(c.Password)
	} else if len(users) > 0 {
		login = []string{"off"}
	}
	var err error
	users[acl.DefaultName], err = acl.NewRules().With(append(login, acl.Everything...)...)
	return users, err
}

func (u *User) compile(key string) (*acl.Rules, error) {
	rules, _ := acl.NewRules().With("on")
	if u.Password != "" {
		rules, _ = rules.With(">" + string(u.Password)) // any text is a password
	}
	rules, err := rules.With(strings.Fields(string(u.Rules))...)
	if bad, ok := errors.AsType[*acl.RuleError](err); ok {
		if strings.ContainsAny(bad.Rule[:1], "+-~%&") {
			return nil, fault(key+".rules", "%s: %w", quote(bad.Rule), bad.Cause)
		}
		return nil, fault(key+".rules", "rule %d: %w", bad.Index+1, bad.Cause) // it may be a password
	}
	switch {
	case u.Password != "" && !rules.HasPassword():
		return nil, fault(key+".rules", "they remove the password that is set beside them")
	case rules.NeedsPassword() && !rules.HasPassword() && rules.IsOn():
		return nil, fault(key+".password", "is missing or empty; give one, or put nopass among the rules")
	}
	return rules, nil
}

func (c *Config) checkAccess() error {
	if _, err := c.ACL(); err != nil {
		return err
	}
	// Only a start can ask the upstream.
	if err := c.CheckDisabled(func(string) bool { return c.Upstream.URL != "" }); err != nil {
		return err
	}
	usesTLS := slices.ContainsFunc(c.Listen, func(l Listener) bool { return l.TLS })
	switch {
	case usesTLS && (c.TLS.Cert == "" || c.TLS.Key == ""):
		return fault("listen", "a tls:// address needs tls.cert_file and tls.key_file")
	case !usesTLS && c.TLS != certs.Files{}:
		return fault("tls", "is set, but no address in listen starts with tls://")
	}
	return nil
}
