package source

// A Rule says which of a policy's keys a change to one occurrence of a table reaches.
type Rule struct {
	Table TableName
	// Reads are the columns on which the keys depend, as in Watch.
	Reads []string
	// Columns are those whose old and new values are needed.
	Columns []string
	// Placeholders are those that the Columns lead to. Each of the others stands for all its values, so with
	// none at all, any change drops every key.
	Placeholders []int
	// Lookup says that Rows.Lookup leads from Columns to Placeholders. Otherwise Columns[i] holds the value of
	// Placeholders[i], in the canonical form that a key has.
	Lookup bool
	// Strict says that its lookup finds nothing if any of the Columns is NULL.
	Strict bool
	// Parents are the columns of each cascading foreign key whose values a load reports in Result.Parents, so that
	// a cascade drops only the copies of the rows that it reaches. At most one rule has any, and it gives every placeholder.
	Parents [][]string

	// For people: the reason, the query that Lookup runs, and the index that it lacks.
	Why, Query, Index string
}
