package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

// Source is a table whose changes invalidate a policy's keys.
type Source struct {
	Table string
	// Columns lead from a changed row to its keys. They fill the placeholders
	// of Lookup if there is one, and otherwise those of the key. With no
	// columns, any change drops all of the policy's keys.
	Columns []string
	// Lookup selects the key's placeholders for a changed row.
	Lookup *sqltext.Query
	// Via lists the views and stored functions through which the table is read.
	Via []string
}

// Follows reports whether changes in the database invalidate the keys. Otherwise they are the application's own.
func (p *Policy) Follows() bool { return len(p.Sources) > 0 || p.Config.Query != "" }

func (p *Policy) setSources() error {
	if p.Config.Table != "" {
		p.Sources = append(p.Sources, Source{Table: p.Config.Table, Columns: p.Pattern.names})
	}
	for i, c := range p.Config.InvalidateOn {
		source, err := p.source(c)
		if err != nil {
			return fmt.Errorf("invalidate_on[%d].%w", i, err)
		}
		p.Sources = append(p.Sources, source)
	}
	return nil
}

func (p *Policy) source(c SourceConfig) (s Source, err error) {
	s = Source{Table: c.Table, Via: c.Via}
	switch {
	case c.Table == "":
		return s, errors.New("table: is missing")
	case c.All && (len(c.Match) > 0 || c.Keys != ""), len(c.Match) > 0 && c.Keys != "":
		return s, errors.New("match: want only one of match, keys and all")
	case c.All:
		return s, nil
	case c.Keys != "":
		s.Lookup, err = sqltext.Parse(c.Keys)
		if err != nil {
			return s, fmt.Errorf("keys: %w", err)
		}
		if i := slices.IndexFunc(s.Lookup.Strings, sqltext.IsPlaceholder); i >= 0 { // any name may be a column's
			return s, fmt.Errorf("keys: write %s without quotes: it is sent as a bound value", s.Lookup.Strings[i])
		}
		s.Columns = s.Lookup.Params
		if len(s.Columns) == 0 || len(p.Pattern.names) == 0 {
			return s, errors.New("keys: both the query and the key need a placeholder; use all: true to drop every key")
		}
		return s, nil
	}
	s.Columns = slices.Clone(p.Pattern.names)
	for _, pair := range c.Match {
		name, column, _ := strings.Cut(pair, "=")
		i := p.Pattern.Index(strings.TrimSpace(name))
		if i < 0 || strings.TrimSpace(column) == "" {
			return s, fmt.Errorf("match: want placeholder=column with a placeholder of %q, got %q", p.Name(), pair)
		}
		s.Columns[i] = strings.TrimSpace(column)
	}
	return s, nil
}
