package generic

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A sorter runs one SORT. It changes nothing until the end, so the values that it finds stay in place.
type sorter struct {
	tx *keyspace.Tx
	sortRequest
	key []byte // room for the names that patterns give
	// refusal is why one of those names may not be read.
	refusal error
}

func sort(tx *keyspace.Tx, args [][]byte) error {
	r, err := parseSort(args[2:], tx.Call.Spec == command.Sort)
	if err != nil {
		return err
	}
	s := sorter{tx: tx, sortRequest: r}
	ordered, err := s.ordered(args[1], make([][]byte, 0, fewSorted))
	if err != nil {
		return err
	}
	if s.stores && tx.Call.Indirect != nil {
		s.project(ordered, func([]byte, bool) {}) // a refusal must come before the change
	}
	if s.refusal != nil {
		return s.refusal
	}
	if s.stores {
		s.store(ordered)
		return nil
	}
	tx.Out.Array(len(ordered) * len(s.gets))
	s.project(ordered, tx.Out.BulkOrNull)
	return s.refusal
}

// fewSorted is how many elements are sorted without memory from the heap.
const fewSorted = 16

// walk shows visit the elements that may come to lie within the LIMIT, after telling expect how many those are.
// It returns how many the collection has in all.
func (r *sortRequest) walk(db *keyspace.DB, key []byte, e hashtable.Entry, expect func(count int), visit func([]byte) bool) (length int) {
	switch {
	case !e.Exists():
	case e.Kind() == keyspace.KindList:
		var l value.List
		l.Open(db, key, e)
		from, to, backward := r.span(l.Len())
		expect(to - from)
		l.WalkSpelled(from, to, backward, visit)
		return l.Len()
	case e.Kind() == keyspace.KindSortedSet:
		z := value.ZSetIn(db, key, e)
		from, to, backward := r.span(z.Len())
		expect(to - from)
		z.Walk(from, to, backward, func(member []byte, _ float64) bool { return visit(member) })
		return z.Len()
	case e.Kind() == keyspace.KindSet:
		set := value.SetIn(db, key, e)
		length = set.Len()
		expect(length)
		set.Members(visit)
	}
	return length
}

// ordered returns the elements that the reply is about. It may use the room of all, which must be empty.
func (s *sorter) ordered(key []byte, all [][]byte) ([][]byte, error) {
	e := s.tx.Read(key)
	s.walk(s.tx.DB, key, e, func(count int) { all = slices.Grow(all, count) }, func(element []byte) bool {
		all = append(all, element)
		return true
	})
	switch {
	case !e.Exists():
	case e.Kind() == keyspace.KindList || e.Kind() == keyspace.KindSortedSet:
		if s.unsorted {
			return all, nil
		}
	case e.Kind() != keyspace.KindSet:
		return nil, keyspace.ErrWrongType
	case s.unsorted && (s.stores || s.tx.InScript):
		// A set has no order of its own, and what is stored must not depend on chance.
		s.unsorted, s.alpha, s.by = false, true, nil
	case s.stores && s.alpha && s.by != nil:
		slices.SortFunc(all, bytes.Compare) // nor must the order of equal weights
	}
	from, to := s.window(len(all))
	if s.unsorted {
		return all[from:to], nil
	}
	return s.arrange(all, from, to)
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

// arrange returns a window of the elements in order, in the place of all.
func (s *sorter) arrange(all [][]byte, from, to int) ([][]byte, error) {
	direction, texts := 1, all
	if s.descending {
		direction = -1
	}
	if s.alpha && s.by != nil {
		texts = make([][]byte, len(all))
	}
	score := func(item sortItem) float64 { return item.score }
	compare := func(a, b sortItem) int {
		if a.score != b.score {
			return cmp.Compare(a.score, b.score)
		}
		return cmp.Or(direction*bytes.Compare(texts[a.index], texts[b.index]), a.index-b.index)
	}
	// When the candidates fill their room, only the best stay, and the last of those bars worse ones.
	wanted := max(to, 1)
	items, cut := slices.Grow(make([]sortItem, 0, fewSorted), min(len(all), 3*wanted)), false
	for i, element := range all {
		weight, text, ok := s.weigh(element)
		if !ok {
			return nil, resp.Error("ERR One or more scores can't be converted into double")
		}
		if s.alpha {
			texts[i] = text
		}
		if len(items) == cap(items) {
			value.SortByScore(items, score, compare)
			items, cut = items[:wanted], true
		}
		if item := (sortItem{float64(direction) * weight, i}); !cut || compare(item, items[wanted-1]) < 0 {
			items = append(items, item)
		}
	}
	value.SortByScore(items, score, compare)
	window := slices.Grow(make([][]byte, 0, fewSorted), to-from)
	for _, item := range items[from:to] {
		window = append(window, all[item.index])
	}
	return all[:copy(all, window)], nil
}

func (s *sorter) lookUp(p *sortPattern, element []byte) (text []byte, found bool) {
	if !p.starred {
		return element, p.itself
	}
	s.key = p.appendKey(s.key[:0], element)
	if s.tx.Call.Indirect != nil && !s.mayRead(s.key) {
		return nil, false
	}
	if p.field != nil {
		h, _ := value.ReadHash(s.tx, s.key) // a key of another type counts as missing
		return h.Get(p.field)
	}
	e, _ := s.tx.ReadAs(s.key, keyspace.KindString)
	return value.Of(e), e.Exists()
}

// mayRead reports whether a key is the application's own, or a current copy.
func (s *sorter) mayRead(key []byte) bool {
	dep, err := s.tx.Call.Indirect(key)
	s.refusal = cmp.Or(s.refusal, err)
	if dep.Hooks == nil {
		return true
	}
	s.tx.Keyspace.ReadCachedRow = true // a replay would not know what was hidden
	e, _ := s.tx.DB.FindCopy(key, dep.Policy)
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
	result := value.ListBuilder{Ks: s.tx.Keyspace, Run: make([]byte, 0, min(16*len(ordered), 8<<10))}
	s.project(ordered, func(value []byte, found bool) {
		if !found {
			value = nil
		}
		result.Add(value)
	})
	s.tx.Out.Int(len(ordered) * len(s.gets))
	old := s.tx.DB.Edit(s.destination)
	if result.Store(s.tx.DB, s.destination, old) {
		s.tx.DB.Changed(s.destination, keyspace.ClassList, "sortstore")
	} else {
		s.tx.DB.Delete(s.destination, old)
	}
}
