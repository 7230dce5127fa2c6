package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Draft is a first config.
type Draft struct {
	YAML             string
	Tables, Policies int
}

// A proposal is a policy for one unique key, or the news that a table gets none.
type proposal struct {
	table   *schema.Table
	key     []string // the index's columns; nil if there is no index to use
	pattern string
	leftOut string // why it is written as a comment
}

// Init drafts a config for the named tables, or all, of the database, whose URL the file spells
// as writtenURL. The report says what the server still needs, also when there is an error.
func Init(ctx context.Context, cfg *config.Config, writtenURL string, tables []string) (Draft, *Report, error) {
	report := new(Report)
	d := connect(ctx, &cfg.MySQL, report)
	if d == nil {
		return Draft{}, report, errors.New("the schema could not be read")
	}
	defer d.close()
	proposals, err := d.proposeAll(ctx, tables)
	if err == nil {
		err = d.vet(ctx, cfg, proposals)
	}
	if err != nil {
		return Draft{}, report, err
	}
	draft := render(d.dsn.Database, renderMySQL(&cfg.MySQL, writtenURL), proposals)
	if len(draft.YAML) > config.MaxFileSize {
		return Draft{}, report, errTooMany
	}
	return draft, report, nil
}

var errTooMany = errors.New("the database has more tables than one config can hold; name those to cache: tiercel init --mysql URL TABLE [TABLE...]")

func (d *database) proposeAll(ctx context.Context, wanted []string) (proposals []*proposal, err error) {
	names, err := d.tableNames(ctx, wanted)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, name := range names {
		reading, cancel := context.WithTimeout(ctx, queryTimeout)
		table, err := schema.ReadTable(reading, d.db, source.TableName{Database: d.dsn.Database, Table: name}, queryTimeout/2)
		cancel()
		switch {
		case err == nil:
			d.tables[table.Name] = table
			proposals = append(proposals, propose(table, taken)...)
		case source.IsMisfit(err) && len(wanted) == 0:
			proposals = append(proposals, &proposal{table: &schema.Table{Name: source.TableName{Table: name}}, leftOut: err.Error()})
		default:
			return nil, err
		}
		if len(taken) > policy.MaxPolicies {
			return nil, errTooMany
		}
	}
	return proposals, nil
}

func (d *database) tableNames(ctx context.Context, wanted []string) (names []string, err error) {
	if d.dsn.Database == "" {
		return nil, errors.New("mysql.url names no database; end it with /database")
	}
	if len(wanted) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(wanted))), nil
	}
	rows, err := d.ask(ctx, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')", d.dsn.Database)
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("the database %s has no table that %s may read", d.dsn.Database, d.account)
	}
	return slices.Sorted(slices.Values(slices.Concat(rows...))), err
}

// unfitInKeys is what would make a prefix into a pattern, or a key hard to type.
var unfitInKeys = regexp.MustCompile(`[^\pL\pN_.-]`)

// propose gives each unique key a prefix of its own, so that no key can match two policies.
func propose(table *schema.Table, taken map[string]bool) (proposals []*proposal) {
	for _, key := range table.Unique {
		if slices.Contains(key, "") || slices.ContainsFunc(proposals, func(p *proposal) bool { return slices.Equal(p.key, key) }) {
			continue // an index of an expression, or a second one of the same columns
		}
		prefix := table.Name.Table
		if len(proposals) > 0 {
			prefix += "_by_" + strings.Join(key, "_")
		}
		for prefix = unfitInKeys.ReplaceAllString(prefix, "_"); taken[prefix]; {
			prefix += "_"
		}
		taken[prefix] = true
		p := &proposal{table: table, key: key, pattern: prefix}
		separator := ":"
		for _, name := range key {
			p.pattern, separator = p.pattern+separator+"<"+name+">", ":"
			column, err := table.Column(name)
			switch {
			case err != nil:
				p.leftOut = err.Error()
			case table.LooksSecret(column):
				p.leftOut = name + " may be a secret, and keys show in the dashboard and the slowlog"
			case slices.Contains([]schema.Kind{schema.DateTime, schema.Timestamp, schema.Time, schema.Inet}, column.Kind):
				separator = "|" // its values hold colons
			}
		}
		proposals = append(proposals, p)
	}
	if len(proposals) == 0 {
		return []*proposal{{table: table, leftOut: "it has no primary or unique key"}}
	}
	return proposals
}

// vet leaves out each proposal that would keep Tiercel from starting or from caching, or whose keys are in use.
func (d *database) vet(ctx context.Context, cfg *config.Config, proposals []*proposal) error {
	var candidates []*proposal
	var policies []*policy.Policy
	for _, p := range proposals {
		if p.leftOut != "" {
			continue
		}
		c := policy.Config{Key: p.pattern, Table: tableText(p.table.Name.Table), Load: string(policy.LoadJSON)}
		for _, column := range p.table.Columns {
			if p.omits(column) == "" {
				c.Columns = append(c.Columns, column.Name)
			}
		}
		set, err := policy.Compile([]policy.Config{c})
		if err != nil {
			p.leftOut = strings.TrimPrefix(err.Error(), "policies[0].key: ")
			continue
		}
		candidates, policies = append(candidates, p), append(policies, set.Policies()[0])
	}
	fittings := d.fit(ctx, policies)
	for i, f := range fittings {
		if source.IsOutage(f.err) {
			return f.err
		} else if f.err != nil {
			candidates[i].leftOut = f.err.Error()
		}
	}
	return cmp.Or(d.leaveOutTaken(ctx, cfg, candidates, policies, fittings), ctx.Err())
}
