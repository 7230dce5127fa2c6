package loader

import (
	"context"
	"regexp"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// beforeCount matches SQL that a count of rows must follow, with ? for earlier placeholders.
var beforeCount = regexp.MustCompile(`(?i)\b(LIMIT|OFFSET|FETCH\s+(FIRST|NEXT)|LIMIT\s*(\d+|\?)\s*,)\s*$`)

// isCount reports whether one of a query's placeholders is in LIMIT or OFFSET.
func isCount(query *sqltext.Query, param int) bool {
	before := query.Parts[param]
	if param > 0 {
		before = query.Parts[param-1] + "?" + before
	}
	return beforeCount.MatchString(before)
}

// deriveFromQuery types the placeholders that no source has typed, and finds the rules of the policy's query.
func (p *plan) deriveFromQuery(context.Context) error {
	query := p.policy.Query
	if query == nil {
		return nil
	}
	for i, name := range query.Params {
		if at := p.policy.Pattern.Index(name); p.keys[at] == nil && isCount(query, i) {
			p.keys[at] = schema.BigInteger(name, true)
		}
	}
	types, err := p.derive(query, nil)
	for i, t := range types {
		if p.keys[i] == nil {
			p.keys[i], p.keysIn[i] = t.Column, t.Table
			if t.Column != nil && p.dropsAll() {
				p.keys[i] = t.Column.WithLeadingZeros()
			}
		}
		if t.MeetsJSON && t.Column == nil && p.policy.Loads() {
			err = source.Misfit("<%[1]s> is compared with JSON, where a number and a string differ; write CAST(<%[1]s> AS SIGNED), "+
				"CAST(<%[1]s> AS DOUBLE) or CAST(<%[1]s> AS CHAR)", p.policy.Pattern.Names()[i])
		}
	}
	p.Derived = types != nil && p.policy.Loads() && !p.Indirect
	return err
}

// dropsAll reports whether the policy lists a table with `all`. Only then may a derived integer have leading zeros,
// since such spellings take one of a key's groups.
func (p *plan) dropsAll() bool {
	return slices.ContainsFunc(p.policy.Sources, func(s policy.Source) bool { return len(s.Columns) == 0 })
}

// derive adds the rules of a query, and returns the types of the placeholders if it could be analysed.
func (p *plan) derive(query *sqltext.Query, selects []int) (types []derive.Type, _ error) {
	result, err := derive.Derive(derive.Query{
		Text: query, Database: p.loader.dsn.Database, SQLMode: p.settings.sqlMode, MariaDB: p.settings.mariaDB,
		Names: p.policy.Pattern.Names(), Types: p.keys, Selects: selects,
	}, p.reads)
	why := "the query names it in a way that is not understood"
	var rules []derive.Rule
	switch {
	case derive.IsUnsupported(err):
		why = "the query cannot be analysed, since " + err.Error()
	case err != nil:
		return nil, err
	default:
		types, rules = result.Types, result.Rules
		if len(p.policy.Sources) == 0 && p.policy.Loads() && !p.Indirect { // so that the query's rule is the only one
			p.window = result.Window
		}
	}
	for _, table := range p.reads.tables[query] {
		if !slices.ContainsFunc(rules, func(r derive.Rule) bool { return r.Table == table }) {
			rules = append(rules, derive.Rule{Table: table, Why: why})
		}
	}
	for _, r := range rules {
		if selects != nil {
			r.Why = "a keys query reads it, and " + r.Why
			p.ChainedLookups = max(p.ChainedLookups, len(r.Hops))
		}
		p.derived, p.ChainedLookups = append(p.derived, r), max(p.ChainedLookups, len(r.Hops)-1)
	}
	return types, nil
}

// writeRules lists a rule for each of the policy's sources, in their order, and then those that are derived.
func (p *plan) writeRules(ctx context.Context) error {
	derived := derive.Simplify(slices.Concat(p.derived, p.reads.rules))
	all := slices.Clone(derived)
	for s := range p.policy.Sources {
		rule, ties := p.writtenRule(s, all)
		if !rule.Lookup {
			derived = slices.DeleteFunc(derived, func(r derive.Rule) bool {
				same := r.Table == p.tables[s] && len(r.Hops) == 0 && slices.Equal(r.Ties, ties)
				if same {
					rule.Why = r.Why
				}
				return same
			})
		}
		p.Rules = append(p.Rules, rule)
	}
	for _, r := range derived {
		rule := source.Rule{Table: r.Table.Name, Reads: r.Reads, Columns: r.Columns(), Lookup: len(r.Hops) > 0, Why: r.Why}
		for _, t := range slices.Concat(r.Found, r.Ties) {
			rule.Placeholders = append(rule.Placeholders, t.Placeholder)
		}
		var l *lookup
		if rule.Lookup {
			var err error
			if rule.Index, err = p.missingIndex(ctx, r.Hops); err != nil {
				return err
			}
			l = joinLookup(&r)
			rule.Query, rule.Strict = "SELECT "+l.text(1), true
		}
		p.Rules, p.lookups = append(p.Rules, rule), append(p.lookups, l)
	}
	if p.window != nil && len(p.Rules) == 1 {
		p.Window = &p.window.Window
	}
	return nil
}

// writtenRule returns the rule of a source, and its ties unless it has a lookup.
func (p *plan) writtenRule(s int, derived []derive.Rule) (source.Rule, []derive.Tie) {
	src, table := p.policy.Sources[s], p.tables[s]
	rule := source.Rule{Table: table.Name, Reads: p.readsOf(s, derived), Columns: src.Columns, Lookup: src.Lookup != nil, Why: "the policy says so"}
	if s == 0 && p.policy.Config.Table != "" {
		rule.Why = "it is the policy's table"
	}
	var ties []derive.Tie
	for i := 0; i < len(p.keys) && len(src.Columns) > 0; i++ {
		rule.Placeholders = append(rule.Placeholders, i)
		if rule.Lookup {
			rule.Query = "SELECT " + p.lookups[s].text(1)
			continue
		}
		column, _ := table.Column(src.Columns[i]) // typeKeys has found it
		if ties = append(ties, derive.Tie{Column: column, Placeholder: i}); !derive.Spells(column, p.keys[i]) {
			return source.Rule{Table: table.Name, Reads: rule.Reads, Why: derive.Mismatch(column, "<"+p.policy.Pattern.Names()[i]+">", p.keys[i])}, nil
		}
	}
	return rule, ties
}

// readsOf returns the columns of a source on which the values depend, or nil if that is not known.
func (p *plan) readsOf(s int, derived []derive.Rule) []string {
	table := p.tables[s]
	var names []string
	switch {
	case s == 0 && p.policy.Loads() && p.policy.Query == nil && !table.Versioned:
		names = p.read.columns
	case !p.Derived || !slices.Contains(p.reads.tables[p.policy.Query], table):
		return nil
	}
	for _, r := range derived {
		if r.Table != table {
			continue
		}
		if r.Reads == nil {
			return nil
		}
		names = slices.Concat(names, r.Reads, r.Columns())
	}
	return derive.Reads(table, names)
}
