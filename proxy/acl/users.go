package acl

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// DefaultName is the user of a connection that has not logged in, and of AUTH with only a password.
const DefaultName = "default"

// User is a name whose rules may change under the connections that use it.
type User struct {
	Name    string
	rules   atomic.Pointer[Rules]
	removed atomic.Bool
}

// Rules returns the rules in force.
func (u *User) Rules() *Rules { return u.rules.Load() }

// Removed reports whether the user is no more, and so may do nothing.
func (u *User) Removed() bool { return u.removed.Load() }

// Users is a server's users. It is safe for concurrent use.
type Users struct {
	// Default always exists.
	Default *User

	mu     sync.Mutex
	byName map[string]*User
}

// NewUsers returns only the default user, as whom anyone may do anything.
func NewUsers() *Users {
	u := &Users{byName: map[string]*User{}}
	open, _ := NewRules().With(append([]string{"on", "nopass"}, Everything...)...) // they are valid
	u.Default = u.put(DefaultName, open)
	return u
}

func (u *Users) put(name string, rules *Rules) *User {
	if u.byName[name] == nil {
		u.byName[name] = &User{Name: name}
	}
	u.byName[name].rules.Store(rules)
	return u.byName[name]
}

// Find returns nil if there is no such user.
func (u *Users) Find(name string) *User {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byName[name]
}

// All returns the users, ordered by name.
func (u *Users) All() []*User {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.SortedFunc(maps.Values(u.byName), func(a, b *User) int { return strings.Compare(a.Name, b.Name) })
}

var nobody = NewRules()

// LogIn returns the user, or a refusal that does not tell whether the name exists.
func (u *Users) LogIn(name string, password []byte) (*User, *Denial) {
	user, rules := u.Find(name), nobody
	if user != nil {
		rules = user.Rules()
	}
	if !rules.accepts(password) {
		return nil, &Denial{ForAuth, name, "AUTH", "WRONGPASS invalid username-password pair or user is disabled."}
	}
	return user, nil
}

// Set applies rules to a user, who is added if need be. After an error nothing has changed.
func (u *Users) Set(name string, rules ...string) error {
	if HasSpaces(name) {
		return resp.Error("ERR Usernames can't contain spaces or null characters")
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	before := nobody
	if user := u.byName[name]; user != nil {
		before = user.Rules()
	}
	after, err := before.With(rules...)
	if err == nil {
		u.put(name, after)
	}
	return err
}

// Remove returns how many of the users there were.
func (u *Users) Remove(names ...string) (removed int, err error) {
	if slices.Contains(names, DefaultName) {
		return 0, resp.Error("ERR The 'default' user cannot be removed")
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	before := len(u.byName)
	for _, name := range names {
		u.remove(name)
	}
	return before - len(u.byName), nil
}

func (u *Users) remove(name string) {
	if user := u.byName[name]; user != nil {
		user.rules.Store(nobody)
		user.removed.Store(true)
		delete(u.byName, name)
	}
}

// Replace makes these the only users. They must include the default user.
func (u *Users) Replace(users map[string]*Rules) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name := range u.byName {
		if users[name] == nil {
			u.remove(name)
		}
	}
	for name, rules := range users {
		u.put(name, rules)
	}
}
