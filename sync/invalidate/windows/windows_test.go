package windows

import (
	"fmt"
	"math"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/source"
)

const plenty = 1 << 20

var group = Group{1, 1}

// pages returns a table in which the group has three, the last with room for more rows.
func pages() *Table {
	t := new(Table)
	t.Take([]Move{{Group: group}}, plenty)
	for i, span := range []source.Span{{First: 10, Last: 20}, {First: 20, Last: 30}, {First: 35, Last: math.Inf(1)}} {
		t.Stored(t.Begin(group, fmt.Sprint(i), plenty), span)
	}
	return t
}

func wantTaken(t *testing.T, table *Table, m Move, want string) {
	t.Helper()
	if names, known := table.Take([]Move{m}, plenty); fmt.Sprint(names, known) != want {
		t.Errorf("%+v: got %v %t, want %s", m, names, known, want)
	}
}

func TestAMoveReachesThePagesThatItCanChange(t *testing.T) {
	for m, want := range map[Move]string{
		{group, 11, 12, true}:     "[0] true",
		{group, 20, 20, true}:     "[0 1] true",
		{group, 25, 5, true}:      "[0 1] true",
		{group, 5, 99, true}:      "[0 1 2] true",
		{group, 31, 32, true}:     "[] true",
		{group, 25, 25, false}:    "[1 2] true",
		{group, 99, 99, false}:    "[2] true",
		{Group{2, 1}, 1, 1, true}: "[] false",
	} {
		wantTaken(t, pages(), m, want)
	}
}

func TestEveryMoveReachesAKeyThatIsBeingLoaded(t *testing.T) {
	table := pages()
	overtaken := table.Begin(group, "0", plenty)
	table.Begin(group, "0", plenty)
	table.Stored(overtaken, source.Span{First: 10, Last: 20})
	wantTaken(t, table, Move{group, 31, 32, true}, "[0] true")
	wantTaken(t, table, Move{group, 11, 12, true}, "[] true")
}

func TestAGroupThatDoesNotFitIsForgotten(t *testing.T) {
	crowded, small := pages(), pages()
	for i := range maxKeys {
		crowded.Begin(group, fmt.Sprint("more", i), plenty)
	}
	small.Begin(group, "more", small.bytes)
	for _, table := range []*Table{crowded, small} {
		if table.bytes != 0 {
			t.Errorf("%d bytes are left", table.bytes)
		}
		wantTaken(t, table, Move{Group: group}, "[] false")
	}
}
