package loader

import (
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

func refuse(format string, args ...any) error {
	return &schema.DefinitionError{Message: fmt.Sprintf(format, args...)}
}

// IsDefinition reports whether an error means that a policy does not fit the database.
func IsDefinition(err error) bool {
	_, ok := errors.AsType[*schema.DefinitionError](err)
	return ok || sqlStateClass(err) == "42" && !schema.IsTransient(err)
}

// IsOutage reports whether an error says that the database is down or overloaded,
// rather than something about the query or its rows.
func IsOutage(err error) bool {
	return err != nil && !IsDefinition(err) && !isAboutData(err) && !errors.Is(err, memory.ErrFull)
}

// IsTimeout reports whether the server has ended a query for taking too long.
func IsTimeout(err error) bool {
	const mariaDB, mySQL = 1969, 3024
	return schema.ErrorNumber(err) == mariaDB || schema.ErrorNumber(err) == mySQL
}

// isAboutData reports whether one key, or its rows, may be to blame for an error.
func isAboutData(err error) bool {
	_, ours := errors.AsType[dataError](err)
	class := sqlStateClass(err)
	return ours || class == "21" || class == "22" || class == "45"
}

type dataError string

func (e dataError) Error() string { return string(e) }

// errAlone splits a batch, and so reaches no client.
const errAlone = dataError("the key must be loaded alone")

func sqlStateClass(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return string(e.SQLState[:2])
	}
	return ""
}

// PlanError is why a plan could not be made.
type PlanError struct {
	// Spellings is as Plan.Spellings, as far as they were learnt.
	Spellings []policy.Spelling

	policy string
	cause  error
}

func (e *PlanError) Error() string { return fmt.Sprintf("policy %q: %v", e.policy, e.cause) }
func (e *PlanError) Unwrap() error { return e.cause }
