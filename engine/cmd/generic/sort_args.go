package generic

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A sortRequest is the options of SORT.
type sortRequest struct {
	by   *sortPattern
	gets []sortPattern
	// unsorted keeps the collection's own order.
	unsorted, descending, alpha bool
	offset, count               int64 // a negative count is all
	stores                      bool
	destination                 []byte
}

// A sortPattern says what to look up for an element: the string key prefix+element+suffix, or a field of that hash.
type sortPattern struct {
	prefix, suffix, field []byte
	itself                bool // "#"
	starred               bool // with no star, nothing is found
}

func (p *sortPattern) appendKey(dst, element []byte) []byte {
	return append(append(append(dst, p.prefix...), element...), p.suffix...)
}

var onlyItself = []sortPattern{{itself: true}}

func parseSortPattern(text []byte) sortPattern {
	head := resp.BeforeNUL(text) // Redis looks no further for the marks
	star := bytes.IndexByte(head, '*')
	if star < 0 {
		return sortPattern{itself: string(head) == "#"}
	}
	p := sortPattern{prefix: text[:star], suffix: text[star+1:], starred: true}
	if key, field, _ := bytes.Cut(head[star+1:], []byte("->")); len(field) > 0 {
		p.suffix, p.field = key, p.suffix[len(key)+len("->"):]
	}
	return p
}

func parseSort(words [][]byte, mayStore bool) (r sortRequest, err error) {
	for r.count = -1; len(words) > 0 && err == nil; {
		word, used := words[0], 2
		switch {
		case resp.Is(word, "asc") || resp.Is(word, "desc"):
			r.descending, used = resp.Is(word, "desc"), 1
		case resp.Is(word, "alpha"):
			r.alpha, used = true, 1
		case len(words) < 2:
			return r, resp.ErrSyntax
		case resp.Is(word, "limit") && len(words) > 2:
			r.offset, r.count, err = cmd.ParseInts(words[1], words[2])
			used = 3
		case resp.Is(word, "store") && mayStore:
			r.stores, r.destination = true, words[1]
		case resp.Is(word, "by"):
			r.by = new(parseSortPattern(words[1]))
			r.unsorted = r.unsorted || !r.by.starred
		case resp.Is(word, "get"):
			r.gets = append(r.gets, parseSortPattern(words[1]))
		default:
			return r, resp.ErrSyntax
		}
		words = words[used:]
	}
	if r.gets == nil {
		r.gets = onlyItself
	}
	return r, err
}

// window is the part of length ordered elements that LIMIT leaves.
func (r *sortRequest) window(length int) (from, to int) {
	from = int(min(max(r.offset, 0), int64(length)))
	if r.count < 0 {
		return from, length
	}
	return from, from + int(min(r.count, int64(length-from)))
}

// span is what to read of a collection that has an order: all of it, or only the window if that order is kept.
func (r *sortRequest) span(length int) (from, to int, backward bool) {
	if !r.unsorted {
		return 0, length, false
	}
	from, to = r.window(length)
	if r.descending {
		return length - to, length - from, true
	}
	return from, to, false
}
