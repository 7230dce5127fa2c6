// Package config turns flags, TIERCEL_* variables and a YAML file into checked
// settings.
//
// Whatever it cannot understand or honour stops start-up, with the field, the
// value and what was expected. It never prints a secret and opens no
// connection.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/certs"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/limit"
)

// Config holds every setting. A field's tag is its key in the file, and gives
// it a TIERCEL_* variable.
type Config struct {
	Listen               []Listener      `mapstructure:"listen"`
	Admin                AdminAddress    `mapstructure:"admin"`
	AdminHosts           []Keyword       `mapstructure:"admin_hosts"`
	Pprof                bool            `mapstructure:"pprof"`
	Log                  Log             `mapstructure:"log"`
	Drain                time.Duration   `mapstructure:"drain"`
	Password             Secret          `mapstructure:"password"`
	AllowUnauthenticated bool            `mapstructure:"allow_unauthenticated"`
	Users                []User          `mapstructure:"users"`
	DisableCommands      []Command       `mapstructure:"disable_commands"`
	TLS                  certs.Files     `mapstructure:"tls"`
	RedisConf            []Directive     `mapstructure:"redis_conf"`
	MaxMemory            Size            `mapstructure:"max_memory"` // 0 is from the container or the machine
	MaxLag               time.Duration   `mapstructure:"max_lag"`
	FillWindow           time.Duration   `mapstructure:"fill_window"`
	L1                   L1              `mapstructure:"l1"`
	Engine               Engine          `mapstructure:"engine"`
	Upstream             Upstream        `mapstructure:"upstream"`
	MySQL                MySQL           `mapstructure:"mysql"`
	Policies             []policy.Config `mapstructure:"policies"`
}

// L1 configures the reply cache.
type L1 struct {
	MaxMemory Size `mapstructure:"max_memory"` // 0 turns L1 off
}

// ShareOfMemory is a size that follows from max_memory.
const ShareOfMemory Size = -1

// Engine configures the embedded L2.
type Engine struct {
	Dir         string  `mapstructure:"dir"`
	Persistence Keyword `mapstructure:"persistence"`
	Eviction    Keyword `mapstructure:"eviction"`
}

const (
	minL1Memory = 64 << 10
	minMaxLag   = 10 * time.Millisecond
)

// Default returns the settings of a Tiercel that was given none.
func Default() *Config {
	return &Config{
		Listen:     []Listener{{Network: "tcp", Address: "127.0.0.1:6379"}},
		Admin:      "127.0.0.1:9379",
		Log:        Log{Level: "info", Format: "text"},
		MaxLag:     2 * time.Second,
		FillWindow: 10 * time.Second,
		Upstream:   defaultUpstream(),
		MySQL:      MySQL{Limits: limit.DefaultLimits()},
		L1:         L1{MaxMemory: ShareOfMemory},
		Engine:     Engine{Dir: "data", Persistence: "everysec", Eviction: "noeviction"},
	}
}

// A fieldError is a fault in one setting.
type fieldError struct {
	key string
	err error
}

func (e *fieldError) Error() string { return e.key + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

func fault(key, format string, args ...any) error {
	return &fieldError{key, fmt.Errorf(format, args...)}
}

// check finds what is wrong with values that each have the right form. given
// reports whether the user set a key at all.
func (c *Config) check(given func(key string) bool) error {
	switch {
	case c.Engine.Persistence != "everysec" && c.Engine.Persistence != "always" && c.Engine.Persistence != "none":
		return fault("engine.persistence", "want everysec, always or none, got %s", quote(string(c.Engine.Persistence)))
	case c.Engine.Dir == "":
		return fault("engine.dir", "is empty; name a directory, or keep nothing on disk with --persistence none")
	case !slices.Contains(memory.Policies, string(c.Engine.Eviction)):
		return fault("engine.eviction", "want one of %s, got %s", strings.Join(memory.Policies, ", "), quote(string(c.Engine.Eviction)))
	case given("max_memory") && c.MaxMemory < memory.Minimum:
		return fault("max_memory", "want %dmb or more, since it bounds the whole process, got %d bytes", memory.Minimum>>20, c.MaxMemory)
	case c.MaxLag < minMaxLag:
		return fault("max_lag", "want %v or more, got %v", minMaxLag, c.MaxLag)
	case c.FillWindow <= 0:
		return fault("fill_window", "want a duration above 0, got %v", c.FillWindow)
	case c.L1.MaxMemory > 0 && c.L1.MaxMemory < minL1Memory:
		return fault("l1.max_memory", "want 64kb or more, or 0 to turn L1 off, got %d bytes", c.L1.MaxMemory)
	case c.Password == "" && given("password"):
		return fault("password", "is empty; leave the setting out to serve without a password")
	}
	return cmp.Or(c.checkMySQL(given), c.checkListeners(), c.checkUpstream(given), c.checkAccess(), c.checkOperation(), c.checkPolicies())
}

func (c *Config) checkListeners() error {
	if len(c.Listen) == 0 {
		return fault("listen", "is empty; want an address such as 127.0.0.1:6379")
	}
	taken := map[string]bool{string(c.Admin): true}
	for _, l := range c.Listen {
		if taken[l.Address] && !strings.HasSuffix(l.Address, ":0") {
			return fault("listen", "%s is named twice among listen and admin", l)
		}
		taken[l.Address] = true
	}
	return nil
}

func (c *Config) checkPolicies() error {
	if key, err := c.MySQL.Limits.Check(); err != nil {
		return &fieldError{"mysql." + key, err}
	}
	set, err := policy.Compile(c.Policies)
	if err != nil {
		return err
	}
	for i, p := range set.Policies() {
		if !p.Follows() && len(p.Pattern.Names()) > 0 && c.Upstream.URL == "" {
			return fault(fmt.Sprintf("policies[%d].key", i), "%q has a placeholder, but nothing says which rows it stands for; add table or query", p.Name())
		}
	}
	for i, p := range c.Policies {
		key, table := "table", p.Table
		if table == "" && len(p.InvalidateOn) > 0 {
			key, table = "invalidate_on[0].table", p.InvalidateOn[0].Table
		}
		if table == "" && p.Query != "" {
			key, table = "query", p.Key
		}
		if table != "" && c.MySQL.URL == "" {
			return fault(fmt.Sprintf("policies[%d].%s", i, key), "%q needs a database; set mysql.url (--mysql, TIERCEL_MYSQL_URL)", table)
		}
	}
	return nil
}
