package cmd

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Lists and sorted sets are both ordered, and share their ways of naming a range or an end to pop.

// IndexRange turns two inclusive indexes, where a negative one counts from the end, into a
// half-open range within length. An empty range is 0, 0.
func IndexRange(start, stop int64, length int) (from, to int) {
	n := int64(length)
	if start < 0 {
		start = max(start+n, 0)
	}
	if stop < 0 {
		stop += n
	}
	stop = min(stop, n-1)
	if start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// StringRange is IndexRange for a string, where an end that lies before it stands for its first unit.
func StringRange(start, end int64, length int) (from, to int) {
	if start < 0 && start > end {
		return 0, 0
	}
	return IndexRange(start, max(end, -int64(length)), length)
}

// ParsePopCount reads the count that may follow the key of LPOP, SPOP, ZPOPMIN and their kin. Without one it is 1.
func ParsePopCount(args [][]byte) (count int, err error) {
	switch len(args) {
	case 2:
		return 1, nil
	case 3:
		return ParseAtLeast(args[2], 0, "ERR value is out of range, must be positive")
	}
	return 0, resp.ErrSyntax
}

// A KeyedPop is a command that pops from the first of several keys that exists. If it has no Entry, it has
// failed, blocked or written the reply, and the handler only returns the error.
type KeyedPop struct {
	Key   []byte
	Entry hashtable.Entry
	Last  bool // pop from that end
	Count int
}

// OpenMultiPop reads all the arguments of LMPOP, ZMPOP or their blocking forms, and finds the key.
func OpenMultiPop(tx *keyspace.Tx, args [][]byte, kind hashtable.Kind, firstWord, lastWord string) (p KeyedPop, err error) {
	words := args[1:]
	if tx.Call.Spec.Is(command.Blocking) {
		words = words[1:]
	}
	n, err := ParseAtLeast(words[0], 1, ErrNumKeys)
	if err != nil {
		return p, err
	}
	if n > len(words)-2 {
		return p, resp.ErrSyntax
	}
	options := words[2+n:]
	p.Count = 1
	p.Last, err = ParseEither(words[1+n], firstWord, lastWord)
	if err == nil && len(options) >= 2 && resp.Is(options[0], "count") {
		p.Count, err = ParseAtLeast(options[1], 1, "ERR count should be greater than 0")
		options = options[2:]
	}
	if err != nil || len(options) > 0 {
		return p, cmp.Or[error](err, resp.ErrSyntax)
	}
	err = p.editFirst(tx, words[1:1+n], kind, args[1])
	return p, err
}

// OpenBlockingPop is OpenMultiPop for BLPOP, BZPOPMIN and their kin.
func OpenBlockingPop(tx *keyspace.Tx, args [][]byte, kind hashtable.Kind) (p KeyedPop, err error) {
	err = p.editFirst(tx, args[1:len(args)-1], kind, args[len(args)-1])
	return p, err
}

// editFirst is EditAs for the first of the keys that exists. Only a blocking command has a timeout.
func (p *KeyedPop) editFirst(tx *keyspace.Tx, keys [][]byte, kind hashtable.Kind, timeout []byte) (err error) {
	b, blocking := keyspace.BlockSpec{Keys: keys, Kind: kind}, tx.Call.Spec.Is(command.Blocking)
	if blocking {
		b.Timeout, err = TimeoutInSeconds(tx, timeout)
		if err != nil {
			return err
		}
	}
	for _, p.Key = range keys {
		p.Entry, err = tx.EditAs(p.Key, kind)
		if p.Entry.Exists() || err != nil {
			return err
		}
	}
	if blocking {
		return tx.Block(b)
	}
	tx.Out.NullArray()
	return nil
}
