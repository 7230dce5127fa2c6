package binlog

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/statement"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func (r *reader) readStatement(ctx context.Context, kind replication.EventType, body []byte) (err error) {
	e, ok := statement.ReadEvent(body, kind == replication.EXECUTE_LOAD_QUERY_EVENT)
	if !ok {
		return errMalformed
	}
	if kind == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		e.Text, err = r.inflateMariaDB(e.Text)
		if err != nil {
			return err
		}
	}
	if !r.session.server.MariaDB && bytes.Contains(e.Text, []byte("/*M!")) {
		e.Text = bytes.ReplaceAll(e.Text, []byte("/*M!"), []byte("/*M ")) // only MariaDB runs such a comment
	}
	r.noteStatement(e.Text)
	switch effect := statement.Classify(e.Text); effect {
	case statement.OpensTransaction:
		r.multi = true
	case statement.EndsTransaction:
		r.multi = false
	case statement.ControlsXA:
		verb, xid := statement.XA(e.Text)
		return r.readXA(ctx, verb, xid)
	case statement.ChangesAnyRow:
		err = r.readDML(ctx, e)
	case statement.ChangesAnything:
		err = r.everything(ctx, "a statement was logged that may affect any table")
		if err == nil {
			r.indirections.forget()
			err = r.redefine(ctx, func(source.TableName) bool { return true })
		}
	case statement.ChangesTrigger:
		err = r.doubtIndirections(ctx)
	case statement.ChangesNamedTables, statement.ChangesNamedDatabase, statement.ChangesViewOrRoutine:
		err = r.readDDL(ctx, e, effect)
	case statement.ChangesNothing:
	}
	if !r.multi {
		r.finish()
	}
	return err
}

func (r *reader) readDDL(ctx context.Context, e statement.Event, effect statement.Effect) error {
	d := e.DDL(effect)
	if d.KeepsRows {
		changed := r.keepDefinitions(ctx, d)
		return r.redefine(ctx, func(name source.TableName) bool { return changed[name] })
	}
	if err := r.doubtIndirections(ctx); err != nil {
		return err
	}
	if effect != statement.ChangesViewOrRoutine {
		kept, err := r.keepCopies(ctx, d)
		if err != nil {
			return err
		}
		return r.rebind(ctx, d.Affects, d.Renames, kept)
	}
	return r.rebind(ctx, func(name source.TableName) bool {
		p := r.planOf(name)
		return (p == nil || p.table.View) && d.Affects(name)
	}, true, nil)
}

// keepDefinitions is for DDL that keeps the rows. It returns the tables whose definitions have changed in a way that matters.
func (r *reader) keepDefinitions(ctx context.Context, d *statement.DDL) (changed map[source.TableName]bool) {
	res, changed := r.newResolver(), map[source.TableName]bool{}
	for _, b := range r.bindings {
		for _, name := range b.depends {
			if !d.Affects(name) {
				continue
			}
			// A plan may rest on a key that came after the definition in use.
			if inUse := b.definitionOf(name); inUse == nil || d.DropsKey && b.gainedKey {
				changed[name] = true
			} else if now, err := res.table(ctx, name); err != nil || !inUse.HoldsFor(now) {
				changed[name] = true
			}
			b.gainedKey = b.gainedKey || d.AddsKey
		}
	}
	for name := range res.tables {
		if t := r.tables[name]; t != nil {
			t.RebuiltAt = r.session.now()
		}
	}
	return changed
}

// definitionOf returns nil for a table whose definition b lacks.
func (b *binding) definitionOf(name source.TableName) *schema.Table {
	if b.problem != nil {
		return nil
	}
	if name == b.watch.Table {
		return b.table
	}
	if i := slices.IndexFunc(b.cascades, func(c cascade) bool { return c.Ancestor.Name == name }); i >= 0 {
		return b.cascades[i].Ancestor
	}
	return nil
}
