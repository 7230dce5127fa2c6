package freshness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A fault disturbs the database or one sidecar. If it lasts, it returns its undoing.
type fault struct {
	name    string
	role    role
	inflict func(r *run, s *sidecar) (undo func())
}

// role says how faults combine.
type role int

const (
	single role = iota
	blinds      // it keeps a sidecar from seeing the database
	hides       // it needs only the database, so it can happen meanwhile
)

var faults = []fault{
	{"cut the link", single, once(func(_ *run, s *sidecar) { s.relay.Cut() })},
	{"refuse connections", blinds, func(_ *run, s *sidecar) func() { s.relay.Refuse(); return s.relay.Resume }},
	stallLink,
	{"deny the binlog", blinds, (*run).denyBinlog},
	{"silence the link", blinds, func(_ *run, s *sidecar) func() { s.relay.Swallow(); return func() {} }},
	{"freeze Tiercel", blinds, func(_ *run, s *sidecar) func() { s.Pause(); return s.Resume }},
	{"kill Tiercel", single, once(func(_ *run, s *sidecar) { s.restart(s.Kill) })},
	{"restart Tiercel", single, once(func(_ *run, s *sidecar) { s.restart(s.Stop) })},
	{"reload policies", single, once((*run).reload)},
	{"reload a bad file", single, once((*run).reloadBadFile)},
	{"freeze the database", single, func(r *run, _ *sidecar) func() { r.db.Server().Pause(); return r.db.Server().Resume }},
	{"kill the database", hides, once(func(r *run, _ *sidecar) { r.db.Server().Kill(); r.db.Server().Restart() })},
	{"restart the database", hides, once(func(r *run, _ *sidecar) { r.db.Server().Restart() })},
	failOver,
	{"demote to a lagging replica", single, once((*run).demote)},
	{"purge the binlog", hides, once(func(r *run, _ *sidecar) {
		r.db.Exec("FLUSH BINARY LOGS; FLUSH ENGINE LOGS; PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
	})},
	{"move a column", hides, once(func(r *run, _ *sidecar) {
		defer r.db.ownAll()()
		r.db.Exec("ALTER TABLE item MODIFY " + []string{"id INT FIRST", "place INT NOT NULL FIRST", "tag VARCHAR(40) NOT NULL FIRST"}[r.random.IntN(3)])
	})},
	{"add and drop a column", hides, once(func(r *run, _ *sidecar) {
		r.db.Exec("ALTER TABLE item ADD extra INT FIRST")
		time.Sleep(5 * faultyWritePause)
		r.db.Exec("ALTER TABLE item DROP extra")
	})},
	{"truncate", hides, once((*run).truncate)},
	{"swap the table", hides, once((*run).swap)},
	{"alter unlogged", hides, once((*run).alterUnlogged)},
	{"restore", hides, once((*run).restore)},
	{"truncate behind the binlog filter", hides, once((*run).truncateFiltered)},
	{"cascade a delete", hides, once((*run).cascade)},
	{"log a statement", hides, once(func(r *run, _ *sidecar) { r.writeWith("binlog_format", "STATEMENT") })},
	{"log a minimal image", hides, once(func(r *run, _ *sidecar) { r.writeWith("binlog_row_image", "MINIMAL") })},
	{"compress a transaction", hides, once((*run).compress)},
	{"commit in two phases", hides, once(func(r *run, _ *sidecar) { r.prepareAnd("COMMIT") })},
	{"roll back after preparing", hides, once(func(r *run, _ *sidecar) { r.prepareAnd("ROLLBACK") })},
	holdCommit,
	overtakeFill,
}

var stallLink = fault{"stall the link", blinds, func(_ *run, s *sidecar) func() { s.relay.Stall(); return s.relay.Resume }}

func once(do func(*run, *sidecar)) func(*run, *sidecar) func() {
	return func(r *run, s *sidecar) func() { do(r, s); return nil }
}

// denyBinlog leaves queries working, so reads go to the database without a proof.
func (r *run) denyBinlog(s *sidecar) (undo func()) {
	r.db.Exec("REVOKE REPLICATION SLAVE ON *.* FROM " + r.db.User)
	s.relay.Cut()
	return func() { r.db.Exec("GRANT REPLICATION SLAVE ON *.* TO " + r.db.User) }
}

func (r *run) standbyServer() *testenv.Database {
	if r.standby == nil {
		r.standby = testenv.StartDatabase(r.t, r.db.Flavor, append([]string{"--server-id=2", binlogFilter}, r.setup.databaseFlags...)...)
		r.standby.Exec(fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", r.db.User, r.db.Password))
		r.standby.Password = r.db.Password
	}
	return r.standby
}

var failOver = fault{"fail over", single, once((*run).failOver)}

// failOver promotes a server on which every row differs. The old one becomes read-only, and keeps its connections.
func (r *run) failOver(s *sidecar) {
	old, next := r.db.Database, r.standbyServer()
	defer r.db.ownAll()()
	old.Exec("SET GLOBAL read_only = ON")
	next.Exec("SET GLOBAL read_only = OFF")
	must(r.t, r.db.promote(next, func() {
		for _, s := range r.sidecars {
			s.relay.Retarget(next.Addr)
		}
	}))
	r.standby = old
	client := &client{sidecar: s}
	defer client.close()
	r.readAfterSync(client, r.keys...)
}

func (r *run) reload(s *sidecar) {
	r.reloadAndAwait(s, r.settings(s.relay, firstVariant+1+r.random.IntN(1000)), "reloaded the policies")
}

func (r *run) reloadBadFile(s *sidecar) {
	r.reloadAndAwait(s, r.settings(s.relay, firstVariant)+`  - {key: "bad:<id>", table: item, load: xml}`, "were not reloaded")
	r.reloadAndAwait(s, r.settings(s.relay, firstVariant)+`  - {key: "bad:<id>", table: missing, load: json}`, "missing does not exist")
	r.reload(s)
}

func (r *run) reloadAndAwait(s *sidecar, text, logged string) {
	before := bytes.Count(s.Log(), []byte(logged))
	s.configure(r.t, text)
	must(r.t, syscall.Kill(s.PID(), syscall.SIGHUP))
	r.await(func() error {
		if bytes.Count(s.Log(), []byte(logged)) == before {
			return errors.New("the log does not say: " + logged)
		}
		return nil
	})
}

func (r *run) truncate(*sidecar) {
	defer r.db.ownAll()()
	must(r.t, r.db.commit(r.db.DB, "TRUNCATE item", r.db.removeAll()...))
	time.Sleep(100 * time.Millisecond)
	statement, changes := r.db.fill("item")
	must(r.t, r.db.commit(r.db.DB, statement, changes...))
}

// swap does what online schema change tools do.
func (r *run) swap(*sidecar) {
	defer r.db.ownAll()()
	statement, changes := r.db.fill("_item_new")
	r.db.Exec("CREATE TABLE _item_new " + itemColumns + "; " + statement)
	must(r.t, r.db.commit(r.db.DB, "RENAME TABLE item TO _item_old, _item_new TO item", changes...))
	r.db.Exec("DROP TABLE _item_old")
}

func (r *run) cascade(*sidecar) {
	id := r.random.IntN(items)
	defer r.db.own(&r.db.items[id])()
	must(r.t, r.db.commit(r.db.DB, fmt.Sprint("DELETE FROM owner WHERE id = ", id), r.db.removal(id)))
	r.db.Exec(fmt.Sprintf("INSERT INTO owner VALUES (%d)", id))
}

// writeWith changes an item with a session variable set.
func (r *run) writeWith(variable, value string) {
	id := r.random.IntN(items)
	defer r.db.own(&r.db.items[id])()
	statement, c := r.db.put(id)
	must(r.t, r.db.commit(r.db.DB, fmt.Sprintf("SET %[1]s = %[2]s; %[3]s; SET %[1]s = DEFAULT", variable, value, statement), c))
}

func (r *run) compress(*sidecar) {
	if r.db.Flavor == testenv.MySQL {
		r.writeWith("binlog_transaction_compression", "ON")
		return
	}
	r.db.Exec("SET GLOBAL log_bin_compress_min_len = 10")
	r.writeWith("GLOBAL log_bin_compress", "ON")
}

// prepareAnd leaves an XA transaction prepared for long enough that its old row is cached again.
func (r *run) prepareAnd(outcome string) {
	id := r.random.IntN(items)
	defer r.db.own(&r.db.items[id])()
	conn, err := r.db.DB.Conn(context.Background())
	must(r.t, err)
	defer func() { _ = conn.Close() }()
	statement, c := r.db.put(id)
	_, err = conn.ExecContext(context.Background(), "XA START 'x'; "+statement+"; XA END 'x'; XA PREPARE 'x'")
	must(r.t, err)
	time.Sleep(150 * time.Millisecond)
	var committed []change
	if outcome == "COMMIT" {
		committed = append(committed, c)
	}
	must(r.t, r.db.commit(conn, "XA "+outcome+" 'x'", committed...))
}

// holdCommit reads a row while its change is logged but not visible. Only the
// visibility guard keeps those reads from being stored.
var holdCommit = fault{"hold a commit", single, once(func(r *run, s *sidecar) {
	id := r.random.IntN(items)
	defer r.db.ownAll()()
	r.db.HoldNextCommit(300 * time.Millisecond)
	statement, c := r.db.put(id)
	done := make(chan error, 1)
	go func() { done <- r.db.commit(r.db.DB, statement, c) }()
	client := &client{sidecar: s}
	defer client.close()
	for len(done) == 0 {
		_ = r.read(client, keysOf(id)...) // errors are counted
		time.Sleep(faultyReadPause)
	}
	must(r.t, <-done)
	r.readAfterSync(client, keysOf(id)...)
})}

// overtakeFill commits a change while a query for the row is under way. Only
// the lease keeps its answer from being stored.
var overtakeFill = fault{"overtake a fill", single, once(func(r *run, s *sidecar) {
	k := slowKey(r.random.IntN(items))
	defer r.db.ownAll()()
	client := &client{sidecar: s}
	defer client.close()
	write := func() {
		statement, c := r.db.put(k.id)
		must(r.t, r.db.commit(r.db.DB, statement, c))
	}
	write()
	r.await(client.sync)
	var loading sync.WaitGroup
	loading.Go(func() { _ = r.read(client, k) }) // errors are counted
	time.Sleep(30 * time.Millisecond)
	write()
	loading.Wait()
	r.readAfterSync(client, k)
})}

func (r *run) readAfterSync(c *client, keys ...key) {
	r.await(c.sync)
	r.await(func() error { return r.read(c, keys...) })
}

func (db *database) removeAll() (removals []change) {
	for id := range items {
		removals = append(removals, db.removal(id))
	}
	return removals
}
