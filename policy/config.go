// Package policy says which keys are copies of MySQL rows. It checks the
// policies that users write, and translates both ways: from a key to the
// column values in it, and from a row's values to its key.
//
// It knows nothing of connections, column types or storage.
package policy

import "time"

// Config is one entry of the `policies` list, as written in the file. A nil
// pointer is a setting that was left out.
//
// Its JSON is what Fingerprint hashes. That omits what is not set, so a release that adds a setting
// keeps the fingerprints of the policies that do not use it.
type Config struct {
	Key          string         `mapstructure:"key" json:",omitzero"`
	DB           int            `mapstructure:"db" json:",omitzero"`
	Table        string         `mapstructure:"table" json:",omitzero"`
	Load         string         `mapstructure:"load" json:",omitzero"`
	Columns      []string       `mapstructure:"columns" json:",omitzero"`
	Format       []string       `mapstructure:"format" json:",omitzero"`
	Query        string         `mapstructure:"query" json:",omitzero"`
	InvalidateOn []SourceConfig `mapstructure:"invalidate_on" json:",omitzero"`
	TTL          *time.Duration `mapstructure:"ttl" json:",omitzero"`
	Jitter       string         `mapstructure:"jitter" json:",omitzero"`
	NullTTL      *time.Duration `mapstructure:"null_ttl" json:",omitzero"`
	NullValue    *string        `mapstructure:"null_value" json:",omitzero"`
	Bloom        bool           `mapstructure:"bloom" json:",omitzero"`
	Refresh      bool           `mapstructure:"refresh" json:",omitzero"`
	Warm         bool           `mapstructure:"warm" json:",omitzero"`
	StaleIfError time.Duration  `mapstructure:"stale_if_error" json:",omitzero"`
	Coalesce     time.Duration  `mapstructure:"coalesce" json:",omitzero"`
	Writes       string         `mapstructure:"writes" json:",omitzero"`
	L1           string         `mapstructure:"l1" json:",omitzero"`
	Publish      string         `mapstructure:"publish" json:",omitzero"`
}

// SourceConfig is one entry of `invalidate_on`.
type SourceConfig struct {
	Table string   `mapstructure:"table" json:",omitzero"`
	Match []string `mapstructure:"match" json:",omitzero"`
	Keys  string   `mapstructure:"keys" json:",omitzero"`
	All   bool     `mapstructure:"all" json:",omitzero"`
	Via   []string `mapstructure:"via" json:",omitzero"`
}
