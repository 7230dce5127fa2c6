package generic

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
)

func estimateSort(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	m := cmd.Measure(tx, args[1])
	r, err := parseSort(args[2:], true)
	if err != nil {
		return cmd.Estimate{}
	}
	from, to := r.window(int(m.Elements))
	a := cmd.Estimate{Scratch: m.Elements * cmd.ScratchPerElement}
	if r.unsorted {
		a.Scratch /= 4
	}
	looksUp := slices.ContainsFunc(r.gets, func(p sortPattern) bool { return p.starred })
	if looksUp || r.by != nil && r.by.starred { // the name of a key is made from each element
		a.Scratch += max(0, m.Bytes-m.Elements*cmd.ScratchPerElement)
	}
	switch all := m.Bytes * int64(len(r.gets)); {
	case !r.stores:
	case looksUp || all > keyspace.BulkyBytes && int64(to-from) < m.Elements:
		a.Data = estimateLookups(tx, args[1], &r)
	default:
		a.Data = all
	}
	return a
}

// estimateLookups returns the most that SORT's GETs can find. It uses none of the keys.
func estimateLookups(tx *keyspace.Tx, key []byte, r *sortRequest) int64 {
	const bytesPerValue = 8
	var total, largest int64
	var name []byte
	length := r.walk(tx.DB, key, tx.DB.Keys.Find(key), func(int) {}, func(element []byte) bool {
		var bytes int64
		for i := range r.gets {
			p, value := &r.gets[i], element
			if p.starred && len(element) <= keyspace.BulkyBytes { // there is no memory yet for a longer name
				name = p.appendKey(name[:0], element)
				value = peekAt(tx, name, p.field)
			}
			bytes += int64(len(value) + bytesPerValue)
		}
		total, largest = total+bytes, max(largest, bytes)
		return true
	})
	from, to := r.window(length)
	return min(total, largest*int64(to-from))
}

// peekAt returns a string, or a field of a hash if one is named.
func peekAt(tx *keyspace.Tx, key, field []byte) []byte {
	if field == nil {
		return cmd.StringAt(tx, key)
	}
	e, _ := keyspace.OfKind(tx.DB.Keys.Find(key), keyspace.KindHash)
	h := value.HashIn(tx.DB, key, e)
	value, _ := h.Get(field)
	return value
}
