package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/coercion"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// plan implements source.Rows for the source.Plan that it fills in.
type plan struct {
	source.Plan
	keyReader

	settings settings
	// converts names something by which the policy's SQL turns instants into wall times or back, other than the present.
	converts string
	// buildsText says that it calls a function whose result can be far longer than any column.
	buildsText bool
	// opaque says that it reads a view that may have an order of its own.
	opaque bool
	// aliases are those in the query, where its format needs them.
	aliases derive.Aliases

	loader  *Loader
	policy  *policy.Policy
	tables  []*schema.Table    // for each source, and then the others that it reads
	keysIn  []source.TableName // for each of keys
	lookups []*lookup          // for each rule; nil if it has none
	reads   *reads
	derived []derive.Rule
	window  *derive.Window
	read    *selection // nil for cache-aside
	// coercions has one for each of the query's Params, if it is run.
	coercions []coercion.Target
}

// Definitions holds tables that have just been read, so that several plans can share the reading.
type Definitions map[source.TableName]*schema.Table

// Plan is a source.Planner that reads only the tables that known lacks, and adds them to it.
func (l *Loader) Plan(ctx context.Context, of *policy.Policy, known Definitions) (*source.Plan, error) {
	plan, err := l.planAlone(ctx, of, known)
	if err != nil {
		return plan, err
	}
	if err := l.checkLookalikes(ctx, of, plan.Spellings, known); err != nil {
		return &source.Plan{Spellings: plan.Spellings}, err
	}
	return plan, nil
}

func (l *Loader) planAlone(ctx context.Context, of *policy.Policy, known Definitions) (*source.Plan, error) {
	n := len(of.Pattern.Names())
	p := &plan{
		loader: l, policy: of, keyReader: newKeyReader(of), keysIn: make([]source.TableName, n), lookups: make([]*lookup, len(of.Sources)),
	}
	p.Plan = source.Plan{Rows: p, Grouped: of.Pattern.Wildcard(), Spellings: p.spellings}
	err := p.readTables(ctx, known)
	if err == nil {
		err = p.findReads(ctx, known)
	}
	if err == nil {
		var names []source.TableName
		for _, table := range p.tables {
			names = append(names, table.Name)
		}
		err = schema.UnlessLocked(ctx, l.db, l.patience(), p.fit, names...)
	}
	if now := time.Now(); source.IsLocked(err) {
		l.lastLocked.Store(&now)
	}
	for i, column := range p.keys {
		if column != nil {
			p.Spellings[i] = column.Spelling()
		}
	}
	if err != nil {
		return &source.Plan{Spellings: p.Spellings, Rules: p.reads.bareRules()}, fmt.Errorf("policy %q: %w", of.Name(), schema.Classify(err))
	}
	return &p.Plan, nil
}

// fit does all that follows the reading of the tables.
func (p *plan) fit(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		p.readSettings, p.deriveFromQuery, p.planLookups, p.checkEnds, p.foldKeys, p.checkViews, p.planRead,
		p.findCoercions, p.checkZone, p.reads.checkStillAbsent, p.writeRules, p.declareParents,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) readTables(ctx context.Context, known Definitions) error {
	for s, src := range p.policy.Sources {
		name, err := p.loader.Table(src.Table)
		if err != nil {
			return source.Misfit("%v", err)
		}
		table, err := p.readTable(ctx, name, known)
		if err != nil {
			return err
		}
		if table.View {
			return source.Misfit("%s is a view, and the binlog names only tables; read it with query", name)
		}
		p.tables = append(p.tables, table)
		if err := p.typeKeys(s); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) readTable(ctx context.Context, name source.TableName, known Definitions) (*schema.Table, error) {
	if table := known[name]; table != nil {
		return table, nil
	}
	read := schema.ReadTable
	if p.policy.Shard != nil {
		read = p.loader.shards.ReadTable
	}
	table, err := read(ctx, p.loader.db, name, p.loader.patience())
	if err == nil {
		known[name] = table
	}
	return table, err
}

func (p *plan) RestsOn(rule int, table source.Definition) bool {
	return len(p.Views) == 0 && !p.Indirect && slices.ContainsFunc(p.tables, func(t *schema.Table) bool { return t.Name == p.Rules[rule].Table && t.Equal(table) })
}

func (p *plan) HasSameKeyTypes(ctx context.Context) bool {
	for i, column := range p.keys {
		if p.keysIn[i] != (source.TableName{}) && column != nil && !schema.HasColumn(ctx, p.loader.db, p.keysIn[i], column) {
			return false
		}
	}
	return true
}

// typeKeys gives each placeholder the type of the first column that fills it.
func (p *plan) typeKeys(s int) error {
	src := p.policy.Sources[s]
	for i, name := range src.Columns {
		column, err := p.tables[s].KeyColumn(name)
		switch {
		case err != nil && src.Lookup == nil && p.policy.Query != nil:
			return fmt.Errorf("%w; leave the table out, since the query shows what a change drops", err)
		case err != nil && src.Lookup == nil && (s > 0 || p.policy.Config.Table == ""):
			return fmt.Errorf("%w; under invalidate_on, say how the table leads to <%s> with match, keys or all", err, p.policy.Pattern.Names()[i])
		case err != nil:
			return err
		case src.Lookup != nil:
		case p.keys[i] == nil:
			p.keys[i], p.keysIn[i] = column, p.tables[s].Name
		}
	}
	return nil
}

func (p *plan) Count(ctx context.Context) (n int64, err error) {
	err = p.loader.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+schema.QuoteTable(p.tables[0].Name)).Scan(&n)
	return n, err
}

func (p *plan) Scan(ctx context.Context, visit func(values [][]byte) error) error {
	if len(p.keys) == 0 {
		return visit(nil)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	values := make([][]byte, len(p.keys))
	return p.loader.eachIn(ctx, p.session(schema.UTC), func(row [][]byte) error {
		if known, _ := p.canonicalValues(values, row, schema.UTC); !known {
			return nil
		}
		err := visit(values)
		if err != nil {
			cancel(err) // or closing the result would read all the rest
		}
		return err
	}, "SELECT "+strings.Join(p.keyExpressions(), ", ")+" FROM "+schema.QuoteTable(p.tables[0].Name))
}

// keyExpressions selects, from the policy's table, what canonicalValues reads.
func (p *plan) keyExpressions() []string {
	expressions := make([]string, len(p.keys))
	for i, column := range p.keys {
		expressions[i] = column.Select(sqltext.Quote(column.Name))
	}
	return expressions
}

// canonicalValues sets values from the start of a row that was read in a zone. known is false for a row that NULL
// leaves without a key, and repeated is true if a TIMESTAMP in it may be another.
func (p *plan) canonicalValues(values, row [][]byte, zone *schema.Zone) (known, repeated bool) {
	return canonicalValuesOf(p.keys, values, row, zone)
}

func canonicalValuesOf(columns []*schema.Column, values, row [][]byte, zone *schema.Zone) (known, repeated bool) {
	for i, column := range columns {
		switch {
		case row[i] == nil:
			return false, false
		case column.Kind == schema.Timestamp:
			var twice bool
			values[i], twice = zone.AppendUTC(values[i][:0], row[i])
			repeated = repeated || twice
		default:
			values[i] = column.AppendResult(values[i][:0], row[i])
		}
	}
	return true, repeated
}

// isUnique reports whether a key can match at most one row of the policy's table.
func (p *plan) isUnique() bool {
	return slices.ContainsFunc(p.tables[0].Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(column string) bool { return p.policy.Pattern.Index(column) < 0 })
	})
}
