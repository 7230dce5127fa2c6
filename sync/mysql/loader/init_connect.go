package loader

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// globals are the server's settings that decide what a new session has.
type globals struct {
	schema.Session
	initConnect string
}

// An initialSession is what a new session had at one time.
type initialSession struct {
	schema.Session
	under globals
	seen  time.Time
}

// initialSessionLife bounds how long an init_connect, which may call a procedure, is taken to do the same.
const initialSessionLife = 10 * time.Second

// initialSession returns the settings that init_connect leaves a new session with.
func (l *Loader) initialSession(ctx context.Context, under globals) (schema.Session, error) {
	if last := l.lastInitial.Load(); last != nil && last.under == under && time.Since(last.seen) < initialSessionLife {
		return last.Session, nil
	}
	session, err := schema.Connector{DSN: l.dsn}.InitialSession(ctx)
	if err == nil {
		l.lastInitial.Store(&initialSession{session, under, time.Now()})
	}
	return session, err
}
