package freshness

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// database is the server and the record of what was committed to it. Writers
// reach it directly, so only its own faults fail them.
type database struct {
	*testenv.Database
	primary atomic.Pointer[sql.DB] // for those who own no row
	alone   sync.RWMutex           // writes hold it shared, and those of the whole table alone
	items   [items]history
	shelves [shelves]history
	commits atomic.Int64
}

// A change is a version of a row that is about to be written.
type change struct {
	*history
	number int
}

func newDatabase(t testing.TB, server *testenv.Database) *database {
	db := &database{}
	must(t, db.promote(server, func() {}))
	return db
}

// promote gives a server the next version of every row. They count as committed once
// takeOver, which makes it the primary, has returned. The caller owns all rows.
func (db *database) promote(server *testenv.Database, takeOver func()) error {
	statements, changes := db.fill("item")
	for id := range shelves {
		statement, c := db.putShelf(id)
		statements, changes = statements+"; "+statement, append(changes, c)
	}
	owners := make([]string, items)
	for id := range owners {
		owners[id] = fmt.Sprintf("(%d)", id)
	}
	server.Exec("DROP TABLE IF EXISTS item, owner, shelf; " + otherTables + "; CREATE TABLE item " + itemColumns +
		"; INSERT INTO owner VALUES " + strings.Join(owners, ", ") + "; " + statements)
	return db.record(changes, func() error {
		db.Database = server
		db.primary.Store(server.DB)
		takeOver()
		return nil
	})
}

type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// commit runs statements that end by committing the changes. After an error they stay in doubt.
func (db *database) commit(on executor, statements string, changes ...change) error {
	return db.record(changes, func() error {
		_, err := on.ExecContext(context.Background(), statements)
		return err
	})
}

func (db *database) record(changes []change, commit func() error) error {
	for _, c := range changes {
		c.update(c.number, func(v *version) { v.sent = true })
	}
	if err := commit(); err != nil {
		return err
	}
	acked := now()
	for _, c := range changes {
		c.update(c.number, func(v *version) { v.acked = acked })
	}
	db.commits.Add(1)
	return nil
}

func (db *database) nextValues(id int) (string, change) {
	n := db.items[id].add(false)
	return fmt.Sprintf("(%[1]d, %[2]d, %[1]d, %[3]d, 'Code%[1]d', '%[4]s')", id, 2*id+n%2, id%shelves, tag("item", id, n)), change{&db.items[id], n}
}

// put returns a statement that sets an item's next version, whatever came of the last.
func (db *database) put(id int) (string, change) {
	values, c := db.nextValues(id)
	return "INSERT INTO item (id, place, owner, shelf, code, tag) VALUES " + values +
		" ON DUPLICATE KEY UPDATE place = VALUES(place), tag = VALUES(tag)", c
}

func (db *database) removal(id int) change { return change{&db.items[id], db.items[id].add(true)} }

// fill returns a statement that gives an empty table the next version of every item.
func (db *database) fill(table string) (string, []change) {
	rows, changes := make([]string, items), make([]change, items)
	for id := range items {
		rows[id], changes[id] = db.nextValues(id)
	}
	return "INSERT INTO " + table + " (id, place, owner, shelf, code, tag) VALUES " + strings.Join(rows, ", "), changes
}

// own keeps other writers from a row until the returned function is called.
func (db *database) own(h *history) (release func()) {
	db.alone.RLock()
	h.writing.Lock()
	return func() {
		h.writing.Unlock()
		db.alone.RUnlock()
	}
}

// ownAll keeps other writers from every row.
func (db *database) ownAll() (release func()) {
	db.alone.Lock()
	return db.alone.Unlock
}

// writeItem returns a time after its commit and before the row's next.
func (db *database) writeItem(id int) (time.Duration, error) {
	defer db.own(&db.items[id])()
	statement, c := db.put(id)
	err := db.commit(db.DB, statement, c)
	return now(), err
}

func (db *database) deleteItem(id int) error {
	defer db.own(&db.items[id])()
	return db.commit(db.DB, fmt.Sprint("DELETE FROM item WHERE id = ", id), db.removal(id))
}

func (db *database) putShelf(id int) (string, change) {
	n := db.shelves[id].add(false)
	return fmt.Sprintf("INSERT INTO shelf VALUES (%d, '%s') ON DUPLICATE KEY UPDATE tag = VALUES(tag)", id, tag("shelf", id, n)), change{&db.shelves[id], n}
}

func (db *database) writeShelf(id int) error {
	defer db.own(&db.shelves[id])()
	statement, c := db.putShelf(id)
	return db.commit(db.DB, statement, c)
}
