package binlog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
)

// roleVerdict is the outcome of the latest check of a server's role.
type roleVerdict struct {
	generation uint64
	at         time.Duration // when it was asked for
	refusal    error         // nil for a primary
}

func (f *Follower) recordRole(v roleVerdict) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := f.role.Load(); v.generation == f.identity.Load().generation && (v.generation != last.generation || v.at > last.at) {
		f.role.Store(&v)
	}
}

// Refusal returns the *role.Error of the server's latest check, or nil. It takes no lock.
func (f *Follower) Refusal() error { return f.verdict().refusal }

func (f *Follower) verdict() roleVerdict {
	if v := f.role.Load(); v.generation == f.identity.Load().generation {
		return *v
	}
	return roleVerdict{}
}

// isPrimary reports whether the server was found to be one well within MaxLag.
func (f *Follower) isPrimary() bool {
	v := f.verdict()
	return v.refusal == nil && v.at != 0 && f.now()-v.at < f.cfg.MaxLag/4*3
}

// ConfirmPrimary records another follower's finding that a server was a primary at a time.
func (f *Follower) ConfirmPrimary(identity string, at time.Time) {
	if p := f.identity.Load(); p.id == identity {
		f.recordRole(roleVerdict{generation: p.generation, at: at.Sub(f.origin)})
	}
}

// WatchRole keeps Refusal current until ctx ends, for a Follower that is not run.
// It asks the server nothing while ConfirmPrimary is called often enough.
func (f *Follower) WatchRole(ctx context.Context) {
	for wait := f.pollInterval(); syncx.Sleep(ctx, wait); {
		if wait = f.pollInterval(); !f.isPrimary() && f.checkRoleAnew(ctx) != nil {
			wait = slowestRetry
		}
	}
}

// checkRoleAnew uses a new connection, which also finds out where the address leads now.
func (f *Follower) checkRoleAnew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, f.queryTimeout())
	defer cancel()
	conn, err := connector{f.cfg.Source, f}.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = conn.(*pinnedConn).checkRole(ctx)
	return err
}

// checkRole asks the connection's own server, and records the verdict.
func (c *pinnedConn) checkRole(ctx context.Context) (readOnly bool, err error) {
	f := c.follower
	sent := f.now()
	c.role.Declared = f.cfg.Source.IsPrimary
	c.role.Query = func(query string) ([]role.Record, error) { return c.queryRecords(ctx, query) }
	readOnly, err = c.role.Confirm(f.isPrimary())
	refusal, refused := errors.AsType[*role.Error](err)
	if err == nil || refused {
		f.recordRole(roleVerdict{c.opened.generation, sent, err})
	}
	c.lacksGrant = refused && len(refusal.Grants) > 0
	return readOnly, err
}

func (c *pinnedConn) queryRecords(ctx context.Context, query string) (records []role.Record, err error) {
	rows, err := c.QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // a failure marks the connection, and the pool drops it
	names := rows.Columns()
	for values := make([]driver.Value, len(names)); ; {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		row := make(role.Record, len(names))
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				row[strings.ToLower(names[i])] = string(text)
			} else if value != nil {
				row[strings.ToLower(names[i])] = fmt.Sprint(value)
			}
		}
		records = append(records, row)
	}
}

// checkRole must pass before a poll counts. A refusal is a gap, since a replica need not log what it applies.
func (s *session) checkRole(ctx context.Context) error {
	readOnly, err := s.askRole(ctx)
	if _, refused := errors.AsType[*role.Error](err); refused {
		return gapError{err}
	}
	if err != nil || !readOnly {
		return err
	}
	// It is declared to be the primary, but may be the last one, whose open
	// connections would go on advancing the watermark on a log that no longer grows.
	if err := s.redial(ctx); err != nil {
		return fmt.Errorf("the server is read-only, and may no longer be the primary: %w", explainConnection(err, s.cfg.Source))
	}
	return ctx.Err()
}

func (s *session) askRole(ctx context.Context) (readOnly bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err == nil {
		err = conn.Raw(func(raw any) (err error) {
			readOnly, err = raw.(*pinnedConn).checkRole(ctx)
			return err
		})
		_ = conn.Close() // fails only if Raw has closed it
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the server did not answer the check of its role within %s", s.timeout)
	}
	return readOnly, err
}
