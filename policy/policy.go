package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

// Defaults for the settings that a loading policy leaves out. A cache-aside one has only the first.
const (
	DefaultTTL     = time.Hour
	DefaultJitter  = 0.1
	DefaultNullTTL = time.Minute
)

const (
	databases   = 16
	maxLifetime = 10 * 365 * 24 * time.Hour
)

// L1Hot is the value of `l1` that admits only the keys that are read often.
const L1Hot = "hot"

// Policy is a checked Config with its defaults filled in.
type Policy struct {
	Config  Config // as written
	Index   int    // its place in the Set
	Pattern Pattern
	DB      int
	Load    Load
	Format  Format
	Query   *sqltext.Query // what it loads, or for cache-aside, what the values depend on
	// Sources are the tables that it names, `table` first. Those that Query reads need not be among them.
	Sources []Source
	TTL     time.Duration // zero for a policy without sources
	Jitter  float64       // the largest share of a lifetime that is taken off it
	NullTTL time.Duration // zero means that a missing row is not remembered
	// Sharding is set if its tables are named by patterns, and Shard if it stands for some of those tables.
	Sharding *Sharding
	Shard    *Shard

	set       *Set
	spellings atomic.Pointer[spellings]
	// narrower are the later policies that its pattern includes, and wider the earlier ones that include it.
	narrower, wider []*Policy
	hidden          atomic.Pointer[[]*Policy]
}

// Name is what messages and statistics call the policy: its key pattern.
func (p *Policy) Name() string { return p.Config.Key }

// Loads reports whether MySQL, not the application, supplies the values.
func (p *Policy) Loads() bool { return p.Load != CacheAside }

// Mode says in a word or two what the policy does, for people.
func (p *Policy) Mode() string {
	switch {
	case !p.Follows():
		return "l1-only"
	case p.Loads():
		return "load " + string(p.Load)
	}
	return "cache-aside"
}

// IgnoresWrites reports whether a write to a loaded key is acknowledged and discarded.
func (p *Policy) IgnoresWrites() bool { return p.Config.Writes == "ignore" }

// Fingerprint is the same, in every process, for policies that are written alike.
func (p *Policy) Fingerprint() uint32 {
	if p.Shard != nil {
		return p.Shard.ID
	}
	c := p.Config
	c.L1 = "" // it does not change what is stored
	text, _ := json.Marshal(c)
	return crc32.ChecksumIEEE(text)
}

// Jittered shortens a lifetime at random, so that keys loaded together do not
// expire together.
func (p *Policy) Jittered(ttl time.Duration) time.Duration {
	return max(time.Millisecond, ttl-time.Duration(rand.Float64()*p.Jitter*float64(ttl)))
}

// compile returns errors that start with the name of the field at fault.
func compile(c Config) (*Policy, error) {
	c.Load, c.L1, c.Writes = strings.ToLower(c.Load), strings.ToLower(c.L1), strings.ToLower(c.Writes)
	pattern, err := ParsePattern(c.Key)
	if err != nil {
		return nil, fmt.Errorf("key: %q: %w", c.Key, err)
	}
	p := &Policy{Config: c, Pattern: pattern, DB: c.DB, Load: Load(c.Load)}
	p.spellings.Store(&anyText)
	switch {
	case c.DB < 0 || c.DB >= databases:
		return nil, fmt.Errorf("db: want 0 to %d, got %d", databases-1, c.DB)
	case p.Loads() && p.Load.Type() == cache.Nil:
		return nil, fmt.Errorf("load: want json, hash, rows, value, set, zset, list or map, got %q", c.Load)
	case c.L1 != "" && c.L1 != "all" && c.L1 != L1Hot:
		return nil, fmt.Errorf("l1: want all or hot, got %q", c.L1)
	case c.Writes != "" && c.Writes != "ignore" && c.Writes != "refuse":
		return nil, fmt.Errorf("writes: want refuse or ignore, got %q", c.Writes)
	}
	for _, step := range []func() error{p.setSources, p.checkCombination, p.setFormat, p.setQuery, p.checkVolatileQueries, p.setLifetimes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// checkCombination refuses each setting that would have no effect, or no meaning, beside the others.
func (p *Policy) checkCombination() error {
	c := &p.Config
	follows, loads := p.Follows(), p.Loads()
	fromTable := loads && c.Query == ""
	columns, inWords := p.Load.Columns()
	const needsSource, needsLoad = "needs table, query or invalidate_on", "needs load"
	for _, rule := range []struct {
		field   string
		broken  bool
		problem string
	}{
		{"load", fromTable && c.Table == "", "needs table or query"},
		{"key", loads && p.Pattern.wildcard, "a key that Tiercel loads cannot end in *"},
		{"columns", len(c.Columns) > 0 && !fromTable, "needs load and table, without query"},
		{"columns", fromTable && columns != 0 && len(c.Columns) != columns, "load: " + c.Load + " needs exactly " + inWords},
		{"ttl", c.TTL != nil && !follows, needsSource},
		{"jitter", c.Jitter != "" && !follows, needsSource},
		{"stale_if_error", c.StaleIfError != 0 && !follows, needsSource},
		{"publish", c.Publish != "" && !follows, needsSource},
		{"null_ttl", c.NullTTL != nil && !loads, needsLoad},
		{"null_value", c.NullValue != nil && p.Load.Type() != cache.String, "needs load: json, rows or value"},
		{"refresh", c.Refresh && !loads, needsLoad},
		{"writes", c.Writes != "" && !loads, needsLoad},
		{"coalesce", c.Coalesce != 0 && (loads || !follows), "needs table, query or invalidate_on, without load; loads are always shared"},
		{"bloom", c.Bloom && (!fromTable || len(p.Pattern.names) == 0), "needs load, table and a placeholder, without query"},
		{"warm", c.Warm && (!loads || c.Table == "" && len(p.Pattern.names) > 0), "needs load, and a table from which to list the keys"},
	} {
		if rule.broken {
			return errors.New(rule.field + ": " + rule.problem)
		}
	}
	return nil
}

func (p *Policy) setQuery() (err error) {
	if p.Config.Query == "" {
		return nil
	}
	p.Query, err = sqltext.Parse(p.Config.Query)
	if err != nil {
		return fmt.Errorf("query: %w", err)
	}
	for _, name := range p.Query.Params {
		if p.Pattern.Index(name) < 0 {
			return fmt.Errorf("query: <%s> is not in the key %q", name, p.Name())
		}
	}
	for _, name := range p.Pattern.names {
		if err := p.checkUseOf(name); err != nil {
			return fmt.Errorf("query: %w", err)
		}
	}
	return nil
}

// checkUseOf refuses a query that lacks one of the key's placeholders, or seems to mean it within a string.
func (p *Policy) checkUseOf(name string) error {
	missing := p.Loads() && !slices.ContainsFunc(p.Query.Params, func(used string) bool { return strings.EqualFold(used, name) })
	for _, text := range p.Query.Strings {
		before, after, found := strings.Cut(strings.ToLower(text), "<"+strings.ToLower(name)+">")
		switch {
		case !found:
		case before == "" && after == "":
			return fmt.Errorf("write <%s> without quotes: it is sent as a bound value", name)
		case missing || strings.HasSuffix(before, "%") || strings.HasPrefix(after, "%"):
			return fmt.Errorf("<%[1]s> within quotes is plain text; join it to the rest, as in CONCAT('%%', <%[1]s>, '%%')", name)
		}
	}
	if missing {
		return fmt.Errorf("does not use the key's <%s>", name)
	}
	return nil
}

func (p *Policy) setLifetimes() error {
	c := &p.Config
	if p.Follows() {
		p.TTL = DefaultTTL
	}
	if p.Loads() {
		p.Jitter, p.NullTTL = DefaultJitter, DefaultNullTTL
	}
	if c.TTL != nil {
		if *c.TTL < time.Millisecond {
			return fmt.Errorf("ttl: want 1ms or more, got %v", *c.TTL)
		}
		p.TTL = *c.TTL
	}
	p.NullTTL = min(p.NullTTL, p.TTL) // a query that reads the clock may come to find a row
	if c.NullTTL != nil {
		p.NullTTL = *c.NullTTL
	}
	for field, d := range map[string]time.Duration{"ttl": p.TTL, "null_ttl": p.NullTTL, "stale_if_error": c.StaleIfError, "coalesce": c.Coalesce} {
		if d < 0 || d > maxLifetime {
			return fmt.Errorf("%s: want a duration that is not negative and at most ten years, got %v", field, d)
		}
	}
	if c.Jitter != "" {
		digits, marked := strings.CutSuffix(c.Jitter, "%")
		percent, err := strconv.ParseFloat(digits, 64)
		if inRange := percent >= 0 && percent < 100; err != nil || !inRange || !marked && percent != 0 {
			return fmt.Errorf("jitter: want a percentage from 0%% to 99%%, got %q", c.Jitter)
		}
		p.Jitter = percent / 100
	}
	return nil
}
