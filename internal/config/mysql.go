package config

import (
	queries "github.com/tiercel-cache/tiercel/sync/loader"
	"github.com/tiercel-cache/tiercel/sync/schema"
)

// MySQL names the database that policies read and follow.
type MySQL struct {
	URL       Secret         `mapstructure:"url"` // empty when there is none
	IsPrimary bool           `mapstructure:"is_primary"`
	TimeZone  string         `mapstructure:"time_zone"` // empty for the server's
	Limits    queries.Limits `mapstructure:",squash"`
}

// Source says how to reach the database. An error names the setting at fault.
func (m *MySQL) Source() (*schema.Source, error) {
	source, err := schema.ParseURL(string(m.URL))
	if err != nil {
		return nil, &fieldError{"mysql.url", err}
	}
	source.IsPrimary, source.TimeZone = m.IsPrimary, m.TimeZone
	return source, nil
}

func (c *Config) checkMySQL(given func(key string) bool) error {
	if given("mysql.time_zone") {
		if err := schema.CheckZone(c.MySQL.TimeZone); err != nil {
			return &fieldError{"mysql.time_zone", err}
		}
	}
	if !given("mysql.url") {
		return nil
	}
	_, err := c.MySQL.Source()
	return err
}
