package schema

import (
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// IsTransient reports whether an error of the server's is about its load or the login, and not about the statement.
func IsTransient(err error) bool {
	const (
		lockWait, mariaDBKilled, mariaDBTimeout, mysqlTimeout                = 1205, 1927, 1969, 3024
		userConnections, userLimit, preparedStatements                       = 1203, 1226, 1461
		hostBlocked, hostRefused, noThread, mysqlLocked, mariaDBLocked       = 1129, 1130, 1135, 3118, 4151
		mustChangePassword, passwordExpired, offline, insecure, failedLogins = 1820, 1862, 3032, 3159, 3955
	)
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (slices.Contains([]string{"08", "28", "40", "70"}, string(e.SQLState[:2])) || slices.Contains([]uint16{
		lockWait, mariaDBKilled, mariaDBTimeout, mysqlTimeout, userConnections, userLimit, preparedStatements,
		hostBlocked, hostRefused, noThread, mysqlLocked, mariaDBLocked, mustChangePassword, passwordExpired, offline, insecure, failedLogins,
	}, e.Number))
}
