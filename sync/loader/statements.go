package loader

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

// The server's limit on prepared statements is shared by all its clients, and each of ours is
// prepared once per connection. So only a few are kept; the others cost one more round trip.
const (
	maxStatements = 16
	statementIdle = 10 * time.Second
)

type statements struct {
	mu     sync.Mutex
	byText map[string]*statement
}

type statement struct {
	prepared *sql.Stmt // nil while its first user prepares it
	users    int
	used     time.Time
}

// query runs a query for keys.
func (l *Loader) query(ctx context.Context, text string, args []any) (*sql.Rows, error) {
	l.queries.Add(1)
	s, prepared, first := l.statements.take(text)
	if s != nil {
		defer func() { l.statements.release(text, s, prepared) }()
	}
	if first {
		var err error
		if prepared, err = l.db.PrepareContext(ctx, text); err != nil {
			return nil, err
		}
	}
	if prepared == nil {
		return l.db.QueryContext(ctx, text, args...)
	}
	return prepared.QueryContext(ctx, args...)
}

// take returns a statement to release later, or nil if there is no room for it.
func (c *statements) take(text string) (s *statement, prepared *sql.Stmt, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if s = c.byText[text]; s == nil {
		if len(c.byText) >= maxStatements && !c.evict(now) {
			return nil, nil, false
		}
		if c.byText == nil {
			c.byText = map[string]*statement{}
		}
		s, first = &statement{}, true
		c.byText[text] = s
	}
	s.users++
	s.used = now
	return s, s.prepared, first
}

func (c *statements) release(text string, s *statement, prepared *sql.Stmt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if prepared != nil {
		s.prepared = prepared
	}
	if s.users--; s.users == 0 && s.prepared == nil {
		delete(c.byText, text)
	}
}

func (c *statements) evict(now time.Time) bool {
	for text, s := range c.byText {
		if s.users == 0 && now.Sub(s.used) > statementIdle {
			delete(c.byText, text)
			go s.prepared.Close() //nolint:errcheck // it may wait for open rows, and a failure leaves nothing to do
			return true
		}
	}
	return false
}
