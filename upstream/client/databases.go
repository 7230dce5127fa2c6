package client

import (
	"fmt"
	"strings"
)

// A DatabaseError is a server's refusal to select a database, which another try would not change.
type DatabaseError struct {
	// Missing says that there is no such database, so that nothing can be stored there. Otherwise it is forbidden.
	Missing bool
	cause   error
}

func (e *DatabaseError) Error() string { return e.cause.Error() }

// LacksDatabase reports whether SELECT's error says that the server has no such database.
func LacksDatabase(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "DB index is out of range") || strings.Contains(err.Error(), "not allowed in cluster mode"))
}

// explainSelect takes the error that SELECT got in a handshake, and logs a lasting one the first time.
func (opts *Options) explainSelect(db int32, reply Reply) error {
	err := fmt.Errorf("selecting database %d: %w", db, reply.Err())
	if !reply.HasPrefix("-ERR") && !reply.HasPrefix("-NOPERM") { // such as BUSY
		return err
	}
	if _, logged := opts.refusedDatabases.LoadOrStore(db, true); !logged {
		opts.Log.Error("the upstream refuses a database, so its keys cannot be used", "db", db, "reason", reply.Err())
	}
	return &DatabaseError{Missing: LacksDatabase(err), cause: err}
}
