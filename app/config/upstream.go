package config

import (
	"time"

	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
)

// Upstream names a Redis or Valkey that takes the engine's place.
type Upstream struct {
	URL         Secret            `mapstructure:"url"` // empty for the engine
	ReadFrom    Keyword           `mapstructure:"read_from"`
	Timeout     time.Duration     `mapstructure:"timeout"`
	Connections int               `mapstructure:"connections"` // 0 follows the number of processors
	FleetSecret Secret            `mapstructure:"fleet_secret"`
	TLS         endpoint.TLSFiles `mapstructure:"tls"`
}

func defaultUpstream() Upstream { return Upstream{ReadFrom: "primary", Timeout: 5 * time.Second} }

func (c *Config) checkUpstream(given func(key string) bool) error {
	const minTimeout, maxConnections = 100 * time.Millisecond, 64
	u := &c.Upstream
	if !given("upstream.url") {
		if *u != defaultUpstream() {
			return fault("upstream.url", "is missing, so the other upstream settings would have no effect")
		}
		return nil
	}
	if u.URL == "" {
		return fault("upstream.url", "is empty; leave the setting out to use the embedded engine, whose locks and sessions no other pod sees")
	}
	server, err := endpoint.ParseURL(string(u.URL))
	switch {
	case err != nil:
		return &fieldError{"upstream.url", err}
	case u.ReadFrom != "primary" && u.ReadFrom != "replica":
		return fault("upstream.read_from", "want primary or replica, got %s", quote(string(u.ReadFrom)))
	case u.Timeout < minTimeout:
		return fault("upstream.timeout", "want %v or more, got %v", minTimeout, u.Timeout)
	case u.Connections < 0 || u.Connections > maxConnections:
		return fault("upstream.connections", "want 1 to %d, or 0 to follow the number of processors, got %d", maxConnections, u.Connections)
	case !server.TLS && u.TLS != endpoint.TLSFiles{}:
		return fault("upstream.tls", "has no effect unless upstream.url starts with rediss")
	}
	return nil
}

// inheritedUsers makes a sidecar that has no users of its own demand the upstream's credentials, so
// that it never opens a protected server to others. It returns nil if that does not apply.
func (c *Config) inheritedUsers() (map[string]*acl.Rules, error) {
	server, _ := endpoint.ParseURL(string(c.Upstream.URL))
	if server == nil || server.Login.Password == "" || c.Password != "" || len(c.Users) > 0 {
		return nil, nil
	}
	rules, err := acl.NewRules().With(append([]string{"on", ">" + server.Login.Password}, acl.Everything...)...)
	if name := server.Login.User; name != "" && name != acl.DefaultName {
		return map[string]*acl.Rules{name: rules, acl.DefaultName: acl.NewRules()}, err
	}
	return map[string]*acl.Rules{acl.DefaultName: rules}, err
}
