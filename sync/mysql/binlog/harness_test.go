package binlog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const patience = 30 * time.Second

// recorder is a Sink that writes each call as a line: "t 1,a>1,b" for an
// update, "t >1,a" for an insert, "t ?,a>>" for a cascade, "t whole", "t defined" or "everything".
type recorder struct {
	mu     sync.Mutex
	lines  []string
	last   source.Seq
	tables map[*source.Watch]*schema.Table
	onRows func(source.Seq, []source.Row) error // replaces the recording of rows
}

func (r *recorder) add(seq source.Seq, line string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seq < r.last {
		line += " out of order"
	}
	r.lines, r.last = append(r.lines, line), seq
	return nil
}

func (r *recorder) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := r.lines
	r.lines = nil
	return lines
}

func (r *recorder) lastSeq() source.Seq {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *recorder) intercept(onRows func(source.Seq, []source.Row) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onRows = onRows
}

func show(values []source.Value) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, [...]string{source.Unknown: "?", source.Null: "NULL", source.Known: string(v.Text)}[v.State])
	}
	return strings.Join(texts, ",")
}

func (r *recorder) RowsChanged(_ context.Context, seq source.Seq, w *source.Watch, rows []source.Row) error {
	r.mu.Lock()
	onRows := r.onRows
	r.mu.Unlock()
	if onRows != nil {
		return onRows(seq, rows)
	}
	for _, row := range rows {
		arrow := ">"
		if row.Cascade {
			arrow = ">>"
		}
		_ = r.add(seq, w.Table.Table+" "+show(row.Old)+arrow+show(row.New))
	}
	return nil
}

func (r *recorder) TableChanged(_ context.Context, seq source.Seq, w *source.Watch) error {
	return r.add(seq, w.Table.Table+" whole")
}

func (r *recorder) TableDefined(_ context.Context, seq source.Seq, w *source.Watch, table source.Definition, problem error) error {
	if problem != nil {
		return r.add(seq, fmt.Sprint(w.Table.Table, " problem: ", problem))
	}
	r.mu.Lock()
	r.tables[w] = table.(*schema.Table)
	r.mu.Unlock()
	return r.add(seq, w.Table.Table+" defined")
}

func (r *recorder) EverythingChanged(_ context.Context, seq source.Seq, _ string) error {
	return r.add(seq, "everything")
}

// harness is a running Follower of a test database.
type harness struct {
	*Follower
	*recorder
	t    testing.TB
	db   *testenv.Database
	from source.Checkpoint
}

// options has zero for the usual.
type options struct {
	MaxLag       time.Duration
	MaxEventSize int
}

// prepare makes a follower with watches written as "table:column,column", or "table:column/read,read".
func prepare(t testing.TB, db *testenv.Database, url string, cfg options, watches ...string) *harness {
	t.Helper()
	src, err := dsn.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	h := &harness{recorder: &recorder{tables: map[*source.Watch]*schema.Table{}}, t: t, db: db}
	cfg.MaxLag = cmp.Or(cfg.MaxLag, patience) // so that a busy machine causes no reconnection
	h.Follower = New(pool.New(schema.Connector{DSN: src}, cfg.MaxLag), slog.New(slog.DiscardHandler))
	h.maxEventSize = cmp.Or(cfg.MaxEventSize, h.maxEventSize)
	h.SetWatches(h.parse(watches...))
	return h
}

func (h *harness) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx, h.recorder, h.from) })
	return func() { cancel(); running.Wait() }
}

// launch is prepare, and runs the follower until the test ends.
func launch(t testing.TB, db *testenv.Database, url string, cfg options, watches ...string) *harness {
	t.Helper()
	h := prepare(t, db, url, cfg, watches...)
	t.Cleanup(h.start())
	return h
}

func (h *harness) parse(watches ...string) (parsed []*source.Watch) {
	for _, text := range watches {
		split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
		text, reads, someReads := strings.Cut(text, "/")
		table, columns, _ := strings.Cut(text, ":")
		w := &source.Watch{Table: source.TableName{Database: h.db.Schema, Table: table}, Columns: split(columns)}
		if someReads {
			w.Reads = split(reads)
		}
		parsed = append(parsed, w)
	}
	return parsed
}

// follow is launch, and then waits out the calls that every start makes.
func follow(t testing.TB, db *testenv.Database, url string, watches ...string) *harness {
	t.Helper()
	return launch(t, db, url, options{}, watches...).started()
}

func (h *harness) started() *harness {
	h.t.Helper()
	want := []string{"everything"}
	for _, w := range *h.watches.Load() {
		want = append(want, w.Table.Table+" defined")
	}
	h.expect(want...)
	return h
}

func (h *harness) sync() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := h.Sync(ctx); err != nil {
		h.t.Fatalf("Sync: %v", err)
	}
}

// expect syncs and compares the calls since the last time, in any order. A
// wanted line that ends in … matches any continuation.
func (h *harness) expect(want ...string) {
	h.t.Helper()
	h.sync()
	got := h.take()
	slices.Sort(got)
	slices.Sort(want)
	if !slices.EqualFunc(got, want, func(g, w string) bool {
		prefix, open := strings.CutSuffix(w, "…")
		return g == w || open && strings.HasPrefix(g, prefix)
	}) {
		h.t.Errorf("the sink got\n%q, want\n%q", got, want)
	}
}

// run executes statements and expects these calls.
func (h *harness) run(statements string, want ...string) {
	h.t.Helper()
	h.db.Exec(statements)
	h.expect(want...)
}

// runWith is run with a session variable set meanwhile.
func (h *harness) runWith(variable, value, statements string, want ...string) {
	h.t.Helper()
	h.run(fmt.Sprintf("SET %[1]s = %[2]s; %[3]s; SET %[1]s = DEFAULT", variable, value, statements), want...)
}

// expectRestart syncs, and expects the calls of one or more fresh starts, and then only those named.
func (h *harness) expectRestart(mayFollow ...string) {
	h.t.Helper()
	h.sync()
	got := h.take()
	for len(got) > 0 && slices.Contains(mayFollow, got[len(got)-1]) {
		got = got[:len(got)-1]
	}
	if !slices.Contains(got, "everything") || !strings.HasSuffix(got[len(got)-1], " defined") {
		h.t.Errorf("the sink got %q, want a fresh start", got)
	}
}

func (h *harness) eventually(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting until %s; status %+v", what, h.Status())
		}
	}
}

func (h *harness) expectReason(part string) {
	h.t.Helper()
	h.eventually("the reason has "+part, func() bool { s := h.Status(); return !s.Fresh && strings.Contains(s.Reason, part) })
}

const oneRow = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)"

func (h *harness) currentSession() *session {
	h.Follower.mu.Lock()
	defer h.Follower.mu.Unlock()
	return h.session
}
