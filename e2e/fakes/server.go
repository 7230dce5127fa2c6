// Package fakes has an in-memory database and row cache for the unit tests of sync. They open no socket and
// wait only on channels and timers, so they run on the fake clock of testing/synctest.
package fakes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Server is a database in which every table has an id and a value. Like MySQL, it logs a change before queries see it.
type Server struct {
	mu                      sync.Mutex
	identity                string
	rows                    map[row]string
	events                  []*event // the Seq of each is its index + 2
	logs                    []*log
	stalled                 time.Time
	gate                    chan struct{}
	loadErr                 error
	planErr                 error
	rules                   []source.Rule
	chained, lookups, syncs int
	settings                uint64
	batches                 [][]string
	closes                  int
}

type row struct{ table, id string }

type event struct {
	row
	ddl, visible bool
	rows         []source.Row // in place of an insert of the id
}

// NewServer returns one with no rows.
func NewServer() *Server { return &Server{identity: "primary", rows: map[row]string{}, settings: 1} }

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	for _, l := range s.logs {
		l.wake.Wake()
	}
}

func read[T any](s *Server, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// Begin logs a change of a row, which queries see after commit.
func (s *Server) Begin(table, id, value string) (commit func()) {
	e := &event{row: row{table, id}}
	s.update(func() { s.events = append(s.events, e) })
	return func() { s.update(func() { s.rows[e.row], e.visible = value, true }) }
}

// Set is Begin and commit.
func (s *Server) Set(table, id, value string) { s.Begin(table, id, value)() }

// Log logs changed rows as they are given, and changes none.
func (s *Server) Log(table string, rows ...source.Row) {
	s.update(func() { s.events = append(s.events, &event{row: row{table: table}, rows: rows, visible: true}) })
}

// SetUnlogged changes a row without a trace in the log.
func (s *Server) SetUnlogged(table, id, value string) {
	s.update(func() { s.rows[row{table, id}] = value })
}

// Alter logs DDL on a table.
func (s *Server) Alter(table string) {
	s.update(func() { s.events = append(s.events, &event{row: row{table: table}, ddl: true, visible: true}) })
}

// Stall stops the log's delivery, and so its watermark, until resume.
func (s *Server) Stall() (resume func()) {
	s.update(func() { s.stalled = time.Now() })
	return func() { s.update(func() { s.stalled = time.Time{} }) }
}

// HoldLoads makes each load that starts before release wait for it, after it has read its rows. So does a keys query, before.
func (s *Server) HoldLoads() (release func()) {
	gate := make(chan struct{})
	s.update(func() { s.gate = gate })
	return func() { close(gate) }
}

// FailLoads makes every load fail, until it is called with nil.
func (s *Server) FailLoads(err error) { s.update(func() { s.loadErr = err }) }

// FailPlans does so for planning.
func (s *Server) FailPlans(err error) { s.update(func() { s.planErr = err }) }

// SetRules gives later plans these in place of the policies' written ones.
func (s *Server) SetRules(rules ...source.Rule) { s.update(func() { s.rules = rules }) }

// SetChainedLookups sets that of later plans.
func (s *Server) SetChainedLookups(n int) { s.update(func() { s.chained = n }) }

// Syncs counts the calls of any log's Sync.
func (s *Server) Syncs() int { return read(s, func() int { return s.syncs }) }

// Lookups counts their queries.
func (s *Server) Lookups() int { return read(s, func() int { return s.lookups }) }

// ChangeSettings stands for a change of the time zone.
func (s *Server) ChangeSettings() { s.update(func() { s.settings++ }) }

// Batches returns the keys of each load so far.
func (s *Server) Batches() [][]string {
	return read(s, func() [][]string { return slices.Clone(s.batches) })
}

// IdleCloses counts the calls of CloseIdle.
func (s *Server) IdleCloses() int { return read(s, func() int { return s.closes }) }

// Readers counts the logs that are running.
func (s *Server) Readers() int { return read(s, func() int { return len(s.logs) }) }

// Open returns a client of the server.
func (s *Server) Open() source.Database { return database{s} }

type database struct{ s *Server }

func (d database) Log() source.Log                  { return &log{s: d.s, wake: syncx.NewSignal()} }
func (d database) Close()                           {}
func (d database) Ping(context.Context) error       { return nil }
func (d database) CloseIdle()                       { d.s.update(func() { d.s.closes++ }) }
func (d database) Queries() int64                   { return int64(len(d.s.Batches())) }
func (d database) ObservedServer() (string, uint64) { return d.s.identity, 1 }
func (d database) Redial(context.Context) error     { return nil }
func (d database) RetireConnections()               {}
func (d database) Refusal() error                   { return nil }
func (d database) WatchRole(context.Context)        {}
func (d database) ConfirmPrimary(string, time.Time) {}

func (d database) Table(text string) (source.TableName, error) {
	return source.TableName{Database: "db", Table: text}, nil
}

func (d database) ListTables(context.Context, string, string) ([]sqltext.Name, bool, error) {
	return nil, false, nil
}

func (d database) Settings(context.Context) (uint64, error) {
	return read(d.s, func() uint64 { return d.s.settings }), nil
}

func (d database) OldestTransaction(context.Context) (source.Transaction, error) {
	return source.Transaction{}, nil
}

// MaxBatch is that of every plan.
const MaxBatch = 4

func (d database) Planner() source.Planner {
	return func(_ context.Context, p *policy.Policy) (*source.Plan, error) {
		d.s.mu.Lock()
		defer d.s.mu.Unlock()
		plan := &source.Plan{
			Spellings: make([]policy.Spelling, len(p.Pattern.Names())), Rules: d.s.rules, ChainedLookups: d.s.chained,
			Grouped: p.Pattern.Wildcard(), Settings: d.s.settings, MaxBatch: MaxBatch, MayBeSlow: p.Query != nil,
		}
		if plan.Rules == nil {
			plan.Rules = writtenRules(p)
		}
		plan.Rows = rows{d.s, p, plan.Rules}
		return plan, d.s.planErr
	}
}

func writtenRules(p *policy.Policy) (rules []source.Rule) {
	for _, src := range p.Sources {
		rule := source.Rule{Table: source.TableName{Database: "db", Table: src.Table}, Columns: src.Columns, Lookup: src.Lookup != nil}
		if len(src.Columns) > 0 {
			rule.Placeholders = []int{0}
		}
		rules = append(rules, rule)
	}
	return rules
}

// rows loads a key by its first placeholder, from the first rule's table. A lookup leads from a row to the id that is its value.
// A row's value is also its parent.
type rows struct {
	s      *Server
	policy *policy.Policy
	rules  []source.Rule
}

func (r rows) RowHash(values [][]byte) uint64 { return r.GroupHash(values, policy.Everything) }

func (r rows) KeyRowHash(key []byte) uint64 { return r.KeyGroupHash(key, policy.Everything) }

func (r rows) GroupHash(values [][]byte, of policy.Subset) uint64 {
	return xxhash.Sum64String(r.policy.Pattern.GlobOf(values, of))
}

func (r rows) KeyGroupHash(key []byte, of policy.Subset) uint64 {
	if values, ok := r.policy.Pattern.Split(nil, key); ok {
		return r.GroupHash(values, of)
	}
	return 0
}

func (r rows) RestsOn(int, source.Definition) bool { return true }

func (r rows) HasSameKeyTypes(context.Context) bool { return true }

func (r rows) Load(ctx context.Context, keys []string) []source.Result {
	results := make([]source.Result, len(keys))
	r.s.mu.Lock()
	r.s.batches = append(r.s.batches, slices.Clone(keys))
	for i, key := range keys {
		values, _ := r.policy.Pattern.Split(nil, []byte(key))
		results[i].Parents = make([][][]byte, 1)
		if text, found := r.s.rows[row{r.rules[0].Table.Table, string(values[0])}]; found {
			results[i] = source.Result{Value: cache.Value{Type: cache.String, Text: []byte(text)}, Rows: 1, Parents: [][][]byte{{[]byte(text)}}}
		}
	}
	gate, err := r.s.gate, r.s.loadErr
	r.s.mu.Unlock()
	if gate != nil && !syncx.Signal(gate).Await(ctx) {
		err = ctx.Err()
	}
	if err != nil {
		return slices.Repeat([]source.Result{{Err: err}}, len(keys))
	}
	return results
}

func (r rows) Lookup(ctx context.Context, rule int, changed [][][]byte, visit func([][]byte) error) (err error) {
	if gate := read(r.s, func() chan struct{} { return r.s.gate }); gate != nil && !syncx.Signal(gate).Await(ctx) {
		return ctx.Err()
	}
	r.s.update(func() { r.s.lookups++ })
	for _, values := range changed {
		id := read(r.s, func() string { return r.s.rows[row{r.rules[rule].Table.Table, string(values[0])}] })
		err = errors.Join(err, visit([][]byte{[]byte(id)}))
	}
	return err
}

func (r rows) Count(ctx context.Context) (n int64, err error) {
	err = r.Scan(ctx, func([][]byte) error { n++; return nil })
	return n, err
}

func (r rows) Scan(_ context.Context, visit func([][]byte) error) error {
	for _, found := range read(r.s, func() []row { return slices.Collect(maps.Keys(r.s.rows)) }) {
		if found.table != r.rules[0].Table.Table {
			continue
		}
		if err := visit([][]byte{[]byte(found.id)}); err != nil {
			return err
		}
	}
	return nil
}
