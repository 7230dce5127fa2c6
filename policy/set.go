package policy

import (
	"bytes"
	"fmt"
	"sync"
)

// MaxPolicies is the most policies that a Set may hold.
const MaxPolicies = 1000

// Set is an ordered list of policies. It is safe for concurrent use.
type Set struct {
	policies []*Policy
	starts   [256]bool // the first bytes of the keys that may match
	prefixes trie
	mu       sync.Mutex // is held while spellings change
}

// Compile checks the policies and prepares them for matching. An error names
// the field, its value and what was expected.
func Compile(configs []Config) (*Set, error) {
	if len(configs) > MaxPolicies {
		return nil, fmt.Errorf("policies: want at most %d, got %d", MaxPolicies, len(configs))
	}
	s := &Set{}
	for i, c := range configs {
		p, err := compileWritten(c)
		if err != nil {
			return nil, fmt.Errorf("policies[%d].%w", i, err)
		}
		for j, earlier := range s.policies {
			if earlier.DB == p.DB && earlier.Name() == p.Name() {
				return nil, fmt.Errorf("policies[%d].key: %q is already the key of policies[%d], and the first match wins", i, c.Key, j)
			}
		}
		p.Index, p.set = i, s
		s.noteOverlaps(p)
		for _, earlier := range p.Lookalikes() {
			if !earlier.Follows() && !p.Follows() {
				return nil, fmt.Errorf("policies[%d].key: %q matches the same keys as policies[%d], and the first match wins", i, c.Key, earlier.Index)
			}
		}
		s.add(p)
	}
	for _, p := range s.policies {
		p.findHidden()
	}
	s.prefixes.compress()
	return s, nil
}

func (s *Set) add(p *Policy) {
	s.policies = append(s.policies, p)
	prefix, suffix := p.Pattern.Prefix(), p.Pattern.suffix()
	for b := range s.starts {
		s.starts[b] = s.starts[b] || len(prefix) == 0 || prefix[0] == byte(b)
	}
	node := &s.prefixes
	for _, b := range prefix {
		node = node.grow(b)
	}
	if node.suffixes == nil {
		node.suffixes = &trie{}
	}
	node = node.suffixes
	for i := len(suffix) - 1; i >= 0; i-- {
		node = node.grow(suffix[i])
	}
	node.policies = append(node.policies, p)
}

// Policies returns the policies in order. The caller must not change them.
func (s *Set) Policies() []*Policy { return s.policies }

// Match returns the policy that takes a key, or its shard for that key, or nil. It allocates
// nothing, and tries only the policies whose first and last literals fit.
func (s *Set) Match(db int, key []byte) *Policy {
	first, _ := s.Search(db, key)
	return first
}

// Search is Match, and also returns a policy that would cover the key if its columns were wider, or nil.
func (s *Set) Search(db int, key []byte) (first, outgrown *Policy) {
	if len(key) > 0 && !s.starts[key[0]] {
		return nil, nil
	}
	return s.search(db, key)
}

func (s *Set) search(db int, key []byte) (first, outgrown *Policy) {
	firstAt, outgrownAt := len(s.policies), 0 // a shard has no Index in the set
	for head, i := &s.prefixes, 0; head != nil && bytes.HasPrefix(key[i:], head.run); i++ {
		i += len(head.run)
		for tail, j := head.suffixes, len(key); tail != nil; j-- {
			for _, p := range tail.policies {
				if p.DB != db || p.Index > firstAt {
					continue
				}
				found, how := p, p.fit(key[i:])
				if p.Sharding != nil && how == covered {
					found, how = p.route(key)
				}
				switch {
				case how == covered && !p.yields(key):
					first, firstAt = found, p.Index
				case how == coveredIfWider:
					outgrown, outgrownAt = found, p.Index
				}
			}
			if j == i {
				break
			}
			tail = tail.child(key[j-1])
		}
		if i == len(key) {
			break
		}
		head = head.child(key[i])
	}
	if outgrownAt > firstAt {
		return first, nil
	}
	return first, outgrown
}

// A trie indexes policies by their first literal and, from where that ends, by
// their last literal read backwards.
type trie struct {
	run      []byte  // what follows the byte that leads here, with no choice to make
	lowest   byte    // the byte of children[0]
	children []*trie // with gaps, so that a step is one index
	suffixes *trie
	policies []*Policy
}

func (t *trie) child(b byte) *trie {
	if i := int(b) - int(t.lowest); i >= 0 && i < len(t.children) {
		return t.children[i]
	}
	return nil
}

// compress joins each chain of only children into one node. Nothing can be added afterwards.
func (t *trie) compress() {
	var run []byte
	for t.suffixes == nil && len(t.children) == 1 {
		run = append(run, t.lowest)
		*t = *t.children[0]
	}
	t.run = run
	for _, child := range t.children {
		if child != nil {
			child.compress()
		}
	}
}

func (t *trie) grow(b byte) *trie {
	if len(t.children) == 0 {
		t.lowest = b
	}
	if b < t.lowest {
		t.children = append(make([]*trie, t.lowest-b), t.children...)
		t.lowest = b
	}
	i := int(b - t.lowest)
	for len(t.children) <= i {
		t.children = append(t.children, nil)
	}
	if t.children[i] == nil {
		t.children[i] = &trie{}
	}
	return t.children[i]
}
