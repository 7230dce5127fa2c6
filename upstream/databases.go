package upstream

import (
	"errors"
	"fmt"
	"strings"
)

// A databaseError is a server's refusal to select a database, which another try would not change.
type databaseError struct {
	// missing says that there is no such database, so that nothing can be stored there. Otherwise it is forbidden.
	missing bool
	cause   error
}

func (e *databaseError) Error() string { return e.cause.Error() }

// LacksDatabase reports whether SELECT's error says that the server has no such database.
func LacksDatabase(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "DB index is out of range") || strings.Contains(err.Error(), "not allowed in cluster mode"))
}

// explainSelect takes the error that SELECT got in a handshake, and logs a lasting one the first time.
func (s *Store) explainSelect(db int32, reply Reply) error {
	err := fmt.Errorf("selecting database %d: %w", db, reply.Err())
	if !reply.begins("-ERR") && !reply.begins("-NOPERM") { // such as BUSY
		return err
	}
	if _, logged := s.refusedDatabases.LoadOrStore(db, true); !logged {
		s.opts.Log.Error("the upstream refuses a database, so its keys cannot be used", "db", db, "reason", reply.Err())
	}
	return &databaseError{missing: LacksDatabase(err), cause: err}
}

// refusedDatabase returns nil unless the op was not sent for a databaseError.
func (o *op) refusedDatabase() *databaseError {
	refusal, _ := errors.AsType[*databaseError](o.retry.err)
	return refusal
}

func (o *op) lacksDatabase() bool { return o.refusedDatabase() != nil && o.refusedDatabase().missing }
