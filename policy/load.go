package policy

import "github.com/tiercel-cache/tiercel/internal/cache"

// Load is the shape in which Tiercel loads a key.
type Load string

// The values of `load`.
const (
	CacheAside Load = ""      // the application writes the key
	LoadJSON   Load = "json"  // one row as a JSON object
	LoadHash   Load = "hash"  // one row as a hash
	LoadRows   Load = "rows"  // a JSON array of objects
	LoadValue  Load = "value" // one column's bare value
	LoadSet    Load = "set"   // a member from each row
	LoadZSet   Load = "zset"  // a member and its score from each row
	LoadList   Load = "list"  // an element from each row, in order
	LoadMap    Load = "map"   // a hash with a field and its value from each row
)

var loads = map[Load]struct {
	kind    cache.Type
	columns int
	wants   string
}{
	LoadJSON:  {kind: cache.String},
	LoadHash:  {kind: cache.Hash},
	LoadRows:  {kind: cache.String},
	LoadValue: {cache.String, 1, "one column"},
	LoadSet:   {cache.Set, 1, "one column"},
	LoadZSet:  {cache.SortedSet, 2, "two columns, a member and its score"},
	LoadList:  {cache.List, 1, "one column"},
	LoadMap:   {cache.Hash, 2, "two columns, a field and its value"},
}

// Type is that of the loaded values, and cache.Nil for cache-aside.
func (l Load) Type() cache.Type { return loads[l].kind }

// Columns returns how many columns a row must have, or 0 for any number, and says so in words.
func (l Load) Columns() (n int, words string) { return loads[l].columns, loads[l].wants }

// IsCollection reports whether each row is an element of a Redis collection.
func (l Load) IsCollection() bool {
	return l == LoadSet || l == LoadZSet || l == LoadList || l == LoadMap
}

// TakesManyRows reports whether a key may match several rows.
func (l Load) TakesManyRows() bool { return l == LoadRows || l.IsCollection() }

// IsOrdered reports whether the order of the rows shows in the value.
func (l Load) IsOrdered() bool { return l == LoadRows || l == LoadList }

// IsJSON reports whether the value is JSON that Tiercel writes.
func (l Load) IsJSON() bool { return l == LoadJSON || l == LoadRows }
