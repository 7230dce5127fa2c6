package limit

import (
	"fmt"
	"time"
)

// Limits protect the database from a flood of misses. The tags are keys of the `mysql` section.
type Limits struct {
	QueryTimeout        time.Duration `mapstructure:"query_timeout"`
	MaxQueries          int           `mapstructure:"max_queries"`            // at once
	MaxQueriesPerSecond int           `mapstructure:"max_queries_per_second"` // 0 is no limit
	MaxQueuedKeys       int           `mapstructure:"max_queued_keys"`
}

// DefaultLimits returns the limits of a Tiercel that was given none.
func DefaultLimits() Limits {
	return Limits{QueryTimeout: 3 * time.Second, MaxQueries: 8, MaxQueuedKeys: 50_000}
}

// Peak is the most queries for keys at once. More than MaxQueries run only while that many are overdue.
func (l Limits) Peak() int { return 2 * l.MaxQueries }

// Check returns the key of a limit that is out of range, and what was expected.
func (l Limits) Check() (key string, err error) {
	switch {
	case l.QueryTimeout < time.Millisecond || l.QueryTimeout > time.Hour:
		return "query_timeout", fmt.Errorf("want 1ms to 1h, got %v", l.QueryTimeout)
	case l.MaxQueries < 1:
		return "max_queries", fmt.Errorf("want 1 or more, got %d", l.MaxQueries)
	case l.MaxQueriesPerSecond < 0:
		return "max_queries_per_second", fmt.Errorf("want a rate, or 0 for no limit, got %d", l.MaxQueriesPerSecond)
	case l.MaxQueuedKeys < 1:
		return "max_queued_keys", fmt.Errorf("want 1 or more, got %d", l.MaxQueuedKeys)
	}
	return "", nil
}
