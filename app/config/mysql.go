package config

import (
	"github.com/tiercel-cache/tiercel/sync/limit"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
)

// MySQL names the database that policies read and follow.
type MySQL struct {
	URL          Secret       `mapstructure:"url"` // empty when there is none
	PasswordFile string       `mapstructure:"password_file"`
	IsPrimary    bool         `mapstructure:"is_primary"`
	TimeZone     string       `mapstructure:"time_zone"` // empty for the server's
	Limits       limit.Limits `mapstructure:",squash"`
}

// DSN says how to reach the database. An error names the setting at fault.
func (m *MySQL) DSN() (*dsn.DSN, error) {
	d, err := dsn.Parse(string(m.URL))
	if err != nil {
		return nil, &fieldError{"mysql.url", err}
	}
	if m.PasswordFile != "" {
		if err := d.UsePasswordFile(m.PasswordFile); err != nil {
			return nil, &fieldError{"mysql.password_file", err}
		}
	}
	d.IsPrimary, d.TimeZone = m.IsPrimary, m.TimeZone
	return d, nil
}

func (c *Config) checkMySQL(given func(key string) bool) error {
	if given("mysql.time_zone") {
		if err := dsn.CheckZone(c.MySQL.TimeZone); err != nil {
			return &fieldError{"mysql.time_zone", err}
		}
	}
	if given("mysql.password_file") && c.MySQL.PasswordFile == "" {
		return fault("mysql.password_file", "is empty; name a file, or leave the setting out")
	}
	if !given("mysql.url") {
		return nil
	}
	if _, err := c.MySQL.DSN(); err != nil {
		return err
	}
	return c.checkFleetSecret(given)
}

const minFleetSecret = 16

// checkFleetSecret makes sure that a fleet has a secret when its URL has none. A password that rotates cannot be it.
func (c *Config) checkFleetSecret(given func(key string) bool) error {
	const key = "upstream.fleet_secret"
	switch {
	case given(key) && len(c.Upstream.FleetSecret) < minFleetSecret:
		return fault(key, "want %d characters or more", minFleetSecret)
	case !given(key) && c.MySQL.PasswordFile != "" && c.Upstream.URL != "":
		return fault(key, "is needed with mysql.password_file, to sign the policies that sidecars share; give each the same random text of %d characters or more", minFleetSecret)
	}
	return nil
}

// FleetSecret is what the sidecars of one fleet know, and others who can reach the upstream do not.
func (c *Config) FleetSecret() string {
	if c.Upstream.FleetSecret == "" {
		return string(c.MySQL.URL)
	}
	return string(c.MySQL.URL) + "\x00" + string(c.Upstream.FleetSecret)
}
