// Package policy says which keys are copies of MySQL rows. It checks the
// policies that users write, and translates both ways: from a key to the
// column values in it, and from a row's values to its key.
//
// It knows nothing of connections, column types or storage.
package policy

import "time"

// Config is one entry of the `policies` list, as written in the file. A nil
// pointer is a setting that was left out.
type Config struct {
	Key          string         `mapstructure:"key"`
	DB           int            `mapstructure:"db"`
	Table        string         `mapstructure:"table"`
	Load         string         `mapstructure:"load"`
	Columns      []string       `mapstructure:"columns"`
	Query        string         `mapstructure:"query"`
	InvalidateOn []SourceConfig `mapstructure:"invalidate_on"`
	TTL          *time.Duration `mapstructure:"ttl"`
	Jitter       string         `mapstructure:"jitter"`
	NullTTL      *time.Duration `mapstructure:"null_ttl"`
	NullValue    *string        `mapstructure:"null_value"`
	Bloom        bool           `mapstructure:"bloom"`
	Refresh      bool           `mapstructure:"refresh"`
	Warm         bool           `mapstructure:"warm"`
	StaleIfError time.Duration  `mapstructure:"stale_if_error"`
	Coalesce     time.Duration  `mapstructure:"coalesce"`
	Writes       string         `mapstructure:"writes"`
	L1           string         `mapstructure:"l1"`
	Publish      string         `mapstructure:"publish"`
}

// SourceConfig is one entry of `invalidate_on`.
type SourceConfig struct {
	Table string   `mapstructure:"table"`
	Match []string `mapstructure:"match"`
	Keys  string   `mapstructure:"keys"`
	All   bool     `mapstructure:"all"`
	Via   []string `mapstructure:"via"`
}
