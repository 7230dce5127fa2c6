package policy

import (
	"bytes"
	"slices"
)

// A step of a pattern is one byte of a literal, or any number of the bytes that a placeholder may hold.
type step struct {
	literal byte
	repeats func(byte) bool // nil for a literal
}

// LeavesOpen reports whether some text between a prefix and a suffix may make a key of the policy.
// They can hold a part of a value, so it goes by the bytes that a column's values have, and errs towards true.
func (p *Policy) LeavesOpen(prefix, suffix []byte) bool {
	if own := p.Pattern.Prefix(); !bytes.HasPrefix(own, prefix) && !bytes.HasPrefix(prefix, own) {
		return false
	}
	steps, backwards := p.steps(), slices.Clone(suffix)
	ahead := fewestSteps(steps, prefix)
	slices.Reverse(steps)
	slices.Reverse(backwards)
	return ahead+fewestSteps(steps, backwards) <= len(steps)
}

func (p *Policy) steps() (steps []step) {
	columns := p.spellings.Load()
	for i, literal := range p.Pattern.literals {
		if i > 0 {
			steps = append(steps, step{repeats: func(b byte) bool { return columns[i-1] == nil || columns[i-1].MayContain(b) }})
		}
		for _, b := range literal {
			steps = append(steps, step{literal: b})
		}
	}
	if p.Pattern.wildcard {
		steps = append(steps, step{repeats: func(byte) bool { return true }})
	}
	return steps
}

// fewestSteps returns how many of the steps a text must complete, or more than there are if it cannot follow them.
func fewestSteps(steps []step, text []byte) int {
	at, next := make([]bool, len(steps)+1), make([]bool, len(steps)+1)
	at[0] = true
	for _, b := range text {
		clear(next)
		for i, s := range steps {
			switch {
			case !at[i]:
			case s.repeats != nil:
				at[i+1], next[i] = true, next[i] || s.repeats(b)
			case s.literal == b:
				next[i+1] = true
			}
		}
		at, next = next, at
		if !slices.Contains(at, true) {
			return len(at)
		}
	}
	return slices.Index(at, true)
}
