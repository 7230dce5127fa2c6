package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Lists and sorted sets are both ordered, and share their ways of naming a range or an end to pop.

// indexRange turns two inclusive indexes, where a negative one counts from the end, into a
// half-open range within length. An empty range is 0, 0.
func indexRange(start, stop int64, length int) (from, to int) {
	n := int64(length)
	if start < 0 {
		start = max(start+n, 0)
	}
	if stop < 0 {
		stop += n
	}
	if stop = min(stop, n-1); start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// parseEnd reads one of the two words that name a collection's ends.
func parseEnd(word []byte, firstWord, lastWord string) (last bool, err error) {
	if last = resp.Is(word, lastWord); !last && !resp.Is(word, firstWord) {
		return false, resp.ErrSyntax
	}
	return last, nil
}

// A keyedPop is the arguments of a command that pops from the first of several keys that exists.
type keyedPop struct {
	blockSpec
	last  bool // pop from that end
	count int
}

// parseMultiPop reads all the arguments of LMPOP, ZMPOP or their blocking forms.
func (c *session) parseMultiPop(args [][]byte, kind hashtable.Kind, firstWord, lastWord string) (keyedPop, error) {
	p, words, blocking := keyedPop{blockSpec: blockSpec{kind: kind}, count: 1}, args[1:], c.call.Spec.Is(command.Blocking)
	if blocking {
		words = words[1:]
	}
	n, err := parseAtLeast(words[0], 1, errNumKeys)
	if err != nil {
		return p, err
	}
	if n > len(words)-2 {
		return p, resp.ErrSyntax
	}
	p.keys, words = words[1:1+n], words[1+n:]
	if p.last, err = parseEnd(words[0], firstWord, lastWord); err != nil {
		return p, err
	}
	if words = words[1:]; len(words) >= 2 && resp.Is(words[0], "count") {
		if p.count, err = parseAtLeast(words[1], 1, "ERR count should be greater than 0"); err != nil {
			return p, err
		}
		words = words[2:]
	}
	if len(words) > 0 {
		return p, resp.ErrSyntax
	}
	if blocking {
		p.timeout, err = c.timeoutInSeconds(args[1])
	}
	return p, err
}

// parseBlockingPop reads the keys and the timeout of BLPOP, BZPOPMIN and their kin.
func (c *session) parseBlockingPop(args [][]byte, kind hashtable.Kind, last bool) (keyedPop, error) {
	timeout, err := c.timeoutInSeconds(args[len(args)-1])
	return keyedPop{blockSpec{keys: args[1 : len(args)-1], kind: kind, timeout: timeout}, last, 1}, err
}

// editFirst is editAs for the first of the keys that exists. If none does, it has blocked or
// written the reply, and the handler only returns the error.
func (c *session) editFirst(p keyedPop) (key []byte, e hashtable.Entry, err error) {
	for _, key = range p.keys {
		if e, err = c.editAs(key, p.kind); e.Exists() || err != nil {
			return key, e, err
		}
	}
	if c.call.Spec.Is(command.Blocking) {
		return nil, e, c.block(p.blockSpec)
	}
	c.out.NullArray()
	return nil, e, nil
}
