package binlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/rowevent"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// safeEngines are the storage engines whose rows change only through logged writes to the table
// itself, unlike MERGE or FEDERATED, and whose changes a query sees once the server counts them as
// committed. MyISAM, Aria and CSV let a reader past a logged insert until the writer gives up its
// lock, and nothing tells when that is. MEMORY makes the reader wait.
var safeEngines = []string{"innodb", "memory"}

// catalog knows what each table's row events mean for the watches.
//
// The server gives only today's definitions, which a lagging stream applies to
// rows from before some DDL. That DDL then arrives and changes the whole table,
// so it is enough that the watermark does not advance until definedAt is applied.
// Only DDL that comes after a binding's own definedAt may leave its copies alone.
type catalog struct {
	bindings  map[*source.Watch]*binding
	plans     map[string]*plan // by tableKey
	databases map[string]bool  // those of the plans, in lower case
	definedAt position         // the log's end just after definitions were last read
	doubted   map[source.TableName]string
	locked    map[source.TableName][]*source.Watch // the watches that a table's lock has left undefined
}

// binding is a watch resolved against the definitions.
type binding struct {
	watch     *source.Watch
	table     *schema.Table
	columns   []*schema.Column
	reads     []*schema.Column // those whose change is reported; nil for any update
	problem   error
	cascades  []cascade
	depends   []source.TableName // DDL on these makes it out of date
	readable  string             // the columns that the user may read
	gainedKey bool               // one of its tables has had a unique index added since
	definedAt position           // the log's end just after its definitions were read

	written source.Seq // the last that may have written to its table, whether or not that was reported
	whole   source.Seq // the last for which its whole table changed
	counted source.Seq // the one whose rows count counts
	count   int
}

// plan is what to do with one table's rows.
type plan struct {
	table    *schema.Table
	watches  []*binding
	cascades []cascade
	layout   *rowevent.Layout // as last logged
}

// appendTableKey appends the key of a table in plans.
func appendTableKey[T string | []byte](dst []byte, database, table T, fold bool) []byte {
	dst = append(append(append(dst, database...), 0), table...)
	if fold {
		return append(dst[:0], strings.ToLower(string(dst))...)
	}
	return dst
}

// watchesAtOnce bounds how long new watches hold up the stream, and with it the others' freshness.
const watchesAtOnce = 16

// setWatches brings the catalog up to the latest SetWatches, and retries some of those that did not fit.
// It defines at most so many, and reports whether more are left. A limit is only for watches that the sink
// has not heard of, since the stream moves on without the rest.
func (r *reader) setWatches(ctx context.Context, most int) (more bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.beginCheck(ctx); err != nil {
		return false, err
	}
	watches := r.session.watches.Load()
	if r.bindings == nil {
		r.bindings = map[*source.Watch]*binding{}
	}
	wanted := make(map[*source.Watch]bool, len(*watches))
	var due, misfits []*source.Watch
	for _, w := range *watches {
		if b := r.bindings[w]; !wanted[w] && b == nil {
			due = append(due, w)
		} else if !wanted[w] && source.IsMisfit(b.problem) {
			misfits = append(misfits, w)
		}
		wanted[w] = true
	}
	known := len(r.bindings)
	maps.DeleteFunc(r.bindings, func(w *source.Watch, _ *binding) bool { return !wanted[w] })
	if len(r.bindings) < known {
		r.replan()
	}
	if len(due) > most {
		return true, r.define(ctx, due[:most])
	}
	rand.Shuffle(len(misfits), func(i, j int) { misfits[i], misfits[j] = misfits[j], misfits[i] })
	if err := r.define(ctx, append(due, misfits[:min(len(misfits), 2*watchesAtOnce)]...)); err != nil {
		return false, err
	}
	r.session.publishWatches(watches)
	return false, nil
}

// redefine reads again the definitions of the watches that depend on an affected table.
func (r *reader) redefine(ctx context.Context, affected func(source.TableName) bool) error {
	return r.rebind(ctx, affected, false, nil)
}

// rebind is redefine, and with indirect also takes the watches that depend on unnamed views or routines.
// It leaves out those that have been kept, and goes on checking their tables against the earlier statistics.
func (r *reader) rebind(ctx context.Context, affected func(source.TableName) bool, indirect bool, kept map[*binding]bool) error {
	stillChecked := map[source.TableName]bool{}
	var due []*source.Watch
	for w, b := range r.bindings {
		if kept[b] {
			for _, name := range b.depends {
				stillChecked[name] = true
			}
		} else if indirect && w.Indirect || slices.ContainsFunc(b.depends, affected) {
			due = append(due, w)
			delete(r.bindings, w)
		}
	}
	maps.DeleteFunc(r.tables, func(name source.TableName, _ *unlogged.TableState) bool { return affected(name) && !stillChecked[name] })
	return r.define(ctx, due)
}

// retryLocked defines the watches whose tables are no longer locked. It looks without holding up the stream, and
// the tables for which there is no time have their chance in the next check.
func (r *reader) retryLocked(ctx context.Context) error {
	r.mu.Lock()
	s, locked := r.session, r.locked
	r.mu.Unlock()
	deadline := s.now() + s.grace()/2
	for name := range locked {
		brief, cancel := context.WithTimeout(ctx, s.timeout)
		stillLocked := schema.AwaitUnlocked(brief, s.db, 0, name) != nil
		cancel()
		if !stillLocked {
			if err := r.defineUnlocked(ctx, name); err != nil {
				return err
			}
		} else if s.now() > deadline {
			break
		}
	}
	return nil
}

func (r *reader) defineUnlocked(ctx context.Context, name source.TableName) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.startUnlogged() // for the changes that went unreported
	return r.define(ctx, r.locked[name])
}

// define binds the watches and tells the sink. Those that an error leaves
// unbound are defined by the next session.
func (r *reader) define(ctx context.Context, due []*source.Watch) error {
	if len(due) == 0 {
		return nil
	}
	defer r.replan()
	s := r.session
	res := r.newResolver()
	if len(*s.watches.Load()) > schema.TablesPerQuery {
		res.alike = &s.alike
	}
	var fresh []*binding
	for _, w := range due {
		b, err := res.bind(ctx, w)
		if err != nil {
			return fmt.Errorf("reading the definition of %s: %w", w.Table, err)
		}
		if old := r.bindings[w]; old == nil || b.problem == nil || old.problem.Error() != b.problem.Error() {
			fresh = append(fresh, b)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	if err := r.trackTables(ctx, fresh); err != nil {
		return err
	}
	if err := r.markDefined(ctx, fresh); err != nil {
		return err
	}
	r.xa.forget()
	for _, b := range fresh {
		r.bindings[b.watch] = b
		if err := r.told(s.sink.TableDefined(ctx, r.seq, b.watch, b.table, b.problem)); err != nil {
			return err
		}
	}
	s.tracker.want(r.seq)
	return nil
}

// markDefined follows the reading of definitions, which may be ahead of the stream.
func (r *reader) markDefined(ctx context.Context, fresh []*binding) error {
	if r.log.end.file == "" {
		return nil
	}
	log, err := r.session.readLog(ctx)
	if err != nil {
		return err
	}
	r.definedAt = log.end
	r.session.tracker.holdWatermark(log.end)
	for _, b := range fresh {
		b.definedAt = log.end
	}
	return nil
}

// planOf returns nil for a table whose rows do not matter.
func (r *reader) planOf(name source.TableName) *plan {
	return r.plans[string(appendTableKey(nil, name.Database, name.Table, r.session.server.FoldsNames))]
}

func (r *reader) replan() {
	wereLocked := r.locked
	r.plans, r.databases, r.locked = map[string]*plan{}, map[string]bool{}, map[source.TableName][]*source.Watch{}
	planFor := func(t *schema.Table) *plan {
		key := string(appendTableKey(nil, t.Name.Database, t.Name.Table, r.session.server.FoldsNames))
		if r.plans[key] == nil {
			r.plans[key], r.databases[strings.ToLower(t.Name.Database)] = &plan{table: t}, true
		}
		return r.plans[key]
	}
	for w, b := range r.bindings {
		if lock, ok := errors.AsType[*source.LockedError](b.problem); ok {
			if wereLocked[lock.Table] == nil && r.locked[lock.Table] == nil {
				r.session.logger.Info("a table is locked, so its policies keep nothing until its definition can be read", "table", lock.Table.String())
			}
			r.locked[lock.Table] = append(r.locked[lock.Table], w)
		}
		if b.problem != nil {
			continue
		}
		p := planFor(b.table)
		p.watches = append(p.watches, b)
		for _, c := range b.cascades {
			p := planFor(c.Ancestor)
			p.cascades = append(p.cascades, c)
		}
	}
}

// resolver binds watches, reading each table once.
type resolver struct {
	*control
	log    logState
	tables map[source.TableName]definition
	// patience is for the lock of DDL that is logged but not yet committed. It is spent only once.
	patience time.Duration
	alike    *schema.Alike // only where many tables are watched
}

func (r *reader) newResolver() *resolver {
	res := &resolver{control: &r.session.control, log: r.log, tables: map[source.TableName]definition{}}
	if len(r.locked) == 0 { // or each statement under a long lock would hold up the stream anew
		res.patience = r.session.grace()
	}
	return res
}

type definition struct {
	table    *schema.Table
	err      error
	readable string
}

func (res *resolver) table(ctx context.Context, name source.TableName) (*schema.Table, error) {
	d, ok := res.tables[name]
	if !ok {
		d.table, d.err = res.readTable(ctx, name)
		res.tables[name] = d
	}
	return d.table, d.err
}

func (res *resolver) readTable(ctx context.Context, name source.TableName) (*schema.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, res.timeout)
	defer cancel()
	t, err := res.alike.ReadTable(ctx, res.db, name, res.patience)
	if source.IsLocked(err) {
		res.patience = 0
	}
	switch {
	case err != nil:
		return nil, err
	case !res.log.covers(name.Database, res.server):
		return nil, source.Misfit("database %s is left out of the binlog: change the server's binlog-do-db or binlog-ignore-db", name.Database)
	case !t.View && !slices.Contains(safeEngines, strings.ToLower(t.Engine)):
		return nil, source.Misfit("table %s uses engine %s, whose changes the binlog cannot vouch for: use InnoDB, with ALTER TABLE %s ENGINE = InnoDB", name, t.Engine, schema.QuoteTable(name))
	}
	return t, nil
}

// bind returns an error only if the server could not be asked.
func (res *resolver) bind(ctx context.Context, w *source.Watch) (*binding, error) {
	b := &binding{watch: w, depends: []source.TableName{w.Table}}
	err := res.resolve(ctx, b)
	if source.IsIsolated(err) {
		b.table, b.problem, err = nil, err, nil
	}
	return b, err
}

func (res *resolver) resolve(ctx context.Context, b *binding) (err error) {
	b.table, err = res.table(ctx, b.watch.Table)
	if err != nil {
		return err
	}
	if err := res.checkReadable(ctx, b); err != nil {
		return err
	}
	for _, name := range b.watch.Columns {
		c, err := b.table.KeyColumn(name)
		if err != nil {
			return err
		}
		b.columns = append(b.columns, c)
	}
	if b.watch.Reads != nil && !b.table.Versioned {
		b.reads = b.table.Inputs(slices.Concat(b.watch.Reads, b.watch.Columns))
	}
	return res.findCascades(ctx, b)
}
