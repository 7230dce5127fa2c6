package acl

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Log keeps the latest refusals, for ACL LOG.
type Log struct {
	// MaxLen is the setting acllog-max-len.
	MaxLen atomic.Int64
	// Counts has the number of refusals for each reason.
	Counts [ForChannel + 1]atomic.Int64

	mu      sync.Mutex
	entries []entry // oldest first
	nextID  int64
}

type entry struct {
	incident
	id, count        int64
	created, updated time.Time
	client           string
}

type incident struct {
	reason                Reason
	context, object, user string
}

// Add records a refusal, in the context toplevel, multi or lua. One like a recent one only counts up.
func (l *Log) Add(d *Denial, context, client string) {
	const recentEntries, recentTime = 10, time.Minute
	l.Counts[d.Reason].Add(1)
	now := time.Now()
	e := entry{incident: incident{d.Reason, context, shorten(d.Object), shorten(d.User)}, created: now}
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := max(0, len(l.entries)-recentEntries)
	if at := slices.IndexFunc(l.entries[recent:], func(old entry) bool {
		return old.incident == e.incident && now.Sub(old.updated) <= recentTime
	}); at >= 0 {
		e = l.entries[recent+at]
		l.entries = slices.Delete(l.entries, recent+at, recent+at+1)
	} else {
		e.id, l.nextID = l.nextID, l.nextID+1
	}
	e.count, e.updated, e.client = e.count+1, now, shorten(client)
	l.entries = append(l.entries, e)
	l.entries = l.entries[max(0, int64(len(l.entries))-l.MaxLen.Load()):]
}

// shorten keeps a refused client from filling memory with what it sent.
func shorten(text string) string {
	const longest = 2 << 10
	return strings.Clone(text[:min(len(text), longest)])
}

// Clear forgets the entries, and keeps the counts.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// ResetCounts zeroes the counts, and keeps the entries.
func (l *Log) ResetCounts() {
	for reason := range l.Counts {
		l.Counts[reason].Store(0)
	}
}

// Describe writes up to count entries, newest first.
func (l *Log) Describe(out *resp.Writer, count int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := l.entries[max(0, int64(len(l.entries))-max(0, count)):]
	out.Array(len(latest))
	for _, e := range slices.Backward(latest) {
		m := out.Fields()
		m.Add("count").Int64(e.count)
		m.Add("reason").Text(reasonNames[e.reason])
		m.Add("context").Text(e.context)
		m.Add("object").Text(e.object)
		m.Add("username").Text(e.user)
		m.Add("age-seconds").Double(float64(time.Since(e.updated).Milliseconds()) / 1000)
		m.Add("client-info").Text(e.client)
		m.Add("entry-id").Int64(e.id)
		m.Add("timestamp-created").Int64(e.created.UnixMilli())
		m.Add("timestamp-last-updated").Int64(e.updated.UnixMilli())
		m.Close()
	}
}
