package cmd

import (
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

// ParseEnd reads one of the two words that name a collection's ends.
func ParseEnd(word []byte, firstWord, lastWord string) (last bool, err error) {
	last = resp.Is(word, lastWord)
	if !last && !resp.Is(word, firstWord) {
		return false, resp.ErrSyntax
	}
	return last, nil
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

// A KeyedPop is the arguments of a command that pops from the first of several keys that exists.
type KeyedPop struct {
	keyspace.BlockSpec
	Last  bool // pop from that end
	Count int
}

// ParseMultiPop reads all the arguments of LMPOP, ZMPOP or their blocking forms.
func ParseMultiPop(tx *keyspace.Tx, args [][]byte, kind hashtable.Kind, firstWord, lastWord string) (KeyedPop, error) {
	p, words, blocking := KeyedPop{BlockSpec: keyspace.BlockSpec{Kind: kind}, Count: 1}, args[1:], tx.Call.Spec.Is(command.Blocking)
	if blocking {
		words = words[1:]
	}
	n, err := ParseAtLeast(words[0], 1, ErrNumKeys)
	if err != nil {
		return p, err
	}
	if n > len(words)-2 {
		return p, resp.ErrSyntax
	}
	p.Keys, words = words[1:1+n], words[1+n:]
	p.Last, err = ParseEnd(words[0], firstWord, lastWord)
	if err != nil {
		return p, err
	}
	words = words[1:]
	if len(words) >= 2 && resp.Is(words[0], "count") {
		p.Count, err = ParseAtLeast(words[1], 1, "ERR count should be greater than 0")
		if err != nil {
			return p, err
		}
		words = words[2:]
	}
	if len(words) > 0 {
		return p, resp.ErrSyntax
	}
	if blocking {
		p.Timeout, err = TimeoutInSeconds(tx, args[1])
	}
	return p, err
}

// ParseBlockingPop reads the keys and the timeout of BLPOP, BZPOPMIN and their kin.
func ParseBlockingPop(tx *keyspace.Tx, args [][]byte, kind hashtable.Kind, last bool) (KeyedPop, error) {
	timeout, err := TimeoutInSeconds(tx, args[len(args)-1])
	return KeyedPop{keyspace.BlockSpec{Keys: args[1 : len(args)-1], Kind: kind, Timeout: timeout}, last, 1}, err
}

// EditFirst is EditAs for the first of the keys that exists. If none does, it has blocked or
// written the reply, and the handler only returns the error.
func EditFirst(tx *keyspace.Tx, p KeyedPop) (key []byte, e hashtable.Entry, err error) {
	for _, key = range p.Keys {
		e, err = tx.EditAs(key, p.Kind)
		if e.Exists() || err != nil {
			return key, e, err
		}
	}
	if tx.Call.Spec.Is(command.Blocking) {
		return nil, e, tx.Block(p.BlockSpec)
	}
	tx.Out.NullArray()
	return nil, e, nil
}
