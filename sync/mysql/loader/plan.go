package loader

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// Plan is a policy fitted to the tables as they were defined at one time. It is immutable.
type Plan struct {
	// Views are those that the policy reads. Redefining one changes every key.
	Views []schema.Name
	// Grouped says that one row stands behind several keys: their forms differ
	// in a way that the collation ignores, or they end in anything.
	Grouped bool
	// Signature differs between plans that would name or encode a row differently.
	Signature string
	// Hidden lists the columns that are left out because they look secret.
	Hidden []string

	settings settings
	// converts names something by which the policy's SQL turns instants into wall times or back, other than the present.
	converts string
	// buildsText says that it calls a function whose result can be far longer than any column.
	buildsText bool
	// opaque says that it reads a view that may have an order of its own.
	opaque bool

	loader  *Loader
	policy  *policy.Policy
	seed    uint64
	tables  []*schema.Table  // for each source
	keys    []*schema.Column // for each placeholder; nil if no table gives its type
	folds   []*fold          // for each placeholder; nil if only equal canonical forms are equal
	lookups []*lookup        // for each source; nil if it has none
	coarse  []bool           // for each source: its values cannot be turned into keys
	read    *selection       // nil for cache-aside
}

// Definitions holds tables that have just been read, so that several plans can share the reading.
type Definitions map[schema.Name]*schema.Table

// Plan checks a policy against the database. IsDefinition tells whether an error is the policy's fault.
func (l *Loader) Plan(ctx context.Context, p *policy.Policy) (*Plan, error) {
	return l.PlanFrom(ctx, p, Definitions{})
}

// PlanFrom is Plan, but reads only the tables that known lacks, and adds them to it.
func (l *Loader) PlanFrom(ctx context.Context, p *policy.Policy, known Definitions) (*Plan, error) {
	n := len(p.Pattern.Names())
	plan := &Plan{
		loader: l, policy: p, seed: xxhash.Sum64String(p.Name()), Grouped: p.Pattern.Wildcard(),
		keys: make([]*schema.Column, n), folds: make([]*fold, n),
		lookups: make([]*lookup, len(p.Sources)), coarse: make([]bool, len(p.Sources)),
	}
	readTables := func(ctx context.Context) error { return plan.readTables(ctx, known) }
	for _, step := range []func(context.Context) error{
		readTables, plan.readSettings, plan.planLookups, plan.checkEnds, plan.foldKeys, plan.planRead, plan.checkZone,
	} {
		if err := step(ctx); err != nil {
			return nil, &PlanError{plan.Spellings(), p.Name(), err}
		}
	}
	return plan, nil
}

func (p *Plan) readTables(ctx context.Context, known Definitions) error {
	for s, source := range p.policy.Sources {
		name, err := p.loader.Table(source.Table)
		if err != nil {
			return refuse("%v", err)
		}
		table := known[name]
		if table == nil {
			if table, err = schema.ReadTable(ctx, p.loader.db, name); err != nil {
				return err
			}
			known[name] = table
		}
		if table.View {
			return refuse("%s is a view, and the binlog names only tables; read it with query, and list its tables under invalidate_on", name)
		}
		p.tables = append(p.tables, table)
		if err := p.typeKeys(s); err != nil {
			return err
		}
	}
	return nil
}

// RestsOn reports whether the plan was made from this very definition of a source, and from no SQL of
// the policy's own, whose meaning may change without it.
func (p *Plan) RestsOn(source int, table *schema.Table) bool {
	return p.policy.Query == nil && p.lookups[source] == nil && reflect.DeepEqual(p.tables[source], table)
}

// typeKeys gives each placeholder the type of the first column that fills it.
func (p *Plan) typeKeys(s int) error {
	source := p.policy.Sources[s]
	for i, name := range source.Columns {
		column, err := p.tables[s].KeyColumn(name)
		switch {
		case err != nil && source.Lookup == nil && (s > 0 || p.policy.Config.Table == ""):
			return fmt.Errorf("%w; under invalidate_on, say how the table leads to <%s> with match, keys or all", err, p.policy.Pattern.Names()[i])
		case err != nil:
			return err
		case source.Lookup != nil:
		case p.keys[i] == nil:
			p.keys[i] = column
		case !sameCanonicalForm(p.keys[i], column):
			p.coarse[s] = true
		}
	}
	return nil
}

// sameCanonicalForm reports whether values that SQL finds equal in the two columns make the same key.
func sameCanonicalForm(a, b *schema.Column) bool {
	return a.Kind == b.Kind && a.Collation == b.Collation && (a.Kind == schema.Integer || a.Kind == schema.Text || a.Type == b.Type)
}

// punctuation holds the marks that every value of a kind contains.
var punctuation = map[schema.Kind]string{schema.Date: "-", schema.DateTime: "- :", schema.Timestamp: "- :", schema.Time: ":", schema.UUID: "-"}

// checkEnds refuses a pattern that would cut each of a column's values short, and so match no key.
func (p *Plan) checkEnds(context.Context) error {
	for i, column := range p.keys {
		if end := p.policy.Pattern.After(i); column != nil && len(end) == 1 && strings.Contains(punctuation[column.Kind], end) {
			clear(p.keys) // so that the keys which were meant get this error
			return refuse("<%s> ends at %q, which every %s contains; put it last in the key, or follow it with other text",
				p.policy.Pattern.Names()[i], end, column.Type)
		}
	}
	return nil
}

func (p *Plan) foldKeys(ctx context.Context) (err error) {
	for i, column := range p.keys {
		if column == nil {
			continue
		}
		p.Signature += column.Type + " " + column.Collation + ";"
		if column.Kind == schema.Text && !column.Exact() {
			p.Grouped = true
			if p.folds[i], err = p.loader.fold(ctx, column); err != nil {
				return err
			}
		}
	}
	return nil
}

// Spellings returns the columns for policy.Policy.SetSpellings.
func (p *Plan) Spellings() []policy.Spelling {
	spellings := make([]policy.Spelling, len(p.keys))
	for i, column := range p.keys {
		if column != nil {
			spellings[i] = column
		}
	}
	return spellings
}

// Coarse reports whether a source's columns are typed so unlike the key's that a change must drop every key.
func (p *Plan) Coarse(source int) bool { return p.coarse[source] }

// RowHash is a hash of the placeholders' values that is never 0, and the same for all the keys
// that one row can stand behind, in every process. It returns 0 for text that cannot be folded.
func (p *Plan) RowHash(values [][]byte) uint64 {
	var buffer [128]byte
	sum := p.seed
	for i, value := range values {
		if f := p.folds[i]; f != nil {
			var ok bool
			if value, ok = f.append(buffer[:0], value); !ok {
				return 0
			}
		}
		sum = sum*0x9e3779b97f4a7c15 + xxhash.Sum64(value)
	}
	return max(sum, 1)
}

// KeyRowHash is the RowHash of the values in a key, or 0 if the policy does not cover it.
func (p *Plan) KeyRowHash(key []byte) uint64 {
	var buffer [4][]byte
	values, ok := p.policy.Pattern.Split(buffer[:0], key)
	if !ok {
		return 0
	}
	return p.RowHash(values)
}

// Count returns the number of rows in the policy's table.
func (p *Plan) Count(ctx context.Context) (n int64, err error) {
	err = p.loader.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+p.tables[0].Name.SQL()).Scan(&n)
	return n, err
}

// Scan calls visit with the placeholders' values for each row of the policy's table, until it returns an error.
func (p *Plan) Scan(ctx context.Context, visit func(values [][]byte) error) error {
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
	}, "SELECT "+strings.Join(p.keyExpressions(), ", ")+" FROM "+p.tables[0].Name.SQL())
}

// keyExpressions selects, from the policy's table, what canonicalValues reads.
func (p *Plan) keyExpressions() []string {
	expressions := make([]string, len(p.keys))
	for i, column := range p.keys {
		expressions[i] = column.Select(schema.Quote(column.Name))
	}
	return expressions
}

// canonicalValues sets values from the start of a row that was read in a zone. known is false for a row that NULL
// leaves without a key, and repeated is true if a TIMESTAMP in it may be another.
func (p *Plan) canonicalValues(values, row [][]byte, zone *schema.Zone) (known, repeated bool) {
	for i, column := range p.keys {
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

// split returns the placeholders' values in a key, if the plan's columns can hold them.
func (p *Plan) split(values [][]byte, key string) ([][]byte, bool) {
	values, ok := p.policy.Pattern.Split(values[:0], unsafex.Bytes(key))
	for i := 0; ok && i < len(values); i++ {
		ok = p.keys[i] == nil || p.keys[i].Accepts(values[i])
	}
	return values, ok
}

// isUnique reports whether a key can match at most one row of the policy's table.
func (p *Plan) isUnique() bool {
	return slices.ContainsFunc(p.tables[0].Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(column string) bool { return p.policy.Pattern.Index(column) < 0 })
	})
}
