package script

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/scripts"
)

// libraryTimeout bounds the code that a client's library runs as it loads, during which nothing can kill it.
const libraryTimeout = 500 * time.Millisecond

type library struct {
	name, source string
	functions    []*sandbox.Routine
}

type libraries struct {
	byName    map[string]*library
	functions map[string]*sandbox.Routine // by their names in lower case
}

func compareNames(a, b *library) int { return strings.Compare(a.name, b.name) }

func (l *libraries) find(name []byte) *sandbox.Routine {
	if found := l.functions[string(name)]; found != nil || len(l.functions) == 0 {
		return found
	}
	return l.functions[strings.ToLower(string(name))]
}

func (l *libraries) remove(name string) (found bool) {
	old := l.byName[name]
	if old == nil {
		return false
	}
	for _, f := range old.functions {
		delete(l.functions, strings.ToLower(f.Name))
	}
	delete(l.byName, name)
	return true
}

// add takes all of the libraries or none. They replace those of the same names.
func (l *libraries) add(added ...*library) error {
	if err := l.checkNames(added); err != nil {
		return err
	}
	if l.byName == nil {
		*l = libraries{map[string]*library{}, map[string]*sandbox.Routine{}}
	}
	for _, lib := range added {
		l.remove(lib.name)
	}
	for _, lib := range added {
		l.byName[lib.name] = lib
		for _, f := range lib.functions {
			l.functions[strings.ToLower(f.Name)] = f
		}
	}
	return nil
}

// checkNames refuses libraries that would leave a name with two meanings.
func (l *libraries) checkNames(added []*library) error {
	taken := map[string]bool{} // the names of functions that are freed or claimed
	for _, lib := range added {
		if old := l.byName[lib.name]; old != nil {
			for _, f := range old.functions {
				taken[strings.ToLower(f.Name)] = false
			}
		}
	}
	seen := map[string]bool{}
	for _, lib := range added {
		if seen[lib.name] {
			return resp.Errorf("ERR Library '%s' already exists", lib.name)
		}
		seen[lib.name] = true
		for _, f := range lib.functions {
			name := strings.ToLower(f.Name)
			if claimed, changed := taken[name]; claimed || !changed && l.functions[name] != nil {
				return resp.Errorf("ERR Function %s already exists", f.Name)
			}
			taken[name] = true
		}
	}
	return nil
}

func libraryName(source string) (name string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return "", resp.Error("ERR Missing library metadata")
	}
	words, ok := shebangWords(source)
	if !ok {
		return "", resp.Error("ERR Invalid library metadata")
	}
	const key = "name="
	for i, word := range words[1:] {
		if !resp.Is(word[:min(len(word), len(key))], key) {
			return "", resp.Errorf("ERR Invalid metadata value given: %s", word)
		}
		name = string(word[len(key):])
		if i > 0 {
			return "", resp.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
	}
	if len(words) == 1 {
		return "", resp.Error("ERR Library name was not given")
	}
	if err := sandbox.CheckName(name); err != nil {
		return "", err
	}
	if language := words[0][len("#!"):]; !resp.Is(language, "lua") {
		return "", resp.Errorf("ERR Engine '%s' not found", language)
	}
	return name, nil
}

func (m *Manager) compileLibrary(source string, timeout time.Duration) (lib *library, err error) {
	lib = &library{source: source}
	lib.name, err = libraryName(source)
	if err != nil {
		return nil, err
	}
	if m.runner.ks.Replaying {
		timeout = 0 // it loaded in time once, and a busy machine must not fail the start
	}
	lib.functions, err = m.runner.interpreter().LoadLibrary(source, timeout)
	return lib, err
}

// LibrarySources lists what a snapshot must hold of the functions.
func (m *Manager) LibrarySources() (sources []string) {
	for _, lib := range slices.SortedFunc(maps.Values(m.libraries.byName), compareNames) {
		sources = append(sources, lib.source)
	}
	return sources
}

// LoadLibrary adds or replaces a library that was accepted before, so it is given all the time it needs.
func (m *Manager) LoadLibrary(source string) error {
	return m.loadInto(&m.libraries, source)
}

func (m *Manager) loadInto(set *libraries, source string) error {
	lib, err := m.compileLibrary(source, 0)
	if err != nil {
		return err
	}
	return set.add(lib)
}

// function looks among the recipes last. They lie apart from the clients' libraries, where no
// FUNCTION command sees them.
func (m *Manager) function(name []byte) (*sandbox.Routine, error) {
	if f := m.libraries.find(name); f != nil {
		return f, nil
	}
	if m.recipes.byName == nil && resp.Is(name[:min(len(name), len(scripts.Prefix))], scripts.Prefix) {
		if err := m.loadInto(&m.recipes, scripts.Library); err != nil {
			return nil, fmt.Errorf("loading the recipes: %w", err)
		}
	}
	if f := m.recipes.find(name); f != nil {
		return f, nil
	}
	return nil, resp.Error("ERR Function not found")
}

// FlushLibraries removes them all.
func (m *Manager) FlushLibraries() { m.libraries = libraries{} }
