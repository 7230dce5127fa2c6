package shard

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

const (
	// Max is the most places that a process may use.
	Max = 4096
	// maxFound bounds the search, since two patterns may make a place of every pair of tables.
	maxFound = 16 * Max
)

// A Place is the tables that hold some of a policy's keys.
type Place struct {
	Values []string       // of the selectors
	Tables []sqltext.Name // for each pattern, as the server spells them
}

// Route is what the keys of a place have in common.
func (p *Place) Route() string { return strings.Join(p.Values, "\x00") + "\x00" }

// String lists the tables.
func (p *Place) String() string {
	names := make([]string, len(p.Tables))
	for i, name := range p.Tables {
		names[i] = name.String()
	}
	return strings.Join(names, ", ")
}

// Sample returns a place that need not exist, for checking the rest of a policy.
func (l *Layout) Sample() Place {
	return Place{Values: slices.Repeat([]string{"0"}, len(l.selectors)), Tables: l.Patterns()}
}

// Fits reports whether a place from elsewhere has the shape of the layout's.
func (l *Layout) Fits(p *Place) bool {
	return len(p.Values) == len(l.selectors) && len(p.Tables) == len(l.tables)
}

// A Lister returns at least the tables whose names are LIKE some patterns, in which only % is special.
// Without a database it lists the default one. ignoresCase says that the server's names do.
type Lister func(database, table string) (names []sqltext.Name, ignoresCase bool, err error)

// Find returns the places all of whose tables exist, in the order of their routes. A route that more than one
// table could serve, as sale_7 and sale_07 do, has no place but an entry in conflicts.
func (l *Layout) Find(list Lister) (places []Place, conflicts map[string]string, err error) {
	places = []Place{{Values: make([]string, len(l.selectors))}}
	known := make([]bool, len(l.selectors))
	for i := range l.tables {
		t := &l.tables[i]
		names, ignoresCase, err := list(strings.Join(t.database.literals, "%"), strings.Join(t.name.literals, "%"))
		if err != nil {
			return nil, nil, err
		}
		own := slices.Concat(t.database.selectors, t.name.selectors)
		shared := slices.DeleteFunc(slices.Clone(own), func(s int) bool { return !known[s] })
		places = join(places, l.matches(t, names, ignoresCase), shared, own)
		if len(places) > maxFound {
			return nil, nil, &TooManyError{t.written}
		}
		for _, s := range own {
			known[s] = true
		}
	}
	byRoute, conflicts := map[string]Place{}, map[string]string{}
	for _, p := range places {
		if other, taken := byRoute[p.Route()]; taken {
			conflicts[p.Route()] = fmt.Sprintf("both %s and %s match; drop or rename one", &other, &p)
		}
		byRoute[p.Route()] = p
	}
	places = nil
	for _, route := range slices.Sorted(maps.Keys(byRoute)) {
		if conflicts[route] == "" {
			places = append(places, byRoute[route])
		}
	}
	return places, conflicts, nil
}

// A TooManyError says that a policy has too many places to list.
type TooManyError struct{ Pattern sqltext.Name }

func (e *TooManyError) Error() string {
	return fmt.Sprintf("%s matches more than %d tables; narrow it", e.Pattern, maxFound)
}

// join pairs each place with the matches that agree with it on the shared selectors. It stops once there are too many.
func join(places, matches []Place, shared, own []int) (joined []Place) {
	agreement := func(p *Place) (text string) {
		for _, s := range shared {
			text += p.Values[s] + "\x00"
		}
		return text
	}
	index := map[string][]Place{}
	for _, m := range matches {
		index[agreement(&m)] = append(index[agreement(&m)], m)
	}
	for _, p := range places {
		for _, m := range index[agreement(&p)] {
			both := Place{slices.Clone(p.Values), slices.Concat(p.Tables, m.Tables)}
			for _, s := range own {
				both.Values[s] = m.Values[s]
			}
			if joined = append(joined, both); len(joined) > maxFound {
				return joined
			}
		}
	}
	return joined
}

// systemDatabases are never taken for a tenant's, or `<tenant>.user` would serve the server's accounts.
var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

// matches returns a place of one table for each way in which a name fits its pattern.
func (l *Layout) matches(t *table, names []sqltext.Name, ignoresCase bool) (found []Place) {
	m := matcher{l.selectors, make([]string, len(l.selectors)), ignoresCase}
	for _, name := range names {
		if t.written.Database == "" {
			name.Database = ""
		} else if len(t.database.selectors) > 0 && slices.Contains(systemDatabases, strings.ToLower(name.Database)) {
			continue
		}
		m.match(t.database, name.Database, func() {
			m.match(t.name, name.Name, func() { found = append(found, Place{slices.Clone(m.values), []sqltext.Name{name}}) })
		})
	}
	return found
}

type matcher struct {
	selectors   []selector
	values      []string // "" until a selector is met
	ignoresCase bool
}

// match calls found, with the values set, for each way to split a name.
func (m *matcher) match(id identifier, name string, found func()) {
	literal := id.literals[0]
	if len(name) < len(literal) || name[:len(literal)] != literal && (!m.ignoresCase || !strings.EqualFold(name[:len(literal)], literal)) {
		return
	}
	name = name[len(literal):]
	if len(id.selectors) == 0 {
		if name == "" {
			found()
		}
		return
	}
	i := id.selectors[0]
	s, earlier := &m.selectors[i], m.values[i]
	for end := 1; end <= len(name); end++ {
		value := name[:end]
		if s.isNumber() {
			n, _, fits := parseInteger([]byte(value))
			if !fits || n > s.largest() {
				break
			}
			value = strconv.FormatUint(n, 10) // without any padding
		}
		if earlier == "" || earlier == value {
			m.values[i] = value
			m.match(identifier{id.literals[1:], id.selectors[1:]}, name[end:], found)
		}
	}
	m.values[i] = earlier
}

// Gaps describes the remainders that have no place, though others beside them do.
func (l *Layout) Gaps(places []Place) (gaps []string) {
	for i, s := range l.selectors {
		if !s.isNumber() || s.largest() >= Max {
			continue
		}
		byTenant := map[string][]bool{}
		for _, p := range places {
			tenant := ""
			for j, other := range l.selectors {
				if !other.isNumber() {
					tenant += fmt.Sprintf("%s = %s and ", l.written[j], p.Values[j])
				}
			}
			if byTenant[tenant] == nil {
				byTenant[tenant] = make([]bool, s.largest()+1)
			}
			n, _, _ := parseInteger([]byte(p.Values[i]))
			byTenant[tenant][n] = true
		}
		for _, tenant := range slices.Sorted(maps.Keys(byTenant)) {
			for n, exists := range byTenant[tenant] {
				if !exists {
					gaps = append(gaps, fmt.Sprintf("%s%s = %d", tenant, l.written[i], n))
				}
			}
		}
	}
	return gaps
}
