package command

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Access says what a command does with a key: one of RO, RW, OW and RM, and
// what happens to the user's data in it.
type Access uint16

// The kinds of access, in the order in which COMMAND shows them.
const (
	RO      Access = 1 << iota // the value is looked at
	RW                         // the value is changed
	OW                         // the value is overwritten
	RM                         // the key is removed
	Reads                      // data is returned, copied or used; Redis's "access"
	Updates                    // data is replaced
	Inserts                    // data is only added
	Deletes                    // data is removed

	notKey     // a shard channel, which is routed as a key is
	incomplete // the KeySpec can miss keys
	variable   // the access depends on the arguments
)

var accessNames = []string{
	"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags",
}

// Names lists the access as COMMAND spells it.
func (a Access) Names() []string { return namesOf(uint32(a), accessNames) }

// Key is a key of a request.
type Key struct {
	Index  int // among the arguments, of which the command's name is 0
	Access Access
}

// KeySpec places a run of keys among the arguments, in the terms of Redis's key specifications.
type KeySpec struct {
	Access  Access
	Index   int    // where the run, or the search for Keyword, starts; 0 if unknown
	Keyword string // the run follows this word
	Counted bool   // the run opens with the number of its keys
	Last    int    // the last key, counted from the first or, if negative, from the end
	Step    int
	Limit   int // only one part in Limit of the remaining arguments are keys
}

type keys = []KeySpec

// at is the one key at index.
func at(index int, access Access) KeySpec { return span(index, 0, 1, access) }

// from is every argument from index on.
func from(index int, access Access) KeySpec { return span(index, -1, 1, access) }

func span(index, last, step int, access Access) KeySpec {
	return KeySpec{Access: access, Index: index, Last: last, Step: step}
}

// counted is as many keys as the argument at index says, right behind it.
func counted(index int, access Access) KeySpec {
	return KeySpec{Access: access, Index: index, Counted: true, Step: 1}
}

// after describes to clients the keys behind a keyword. The command needs a finder.
func after(keyword string, index, last, limit int, access Access) KeySpec {
	return KeySpec{Access: access, Keyword: keyword, Index: index, Last: last, Step: 1, Limit: limit}
}

// anywhere tells clients of keys that only the server can find. The command needs a finder.
func anywhere(access Access) KeySpec { return KeySpec{Access: access} }

// Fixed reports whether the run starts at the same argument in every request, and has no count.
func (k *KeySpec) Fixed() bool { return k.Index > 0 && k.Keyword == "" && !k.Counted }

// AppendKeys appends the keys of a request to dst; args[0] is the command's name.
//
// It finds every key that the command will use, but for those that scripts leave
// undeclared and that SORT's patterns name. Malformed arguments, which the
// command will refuse, give fewer keys or none, and never an index outside args.
func (s *Spec) AppendKeys(dst []Key, args [][]byte) []Key {
	if !s.Accepts(len(args)) {
		return dst
	}
	if s.finder != findBySpecs {
		return s.find(dst, args)
	}
	found := dst
	for i := range s.Keys {
		k := &s.Keys[i]
		if k.Access&notKey != 0 {
			continue
		}
		first, last := k.Index, k.Index+k.Last
		if k.Counted {
			count, ok := resp.ParseInt(args[k.Index])
			if !ok || count < 0 || count >= int64(len(args)-k.Index) {
				return dst
			}
			first, last = k.Index+1, k.Index+int(count)
		} else if k.Last < 0 {
			last = len(args) + k.Last
		}
		found = appendRun(found, first, last, k.Step, k.Access)
	}
	return found
}

func appendRun(dst []Key, first, last, step int, access Access) []Key {
	if last-first > 1024 {
		dst = slices.Grow(dst, (last-first)/step+1)
	}
	for i := first; i <= last; i += step {
		dst = append(dst, Key{i, access})
	}
	return dst
}

// WithKeys returns a foreign command's Spec for one request, which has these keys.
func (s *Spec) WithKeys(found []Key) *Spec {
	if len(found) == 0 {
		return s
	}
	bound := *s
	bound.FirstKey, bound.Keys = found[0].Index, make(keys, len(found))
	for i, key := range found {
		bound.Keys[i] = at(key.Index, key.Access)
	}
	return &bound
}
