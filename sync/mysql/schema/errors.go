package schema

import (
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/sync/source"
)

const lockWait, mariaDBTimeout, mysqlTimeout = 1205, 1969, 3024

// IsTransient reports whether an error of the server's is about its load or the login, and not about the statement.
func IsTransient(err error) bool {
	const (
		mariaDBKilled, userConnections, userLimit, preparedStatements        = 1927, 1203, 1226, 1461
		hostBlocked, hostRefused, noThread, mysqlLocked, mariaDBLocked       = 1129, 1130, 1135, 3118, 4151
		mustChangePassword, passwordExpired, offline, insecure, failedLogins = 1820, 1862, 3032, 3159, 3955
	)
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (slices.Contains([]string{"08", "28", "40", "70"}, string(e.SQLState[:2])) || slices.Contains([]uint16{
		lockWait, mariaDBKilled, mariaDBTimeout, mysqlTimeout, userConnections, userLimit, preparedStatements,
		hostBlocked, hostRefused, noThread, mysqlLocked, mariaDBLocked, mustChangePassword, passwordExpired, offline, insecure, failedLogins,
	}, e.Number))
}

// IsConnectionLimit reports whether the server may have refused a login for the number of connections.
func IsConnectionLimit(err error) bool {
	const server, everyUser, user = 1040, 1203, 1226
	return slices.Contains([]uint16{server, everyUser, user}, ErrorNumber(err))
}

// ranOutOfTime reports whether the server ended a statement at a limit on its time or on its wait for a lock.
func ranOutOfTime(err error) bool {
	return slices.Contains([]uint16{lockWait, mariaDBTimeout, mysqlTimeout}, ErrorNumber(err))
}

// IsDenied reports whether the server refused a statement for want of a privilege.
func IsDenied(err error) bool {
	const database, table, column, privilege, routine = 1044, 1142, 1143, 1227, 1370
	return slices.Contains([]uint16{database, table, column, privilege, routine}, ErrorNumber(err))
}

// Classify turns an error of the server's into that of package source for what is to blame, with the same text.
// It returns an outage, and any other error, as it is.
func Classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	switch class := string(e.SQLState[:2]); {
	case e.Number == mariaDBTimeout || e.Number == mysqlTimeout:
		return source.TimeoutError(err.Error())
	case class == "42" && !IsTransient(err):
		return &source.MisfitError{Message: err.Error(), Denied: IsDenied(err)}
	case class == "21" || class == "22" || class == "45":
		return source.DataError(err.Error())
	}
	return err
}

// A LoginFailure is why a server refused a new connection.
type LoginFailure uint8

// The failures that have a known fix.
const (
	BadCredentials LoginFailure = iota + 1
	DatabaseDenied
	NoDatabase
	NeedsTLS
)

// LoginFailureOf returns 0 for any other error.
func LoginFailureOf(err error) LoginFailure {
	// For a user that does not exist, MySQL pretends to want a plugin chosen at random, even one that it lacks.
	const accessDenied, noPassword, hostRefused, pluginNotLoaded, databaseDenied, badDatabase, insecure = 1045, 1698, 1130, 1524, 1044, 1049, 3159
	return map[uint16]LoginFailure{
		accessDenied: BadCredentials, noPassword: BadCredentials, hostRefused: BadCredentials, pluginNotLoaded: BadCredentials,
		databaseDenied: DatabaseDenied, badDatabase: NoDatabase, insecure: NeedsTLS,
	}[ErrorNumber(err)]
}
