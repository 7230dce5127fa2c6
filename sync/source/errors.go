package source

import (
	"errors"
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/memory"
)

// A MisfitError says that a policy does not fit the database, for a missing table, column or grant, and says the fix.
type MisfitError struct {
	Message string
	Absent  bool // the table is known not to exist
	Denied  bool // a grant may mend it
}

func (e *MisfitError) Error() string { return e.Message }

// Misfit returns a *MisfitError.
func Misfit(format string, args ...any) error {
	return &MisfitError{Message: fmt.Sprintf(format, args...)}
}

// Denied returns a *MisfitError that a grant may mend.
func Denied(format string, args ...any) error {
	return &MisfitError{Message: fmt.Sprintf(format, args...), Denied: true}
}

// IsMisfit reports whether an error wraps a *MisfitError.
func IsMisfit(err error) bool {
	_, ok := errors.AsType[*MisfitError](err)
	return ok
}

// A LockedError says that a table cannot be read for now, and nothing of the other tables.
type LockedError struct{ Table TableName }

func (e *LockedError) Error() string {
	return fmt.Sprintf("table %s is locked, by LOCK TABLES or by DDL", e.Table)
}

// IsLocked reports whether an error wraps a *LockedError.
func IsLocked(err error) bool {
	_, ok := errors.AsType[*LockedError](err)
	return ok
}

// IsIsolated reports whether an error concerns only the policy or watch that met it, so that it must hold up no other.
func IsIsolated(err error) bool { return IsMisfit(err) || IsLocked(err) }

// A DataError is one for which a key, or its rows, may be to blame.
type DataError string

func (e DataError) Error() string { return string(e) }

// A TimeoutError says that the server has ended a query for taking too long.
type TimeoutError string

func (e TimeoutError) Error() string { return string(e) }

// IsOutage reports whether an error says that the database is down or overloaded,
// rather than something about the query or its rows.
func IsOutage(err error) bool {
	_, aboutData := errors.AsType[DataError](err)
	return err != nil && !aboutData && !IsMisfit(err) && !errors.Is(err, memory.ErrFull)
}

// The errors of OldestTransaction.
var (
	// ErrTransactionsHidden says that the server does not show open transactions to this user.
	ErrTransactionsHidden = errors.New("information_schema.INNODB_TRX cannot be read, which needs the PROCESS privilege")
	// ErrTransactionsOutdated says that the server answered with an earlier reader's list. It makes
	// a new one only when nobody has asked for 100 ms.
	ErrTransactionsOutdated = errors.New("information_schema.INNODB_TRX is read so often that the server does not refresh it")
)
