package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// DDL is what is known of a statement that changes named tables, views or databases.
type DDL struct {
	// KeepsRows says that it changes no row, no column and no foreign key of a table that exists.
	KeepsRows bool
	// AddsKey and DropsKey say that it may add or drop a unique index.
	AddsKey, DropsKey bool
	Renames           bool // it may rename a view
	// AddsColumns, if not nil, says that it would keep the rows and keys but for adding these.
	AddsColumns []string

	targets          []source.TableName // nil if it may change whatever it mentions
	folded, database string
	wholeDatabase    bool
}

// DDL describes a statement whose Effect is ChangesNamedTables, ChangesNamedDatabase or ChangesViewOrRoutine.
func (e *Event) DDL(effect Effect) *DDL {
	w := words{e.Text}
	verb, second := w.next(), w.next()
	d := &DDL{folded: FoldASCII(e.Text), database: string(e.Database), wholeDatabase: effect == ChangesNamedDatabase}
	d.KeepsRows, d.Renames = verb == "OPTIMIZE", verb == "RENAME"
	var targets []*ast.TableName
	switch s := e.parse().(type) {
	case *ast.CreateDatabaseStmt:
		d.KeepsRows = true
	case *ast.CreateTableStmt:
		targets, d.KeepsRows = append(targets, s.Table), s.IfNotExists
	case *ast.CreateViewStmt:
		targets = append(targets, s.ViewName)
	case *ast.CreateIndexStmt:
		d.AddsKey = s.KeyType == ast.IndexKeyTypeUnique
		targets, d.KeepsRows = append(targets, s.Table), d.AddsKey || s.KeyType == ast.IndexKeyTypeNone || s.KeyType == ast.IndexKeyTypeSpatial
	case *ast.DropIndexStmt:
		targets, d.KeepsRows, d.DropsKey = append(targets, s.Table), true, true
	case *ast.AlterTableStmt:
		targets = append(targets, s.Table)
		if second == "TABLE" { // ALTER IGNORE deletes duplicates
			d.noteAlterations(s.Specs)
		}
		for _, spec := range s.Specs {
			if spec.NewTable != nil {
				targets = append(targets, spec.NewTable)
			}
		}
	}
	for _, table := range targets {
		d.targets = append(d.targets, e.qualify(table))
	}
	return d
}

var (
	harmlessAlterations = []ast.AlterTableType{
		ast.AlterTableRenameIndex, ast.AlterTableIndexInvisible, ast.AlterTableEnableKeys, ast.AlterTableDisableKeys,
		ast.AlterTableAlterCheck, ast.AlterTableAlgorithm, ast.AlterTableLock, ast.AlterTableForce,
	}
	harmlessOptions = []ast.TableOptionType{
		ast.TableOptionComment, ast.TableOptionAutoIncrement, ast.TableOptionRowFormat, ast.TableOptionKeyBlockSize,
		ast.TableOptionStatsPersistent, ast.TableOptionStatsAutoRecalc, ast.TableOptionStatsSamplePages,
	}
	uniqueConstraints = []ast.ConstraintType{ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex}
	// A full-text index decides what MATCH finds, and a primary key may replace NULLs.
	harmlessConstraints   = append([]ast.ConstraintType{ast.ConstraintKey, ast.ConstraintIndex, ast.ConstraintCheck}, uniqueConstraints...)
	harmlessColumnOptions = []ast.ColumnOptionType{
		ast.ColumnOptionNull, ast.ColumnOptionNotNull, ast.ColumnOptionDefaultValue, ast.ColumnOptionOnUpdate,
		ast.ColumnOptionComment, ast.ColumnOptionCollate, ast.ColumnOptionGenerated, ast.ColumnOptionCheck,
	}
)

func (d *DDL) noteAlterations(specs []*ast.AlterTableSpec) {
	var added []string
	for _, spec := range specs {
		if spec.Tp != ast.AlterTableAddColumns {
			if !d.noteAlteration(spec) {
				return
			}
			continue
		}
		if len(spec.NewConstraints) > 0 || !allPlain(spec.NewColumns) {
			return
		}
		for _, column := range spec.NewColumns {
			added = append(added, column.Name.Name.O)
		}
	}
	d.KeepsRows = added == nil
	if !d.AddsKey && !d.DropsKey {
		d.AddsColumns = added
	}
}

// allPlain reports whether new columns bring no key, and have names that can be compared without the server's collation.
func allPlain(columns []*ast.ColumnDef) bool {
	return !slices.ContainsFunc(columns, func(c *ast.ColumnDef) bool {
		return strings.ContainsFunc(c.Name.Name.O, beyondASCII) ||
			slices.ContainsFunc(c.Options, func(o *ast.ColumnOption) bool { return !slices.Contains(harmlessColumnOptions, o.Tp) })
	})
}

func (d *DDL) noteAlteration(spec *ast.AlterTableSpec) (keepsRows bool) {
	switch spec.Tp {
	case ast.AlterTableAddConstraint:
		d.AddsKey = d.AddsKey || slices.Contains(uniqueConstraints, spec.Constraint.Tp)
		return slices.Contains(harmlessConstraints, spec.Constraint.Tp)
	case ast.AlterTableDropIndex:
		d.DropsKey = true
		return true
	case ast.AlterTableAddPartitions: // under HASH or KEY, rows move between partitions, which a query may name
		return len(spec.PartDefinitions) > 0 && !slices.ContainsFunc(spec.PartDefinitions, func(p *ast.PartitionDefinition) bool {
			_, hashed := p.Clause.(*ast.PartitionDefinitionClauseNone)
			return hashed
		})
	case ast.AlterTableOption:
		return !slices.ContainsFunc(spec.Options, func(o *ast.TableOption) bool {
			rebuilds := o.Tp == ast.TableOptionEngine && strings.EqualFold(o.StrValue, "InnoDB")
			return !rebuilds && !slices.Contains(harmlessOptions, o.Tp)
		})
	default:
		return slices.Contains(harmlessAlterations, spec.Tp)
	}
}

// Affects reports whether the statement may apply to a table or view.
func (d *DDL) Affects(name source.TableName) bool {
	if d.targets != nil {
		return slices.ContainsFunc(d.targets, func(target source.TableName) bool {
			return strings.EqualFold(target.Table, name.Table) && strings.EqualFold(target.Database, name.Database)
		})
	}
	named := Mentions(d.folded, name.Database)
	if d.wholeDatabase {
		return named
	}
	return (named || strings.EqualFold(d.database, name.Database)) && Mentions(d.folded, name.Table)
}

// Mentions reports whether the statement may hold a name.
func (d *DDL) Mentions(name string) bool { return Mentions(d.folded, name) }

// Adds reports whether a column is among AddsColumns.
func (d *DDL) Adds(column string) bool {
	return slices.ContainsFunc(d.AddsColumns, func(added string) bool { return strings.EqualFold(added, column) })
}

var countsRows = regexp.MustCompile(`\(\s*\*\s*\)`)

// AddsOnlyUnusedColumns reports whether the statement only adds columns, and none can change what some queries mean.
// A new column can take the place of any name in them: an alias, or a column of another table or of an outer query.
func (d *DDL) AddsOnlyUnusedColumns(queries string) bool {
	text := countsRows.ReplaceAllString(FoldASCII([]byte(queries)), " ")
	mentioned := func(name string) bool { return Mentions(text, name) }
	// These take columns without naming them, or may spell a name in another way.
	unsure := strings.ContainsAny(text, `*\`) || mentioned("natural") || mentioned("table") || strings.ContainsFunc(text, beyondASCII)
	return d.AddsColumns != nil && !unsure && !slices.ContainsFunc(d.AddsColumns, mentioned)
}
