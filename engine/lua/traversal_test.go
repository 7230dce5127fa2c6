package lua

import (
	"math"
	"testing"

	vm "github.com/yuin/gopher-lua"
)

// Passing nils counts as work, so a traversal that starts at index 1 each time spends the square of the steps.
func TestTraversingAQueueCostsOnlyItsLength(t *testing.T) {
	const steps, length, withAClass = 2 * arrayLimit, 5, "with a class"
	for name, indexAt := range map[string]func(step int) int{
		"upwards":   func(step int) int { return step },
		"downwards": func(step int) int { return steps + 1 - step },
		withAClass:  func(step int) int { return step },
	} {
		ts, queue := Tables{limits: &Limits{credit: math.MaxInt}}, NewTable(0, 0)
		if name == withAClass {
			ts.ReplaceMetatable(queue, Pair("__index", NewTable(0, 0)))
		}
		for step := 1; step <= steps; step++ {
			ts.SetElement(queue, indexAt(step), vm.LTrue)
			ts.SetElement(queue, indexAt(step-length), vm.LNil)
			if count, _, _ := ts.Count(queue); count != min(step, length) {
				t.Fatalf("%s: %d entries at step %d", name, count, step)
			}
		}
		if work := (math.MaxInt - ts.limits.credit) / steps; work > 2*length*ElementWork {
			t.Errorf("%s: %d units of work a step", name, work)
		}
	}
}

func TestLengthPassesNilsOnce(t *testing.T) {
	ts, table := new(Tables), NewTable(0, 0)
	ts.SetElement(table, 1, vm.LTrue)
	ts.SetElement(table, 1000, vm.LNil)
	if length := ts.Length(table); length != 1 || sizeOf(table, arrayField) != 1 {
		t.Errorf("a length of %d, in %d slots", length, sizeOf(table, arrayField))
	}
}
