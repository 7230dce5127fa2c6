package statement

// MayShowTables reports whether a logged statement may change which tables a user can see.
func MayShowTables(statement []byte) bool {
	w := words{statement}
	switch w.next() {
	case "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA", "INSERT", "UPDATE", "DELETE", "REPLACE", "TRUNCATE":
		return false
	}
	return true
}
