package policy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// Defaults for the settings that a policy leaves out.
const (
	DefaultTTL     = time.Hour
	DefaultJitter  = 0.1
	DefaultNullTTL = time.Minute
)

const databases = 16

// Load is the shape in which Tiercel loads a key.
type Load string

// The values of `load`.
const (
	LoadJSON Load = "json" // one row as a JSON object
	LoadHash Load = "hash" // one row as a hash
)

// Table names a MySQL table. An empty Schema is the one in the MySQL URL.
type Table struct{ Schema, Name string }

func (t Table) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// A Spelling reports whether text is how a column's type writes some value.
type Spelling func(text []byte) bool

// Policy is a checked Config with its defaults filled in.
type Policy struct {
	Index   int // its place in the Set
	Pattern Pattern
	DB      int
	Table   Table
	Load    Load
	Columns []string // empty means all
	TTL     time.Duration
	Jitter  float64       // the largest share of a lifetime that is taken off it
	NullTTL time.Duration // zero means that a missing row is not remembered

	spellings atomic.Pointer[[]Spelling]
}

// Name is what messages and statistics call the policy: its key pattern.
func (p *Policy) Name() string { return p.Pattern.text }

// SetSpellings narrows the policy to the keys whose placeholders pass, one
// Spelling for each. Until the columns' types are known, any text matches.
func (p *Policy) SetSpellings(spellings []Spelling) { p.spellings.Store(&spellings) }

// Jittered shortens a lifetime at random, so that keys loaded together do not
// expire together.
func (p *Policy) Jittered(ttl time.Duration) time.Duration {
	return max(time.Millisecond, ttl-time.Duration(rand.Float64()*p.Jitter*float64(ttl)))
}

// compile returns errors that start with the name of the field at fault.
func compile(c Config) (*Policy, error) {
	p := &Policy{DB: c.DB, Load: Load(c.Load), Columns: c.Columns, TTL: DefaultTTL, NullTTL: DefaultNullTTL}
	var err error
	if p.Pattern, err = ParsePattern(c.Key); err != nil {
		return nil, fmt.Errorf("key: %q: %w", c.Key, err)
	}
	if c.DB < 0 || c.DB >= databases {
		return nil, fmt.Errorf("db: want 0 to %d, got %d", databases-1, c.DB)
	}
	if p.Table, err = parseTable(c.Table); err != nil {
		return nil, fmt.Errorf("table: %w", err)
	}
	if p.Load != LoadJSON && p.Load != LoadHash {
		return nil, fmt.Errorf("load: want json or hash, got %q", c.Load)
	}
	if p.Pattern.wildcard || len(p.Pattern.names) == 0 {
		return nil, errors.New("key: a key that is loaded from a table needs a placeholder, as in <id>, and no *")
	}
	return p, p.setLifetimes(c)
}

func (p *Policy) setLifetimes(c Config) error {
	if c.TTL != nil {
		if p.TTL = *c.TTL; p.TTL < time.Millisecond {
			return fmt.Errorf("ttl: want 1ms or more, got %v", p.TTL)
		}
	}
	if c.NullTTL != nil {
		if p.NullTTL = *c.NullTTL; p.NullTTL < 0 {
			return fmt.Errorf("null_ttl: want a duration, or 0s to remember no missing rows, got %v", p.NullTTL)
		}
	}
	p.Jitter = DefaultJitter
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

func parseTable(text string) (Table, error) {
	parts := strings.Split(text, ".")
	switch {
	case len(parts) == 1 && text != "":
		return Table{Name: text}, nil
	case len(parts) == 2 && parts[0] != "" && parts[1] != "":
		return Table{Schema: parts[0], Name: parts[1]}, nil
	}
	return Table{}, fmt.Errorf("want a name such as shop or store.shop, got %q", text)
}
