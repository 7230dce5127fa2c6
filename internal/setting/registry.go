package setting

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Registry holds a server's settings. It runs one Get or Set at a time. The zero value is empty.
type Registry struct {
	mu     sync.Mutex
	byName map[string]*Setting // and by alias
}

// Add declares settings. It panics if a name is taken.
func (r *Registry) Add(settings ...Setting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*Setting{}
	}
	for _, s := range settings {
		for _, name := range []string{s.Name, s.Alias} {
			if r.byName[name] != nil {
				panic("setting: " + name + " is declared twice")
			}
			if name != "" {
				r.byName[name] = &s
			}
		}
	}
}

// Get returns names and values in turn, of the settings that match any pattern in any letter case.
// A name that is asked for without wildcards keeps the caller's spelling.
func (r *Registry) Get(patterns [][]byte) (pairs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := slices.Sorted(maps.Keys(r.byName))
	for _, pattern := range patterns {
		lower, exact := bytes.ToLower(pattern), !bytes.ContainsAny(pattern, "*?[")
		left = slices.DeleteFunc(left, func(name string) bool {
			switch {
			case exact && name == string(lower):
				pairs = append(pairs, string(pattern), r.byName[name].Get())
			case !exact && glob.Match(lower, []byte(name)):
				pairs = append(pairs, name, r.byName[name].Get())
			default:
				return false
			}
			return true
		})
	}
	return pairs
}

// Set takes names and values in turn, and applies all of them or none.
func (r *Registry) Set(pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return resp.ErrSyntax
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var named []*Setting
	for pair := range slices.Chunk(pairs, 2) {
		switch s := r.byName[string(bytes.ToLower(pair[0]))]; {
		case s == nil:
			return resp.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", resp.BeforeNUL(pair[0]))
		case slices.Contains(named, s):
			return refusal(string(pair[0]), "duplicate parameter")
		default:
			named = append(named, s)
		}
	}
	changes := make([]func(), len(named))
	for i, s := range named {
		apply, err := s.Parse(string(pairs[2*i+1]))
		if err != nil {
			return refusal(string(bytes.ToLower(pairs[2*i])), err.Error())
		}
		changes[i] = apply
	}
	for _, apply := range changes {
		apply()
	}
	return nil
}

func refusal(name, reason string) error {
	return resp.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", name, reason)
}
