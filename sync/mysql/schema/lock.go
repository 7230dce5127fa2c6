package schema

import (
	"context"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	shortestLockWait = 10 * time.Millisecond
	// lockWatchInterval is how often UnlessLocked looks for a lock.
	lockWatchInterval = 100 * time.Millisecond
)

// AwaitUnlocked returns a *source.LockedError if a table cannot be opened within patience, as under LOCK TABLES
// or DDL. Any other failure is left to the statement that follows.
func AwaitUnlocked(ctx context.Context, db Querier, patience time.Duration, name source.TableName) error {
	// A busy server may also be late, but seldom twice.
	for _, wait := range []time.Duration{max(patience, shortestLockWait), shortestLockWait} {
		// The server ends the wait, since MySQL would not notice that the client had given up.
		_, err := QueryText(ctx, db, fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%.3f FOR */ SELECT /*+ MAX_EXECUTION_TIME(%d) */ 1 FROM %s LIMIT 0",
			wait.Seconds(), wait.Milliseconds(), QuoteTable(name)))
		if !ranOutOfTime(err) {
			return nil
		}
	}
	return &source.LockedError{Table: name}
}

// UnlessLocked runs statements that take no time limit, such as SHOW and PREPARE. It stops them with
// a *source.LockedError if they are slow while one of the tables is locked.
func UnlessLocked(ctx context.Context, db Querier, patience time.Duration, run func(context.Context) error, names ...source.TableName) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for syncx.Sleep(ctx, lockWatchInterval) {
			for _, name := range names {
				if err := AwaitUnlocked(ctx, db, patience, name); err != nil {
					cancel(err)
				}
			}
		}
	}()
	err := run(ctx)
	if cause := context.Cause(ctx); err != nil && source.IsLocked(cause) {
		return cause
	}
	return err
}
