package acl

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/setting"
)

// Control is a server's access control: its users, and the log of what they were refused.
type Control struct {
	Users *Users
	Log   Log
	// opaqueScripts says that the store runs scripts without asking about their commands.
	opaqueScripts bool
}

// Init must come first. Without users, anyone may do anything. It adds the settings of access control.
func (c *Control) Init(users map[string]*Rules, opaqueScripts bool, settings *setting.Registry) {
	const hidden = "(redacted)"
	c.Users, c.opaqueScripts = NewUsers(), opaqueScripts
	if users != nil {
		c.Users.Replace(users)
	}
	c.Log.MaxLen.Store(128)
	settings.Add(
		setting.Int("acllog-max-len", &c.Log.MaxLen, 0, 1<<20),
		setting.Fixed("acl-pubsub-default", "resetchannels", "a new user always starts without channels; give it allchannels"),
		setting.Setting{
			Name: "requirepass",
			Get: func() string {
				if c.Users.Default.Rules().HasPassword() {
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
				return func() { _ = c.Users.Set(DefaultName, "resetpass", rule) }, nil // the rules are valid
			},
		},
	)
}
