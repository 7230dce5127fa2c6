package fakes

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/limit"
)

// The settings of Config.
const (
	MaxLag       = 2 * time.Second
	FillWindow   = 10 * time.Second
	QueryTimeout = time.Second
)

// Config returns settings that lack only the database and the store.
func Config() invalidate.Config {
	return invalidate.Config{
		MaxLag: MaxLag, FillWindow: FillWindow, Memory: 64 << 20, Logger: slog.New(slog.DiscardHandler),
		Limits: limit.Limits{QueryTimeout: QueryTimeout, MaxQueries: 8, MaxQueuedKeys: 1000},
	}
}

// Policies compiles some.
func Policies(t testing.TB, configs ...policy.Config) *policy.Set {
	t.Helper()
	set, err := policy.Compile(configs)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// A Store is a cache.RowCache without expiry, and a cache.Trackers. The zero value is empty.
type Store struct {
	// OnDrop, if set before any use, is called at the start of each Drop and DropPolicy.
	OnDrop func()

	mu      sync.Mutex
	entries map[string]*entry
	tokens  uint64
	calls   []string
}

// An entry is a lease while it has a token, and otherwise a copy.
type entry struct {
	key   cache.Key
	token uint64
	value cache.Value
}

// Get returns the copy of a key, if there is one.
func (s *Store) Get(name string) (cache.Value, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[name]; e != nil && e.token == 0 {
		return e.value, true
	}
	return cache.Value{}, false
}

// TakeCalls returns the drops, announcements and calls of Trackers since the last time, such as "drop a:1 a:2".
func (s *Store) TakeCalls() (calls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}

// record notes a call, and removes the entries that it names.
func (s *Store) record(drops func(cache.Key) bool, words ...string) {
	if drops != nil && s.OnDrop != nil {
		s.OnDrop()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, strings.Join(words, " "))
	maps.DeleteFunc(s.entries, func(_ string, e *entry) bool { return drops != nil && drops(e.key) })
}

func namesOf(keys []cache.Key) (names []string) {
	for _, key := range keys {
		names = append(names, key.Name)
	}
	return names
}

func (s *Store) Lease(_ context.Context, keys []cache.Key) (leases []cache.Lease, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[string]*entry{}
	}
	for _, key := range keys {
		if e := s.entries[key.Name]; e == nil || e.token == 0 && e.value.TTL <= key.Margin {
			s.tokens++
			s.entries[key.Name] = &entry{key: key, token: s.tokens}
		}
		leases = append(leases, cache.Lease{Key: key, Token: s.entries[key.Name].token})
	}
	return leases, nil
}

func (s *Store) Fill(_ context.Context, fills []cache.Fill) (stored []bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fill := range fills {
		e := s.entries[fill.Lease.Key.Name]
		live := e != nil && e.token == fill.Lease.Token
		if live {
			*e = entry{key: fill.Lease.Key, value: fill.Value}
		}
		stored = append(stored, live)
	}
	return stored, nil
}

func (s *Store) Release(_ context.Context, leases []cache.Lease) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		if e := s.entries[lease.Key.Name]; e != nil && e.token == lease.Token {
			delete(s.entries, lease.Key.Name)
		}
	}
	return nil
}

func (s *Store) Drop(_ context.Context, keys []cache.Key) error {
	if names := namesOf(keys); len(names) > 0 {
		s.record(func(key cache.Key) bool { return slices.Contains(names, key.Name) }, "drop", strings.Join(names, " "))
	}
	return nil
}

func (s *Store) DropPolicy(_ context.Context, id cache.PolicyID) error {
	s.record(func(key cache.Key) bool { return key.Policy == id }, "drop policy")
	return nil
}

func (s *Store) DropGroups(_ context.Context, drop cache.GroupDrop) error {
	dropped := func(group uint64) bool {
		return slices.Contains(slices.Concat(drop.Rows, drop.Ranges, drop.Parents), group)
	}
	s.record(func(key cache.Key) bool { return slices.ContainsFunc(key.Groups.List(), dropped) }, "drop groups")
	return nil
}

func (s *Store) Publish(_ context.Context, channel string, messages []string) error {
	s.record(nil, "publish", channel, strings.Join(messages, " "))
	return nil
}

func (s *Store) Peek(_ context.Context, keys []cache.Key) (entries []cache.Entry, _ error) {
	for _, key := range keys {
		value, held := s.Get(key.Name)
		entries = append(entries, cache.Entry{Held: held, Value: value, Null: held && value.Type == cache.Nil})
	}
	return entries, nil
}

func (s *Store) Walk(_ context.Context, visit func([]cache.Key) error) error {
	var keys []cache.Key
	s.mu.Lock()
	for _, e := range s.entries {
		keys = append(keys, e.key)
	}
	s.mu.Unlock()
	return visit(keys)
}

func (s *Store) WalkForeign(context.Context, int, func([]byte) bool, func([]byte)) error { return nil }

func (s *Store) Invalidate(client int64, key string) {
	s.record(nil, "invalidate", key, "for", fmt.Sprint(client))
}
func (s *Store) Broadcast(keys []cache.Key) {
	s.record(nil, "broadcast", strings.Join(namesOf(keys), " "))
}
func (s *Store) FlushPrefix(prefix string) { s.record(nil, "flush", prefix) }
func (s *Store) FlushTracking()            { s.record(nil, "flush all") }
