package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func init() {
	bind(map[*command.Spec]handler{command.Sort: (*session).sort, command.SortRO: (*session).sort})
}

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
			r.offset, r.count, err = parseInts(words[1], words[2])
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

// A sorter runs one SORT. It changes nothing until the end, so the values that it finds stay in place.
type sorter struct {
	*session
	sortRequest
	key []byte // room for the names that patterns give
	// refusal is why one of those names may not be read.
	refusal error
}

func (c *session) sort(args [][]byte) error {
	r, err := parseSort(args[2:], c.call.Spec == command.Sort)
	if err != nil {
		return err
	}
	s := sorter{session: c, sortRequest: r}
	ordered, err := s.ordered(args[1])
	if err != nil {
		return err
	}
	if s.stores && c.call.Indirect != nil {
		s.project(ordered, func([]byte, bool) {}) // a refusal must come before the change
	}
	if s.refusal != nil {
		return s.refusal
	}
	if s.stores {
		s.store(ordered)
		return nil
	}
	c.out.Array(len(ordered) * len(s.gets))
	s.project(ordered, c.out.BulkOrNull)
	return s.refusal
}

// ordered returns the elements that the reply is about.
func (s *sorter) ordered(key []byte) ([][]byte, error) {
	var all [][]byte
	keep := func(element []byte) bool {
		all = append(all, element)
		return true
	}
	switch e := s.read(key); {
	case !e.Exists():
	case e.Kind() == kindList:
		var l listValue
		l.open(s.db, key, e)
		from, to, backward := s.span(l.len())
		all = slices.Grow(all, to-from)
		if l.walkSpelled(from, to, backward, keep); s.unsorted {
			return all, nil
		}
	case e.Kind() == kindSortedSet:
		z := s.db.zsetIn(key, e)
		from, to, backward := s.span(z.len())
		all = slices.Grow(all, to-from)
		if z.walk(from, to, backward, func(member []byte, _ float64) bool { return keep(member) }); s.unsorted {
			return all, nil
		}
	case e.Kind() == kindSet:
		set := s.db.setIn(key, e)
		all = slices.Grow(all, set.len())
		set.members(keep)
		if s.unsorted && (s.stores || s.inScript) {
			// A set has no order of its own, and what is stored must not depend on chance.
			s.unsorted, s.alpha, s.by = false, true, nil
		} else if s.stores && s.alpha && s.by != nil {
			slices.SortFunc(all, bytes.Compare) // nor must the order of equal weights
		}
	default:
		return nil, errWrongType
	}
	from, to := s.window(len(all))
	if s.unsorted {
		return all[from:to], nil
	}
	return s.arrange(all, from, to)
}

// span is what to read of a collection that has an order: all of it, or only the window if that order is kept.
func (r *sortRequest) span(length int) (from, to int, backward bool) {
	if !r.unsorted {
		return 0, length, false
	}
	if from, to = r.window(length); r.descending {
		return length - to, length - from, true
	}
	return from, to, false
}

// A sortItem is ordered by score, then by text, then by where it came from. It holds no pointer,
// so that moving it costs the collector nothing.
type sortItem struct {
	score float64
	index int
}

// weigh returns an element's score, and the text that decides among equal scores.
func (s *sorter) weigh(element []byte) (score float64, text []byte, ok bool) {
	weight, found := element, true
	if s.by != nil {
		weight, found = s.lookUp(s.by, element)
	}
	switch {
	case s.alpha && !found:
		return -1, nil, true
	case s.alpha:
		return 0, weight, true
	case found:
		score, ok = resp.ParseFloat(weight)
		return score, element, ok
	}
	return 0, element, true
}

// arrange returns a window of the elements in order.
func (s *sorter) arrange(all [][]byte, from, to int) ([][]byte, error) {
	direction, texts := 1, all
	if s.descending {
		direction = -1
	}
	if s.alpha && s.by != nil {
		texts = make([][]byte, len(all))
	}
	score := func(item *sortItem) float64 { return item.score }
	compare := func(a, b sortItem) int {
		if a.score != b.score {
			return cmp.Compare(a.score, b.score)
		}
		return cmp.Or(direction*bytes.Compare(texts[a.index], texts[b.index]), a.index-b.index)
	}
	// When the candidates fill their room, only the best stay, and the last of those bars worse ones.
	wanted := max(to, 1)
	items, cut := make([]sortItem, 0, min(len(all), 3*wanted)), false
	for i, element := range all {
		weight, text, ok := s.weigh(element)
		if !ok {
			return nil, resp.Error("ERR One or more scores can't be converted into double")
		}
		if s.alpha {
			texts[i] = text
		}
		if len(items) == cap(items) {
			sortByScore(items, score, compare)
			items, cut = items[:wanted], true
		}
		if item := (sortItem{float64(direction) * weight, i}); !cut || compare(item, items[wanted-1]) < 0 {
			items = append(items, item)
		}
	}
	sortByScore(items, score, compare)
	window := make([][]byte, to-from)
	for i, item := range items[from:to] {
		window[i] = all[item.index]
	}
	return window, nil
}

func (s *sorter) lookUp(p *sortPattern, element []byte) (value []byte, found bool) {
	if !p.starred {
		return element, p.itself
	}
	s.key = append(append(append(s.key[:0], p.prefix...), element...), p.suffix...)
	if s.call.Indirect != nil && !s.mayRead(s.key) {
		return nil, false
	}
	if p.field != nil {
		h, _ := s.readHash(s.key) // a key of another type counts as missing
		return h.get(p.field)
	}
	e, _ := s.readAs(s.key, kindString)
	return valueOf(e), e.Exists()
}

// mayRead reports whether a key is the application's own, or a current copy.
func (s *sorter) mayRead(key []byte) bool {
	need, err := s.call.Indirect(key)
	if s.refusal = cmp.Or(s.refusal, err); need.Rules == nil {
		return true
	}
	s.engine.metCopy = true // a replay would not know what was hidden
	e, _ := s.db.findCopy(key, need.Policy)
	return e.Exists()
}

// project shows what each GET finds for each element to emit.
func (s *sorter) project(ordered [][]byte, emit func(value []byte, found bool)) {
	for _, element := range ordered {
		for i := range s.gets {
			emit(s.lookUp(&s.gets[i], element))
		}
	}
}

func (s *sorter) store(ordered [][]byte) {
	// The destination may be among the keys read, so the list is built apart from it.
	result := listBuilder{engine: s.engine, run: make([]byte, 0, min(16*len(ordered), 8<<10))}
	s.project(ordered, func(value []byte, found bool) {
		if !found {
			value = nil
		}
		result.add(value)
	})
	s.out.Int(len(ordered) * len(s.gets))
	switch old := s.db.edit(s.destination); {
	case !result.isEmpty():
		l := listValue{db: s.db, key: s.destination, entry: old}
		result.store(&l)
		l.changed("sortstore")
	case old.Exists():
		s.db.delete(s.destination, old)
	}
}
