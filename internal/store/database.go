package store

import "github.com/tiercel-cache/tiercel/internal/resp"

// ParseDatabase reads a database's number, and reports false unless it is one of the Databases.
func ParseDatabase(arg []byte) (db int, ok bool) {
	n, ok := resp.ParseInt(arg)
	return int(n), ok && 0 <= n && n < Databases
}
