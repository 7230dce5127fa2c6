package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy/shard"
)

// Sharding describes a policy whose tables are named by patterns. Such a policy caches nothing itself. Each set
// of tables that exists gets a shard: an ordinary policy, with those tables' names and the keys that belong there.
type Sharding struct {
	config      Config // as written
	fingerprint uint32
	pattern     Pattern
	layout      shard.Layout
	// templates has one for each of config.texts.
	templates []*sqltext.Template
	// bound lists the placeholders that the query uses as values. The others that a name holds become text in a shard's key.
	bound []int

	found atomic.Pointer[Shards]
}

// Shard says which part of a sharded policy a Policy is.
type Shard struct {
	Of *Sharding `json:"-"`
	shard.Place
	ID uint32 // its Fingerprint
}

// ShardName lists a shard's tables, and is empty for any other policy.
func (p *Policy) ShardName() string {
	if p.Shard == nil {
		return ""
	}
	return p.Shard.String()
}

// Written returns the Fingerprint and the pattern of the policy in the file that p is, or is a shard of.
func (p *Policy) Written() (fingerprint uint32, pattern *Pattern) {
	if p.Shard == nil {
		return p.Fingerprint(), &p.Pattern
	}
	return p.Shard.Of.fingerprint, &p.Shard.Of.pattern
}

// A text is a setting that may name tables.
type text struct {
	field   string
	value   *string
	isQuery bool
}

// texts returns the settings that may name tables. It clones the config's lists, so that the values may be changed.
func (c *Config) texts() []text {
	texts := []text{{"table", &c.Table, false}, {"query", &c.Query, true}}
	c.InvalidateOn = slices.Clone(c.InvalidateOn)
	for i := range c.InvalidateOn {
		source, field := &c.InvalidateOn[i], fmt.Sprintf("invalidate_on[%d].", i)
		texts = append(texts, text{field + "table", &source.Table, false}, text{field + "keys", &source.Keys, true})
		source.Via = slices.Clone(source.Via)
		for j := range source.Via {
			texts = append(texts, text{field + "via", &source.Via[j], false})
		}
	}
	return texts
}

// compileWritten is compile for a policy that may be sharded.
func compileWritten(c Config) (*Policy, error) {
	s, err := newSharding(c)
	if err != nil {
		return nil, err
	} else if s == nil {
		return compile(c)
	}
	p, err := compile(s.configOf(s.layout.Sample()))
	if err != nil {
		return nil, err
	}
	p.Config, p.Pattern, p.Sharding = s.restore(p.Config), s.pattern, s
	s.fingerprint = p.Fingerprint()
	return p, nil
}

// newSharding returns nil if no table's name is a pattern.
func newSharding(c Config) (*Sharding, error) {
	s := &Sharding{config: c}
	var err error
	if s.pattern, err = ParsePattern(c.Key); err != nil {
		return nil, nil // compile says so
	}
	s.layout.Placeholder = s.pattern.Index
	for _, t := range c.texts() {
		if err := s.addTemplate(t); err != nil {
			return nil, fmt.Errorf("%s: %w", t.field, err)
		}
	}
	if len(s.layout.Patterns()) == 0 {
		return nil, nil
	}
	if query, err := sqltext.Parse(s.configOf(s.layout.Sample()).Query); err == nil {
		for _, name := range query.Params {
			s.bound = append(s.bound, s.pattern.Index(name))
		}
	}
	return s, nil
}

func (s *Sharding) addTemplate(t text) error {
	read := sqltext.TableTemplate
	if t.isQuery {
		read = sqltext.QueryTemplate
	}
	template, err := read(*t.value, s.layout.IsPlaceholder)
	for i := 0; err == nil && i < len(template.Tables); i++ {
		err = s.layout.Add(template.Tables[i])
	}
	s.templates = append(s.templates, template)
	return err
}

// configOf returns the settings of a policy for one place alone.
func (s *Sharding) configOf(place shard.Place) Config {
	c, patterns := s.config, s.layout.Patterns()
	for i, t := range c.texts() {
		*t.value = s.templates[i].Fill(func(pattern sqltext.Name) sqltext.Name { return place.Tables[slices.Index(patterns, pattern)] })
	}
	values := make([][]byte, len(s.pattern.names))
	for i, name := range s.pattern.names {
		values[i] = []byte("<" + name + ">")
		if value, fixed := s.fixed(&place, i); fixed {
			values[i] = []byte(value)
		}
	}
	c.Key = string(s.pattern.AppendKey(nil, values))
	if s.pattern.wildcard {
		c.Key += "*"
	}
	return c
}

// restore undoes configOf, and keeps what compile has tidied.
func (s *Sharding) restore(c Config) Config {
	c.Key, c.Table, c.Query, c.InvalidateOn = s.config.Key, s.config.Table, s.config.Query, s.config.InvalidateOn
	return c
}

// fixed returns the text that stands for a placeholder in a place's keys, if any does.
func (s *Sharding) fixed(place *shard.Place, placeholder int) (string, bool) {
	value, ok := s.layout.Text(place, placeholder)
	return value, ok && !slices.Contains(s.bound, placeholder)
}

// isReachable reports whether a key can hold the texts of a place.
func (s *Sharding) isReachable(place *shard.Place) bool {
	for i := range s.pattern.names {
		if value, ok := s.layout.Text(place, i); ok {
			if end := s.pattern.After(i); strings.ContainsAny(value, "<>*") || end != "" && strings.Index(value+end, end) < len(value) {
				return false
			}
		}
	}
	return true
}

func (s *Sharding) compile(of Shard) (*Policy, error) {
	if !s.layout.Fits(&of.Place) {
		return nil, fmt.Errorf("policy %q has no shard %s", s.config.Key, &of.Place)
	}
	p, err := compile(s.configOf(of.Place))
	if err != nil {
		return nil, fmt.Errorf("policy %q in %s: %w", s.config.Key, &of.Place, err)
	}
	of.Of = s
	p.Config.Key, p.Shard, p.set = s.config.Key, &of, &Set{policies: []*Policy{p}}
	return p, nil
}

// Patterns lists the names of the tables as they were written.
func (s *Sharding) Patterns() (patterns []string) {
	for _, pattern := range s.layout.Patterns() {
		patterns = append(patterns, pattern.String())
	}
	return patterns
}

// route takes a key that fits a sharded policy's pattern. It returns the key's shard, or else p, and how the key fits that.
func (p *Policy) route(key []byte) (*Policy, fit) {
	s, found := p.Sharding, p.Sharding.found.Load()
	var buffer [64]byte
	var split [MaxPlaceholders][]byte
	best, how := p, uncovered
	splits := s.pattern.Splits(key, anyText[:])
	for splits.Next() {
		values := splits.Values(split[:0])
		route, ok := s.layout.AppendRoute(buffer[:0], values)
		if !ok {
			continue
		}
		if own := found.find(route); own == nil {
			if how == uncovered && found.mayLack(values) {
				how = covered
			}
		} else if fits := own.fit(key[len(own.Pattern.Prefix()):]); fits == covered {
			return own, covered
		} else if fits == coveredIfWider {
			best, how = own, fits
		}
	}
	if splits.GaveUp() {
		return p, covered
	}
	return best, how
}

func (s *Shards) find(route []byte) *Policy {
	if s == nil {
		return nil
	}
	return s.byRoute[string(route)]
}

// mayLack reports whether values without a shard would suit one. Another shard's types tell the policy's keys from
// those that only look like them.
func (s *Shards) mayLack(values [][]byte) bool {
	if s == nil || len(s.policies) == 0 {
		return true
	}
	other := s.policies[0]
	columns := other.spellings.Load()[:]
	for i, value := range values {
		if _, fixed := s.Of.fixed(&other.Shard.Place, i); fixed {
			continue
		}
		if c := columns[0]; c != nil && !c.Accepts(value) && !c.WouldAcceptIfWider(value) {
			return false
		}
		columns = columns[1:]
	}
	return true
}

// Missing says why a key that the policy covers has no shard.
func (s *Sharding) Missing(key []byte) string {
	if found := s.found.Load(); found != nil {
		for splits := s.pattern.Splits(key, anyText[:]); splits.Next(); {
			if route, _ := s.layout.AppendRoute(nil, splits.Values(nil)); found.conflicts[string(route)] != "" {
				return found.conflicts[string(route)]
			}
		}
		if found.TooMany != nil {
			return found.TooMany.Error()
		}
	}
	return strings.Join(s.Patterns(), " or ") + " does not exist for this key, or may not be read"
}

// outlines are never certain, since only the sidecar can find a key's shard.
func (s *Sharding) outlines() []Outline {
	outlines := make([]Outline, len(s.pattern.names))
	for i := range outlines {
		if s.layout.IsNumber(i) {
			outlines[i].Shape = "^%-?%d+$"
		}
	}
	return outlines
}
