// Package shard reads patterns of tables' names, such as sale_<id % 64> and t_<tenant>.account. It matches them
// with the tables that exist, and says which of those a key belongs to. No name is ever made from a key.
package shard

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

const (
	maxSteps = 3
	// maxSelectors, in one name, bounds the ways in which it can be split.
	maxSelectors = 3
)

// A selector is a part of a name that a key decides: a placeholder's text, or arithmetic on its number.
type selector struct {
	placeholder int
	steps       [maxSteps]step
}

type step struct {
	operator byte // / or %; 0 after the last
	operand  uint64
}

func (s *selector) isNumber() bool { return s.steps[0].operator != 0 }

func (s *selector) apply(n uint64) uint64 {
	for _, step := range s.steps {
		switch step.operator {
		case '/':
			n /= step.operand
		case '%':
			n %= step.operand
		}
	}
	return n
}

// largest is the most that apply returns.
func (s *selector) largest() uint64 {
	n := uint64(math.MaxUint64)
	for _, step := range s.steps {
		switch step.operator {
		case '/':
			n /= step.operand
		case '%':
			n = min(n, step.operand-1)
		}
	}
	return n
}

// An identifier is the pattern of one name.
type identifier struct {
	literals  []string // one before each selector, and one after the last
	selectors []int    // in the Layout
}

type table struct {
	written        sqltext.Name
	database, name identifier
}

// A Layout is all the patterns of one policy.
type Layout struct {
	// Placeholder returns the position of one of the key's placeholders, or -1.
	Placeholder func(name string) int

	selectors []selector
	written   []string // for each selector
	tables    []table
}

// IsPlaceholder reports whether the key has one of this name.
func (l *Layout) IsPlaceholder(name string) bool { return l.Placeholder(name) >= 0 }

// Patterns returns those that have been added, each once.
func (l *Layout) Patterns() (patterns []sqltext.Name) {
	for _, t := range l.tables {
		patterns = append(patterns, t.written)
	}
	return patterns
}

// Add takes a pattern that sqltext has found.
func (l *Layout) Add(pattern sqltext.Name) (err error) {
	if slices.Contains(l.Patterns(), pattern) {
		return nil
	}
	t := table{written: pattern}
	t.database, err = l.parse(pattern.Database)
	if err == nil {
		t.name, err = l.parse(pattern.Name)
	}
	if err == nil && strings.Join(t.name.literals, "") == "" {
		err = errors.New("a key could name any table; add the text that the tables' names share, as in sale_<region>")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", pattern, err)
	}
	l.tables = append(l.tables, t)
	return nil
}

func (l *Layout) parse(text string) (id identifier, _ error) {
	for {
		before, inner, after, found := sqltext.NextSelector(text, l.IsPlaceholder)
		id.literals = append(id.literals, before)
		switch {
		case !found:
			return id, nil
		case before == "" && len(id.selectors) > 0:
			return id, fmt.Errorf("<%s> needs text before it, to show where it starts", inner)
		case len(id.selectors) == maxSelectors:
			return id, fmt.Errorf("more than %d placeholders in one name", maxSelectors)
		}
		s, err := l.parseSelector(inner)
		if err != nil {
			return id, err
		}
		if !slices.Contains(l.selectors, s) {
			l.selectors, l.written = append(l.selectors, s), append(l.written, "<"+inner+">")
		}
		id.selectors, text = append(id.selectors, slices.Index(l.selectors, s)), after
	}
}

func (l *Layout) parseSelector(text string) (s selector, _ error) {
	fields := strings.Fields(strings.NewReplacer("%", " % ", "/", " / ").Replace(text))
	malformed := fmt.Errorf("<%s>: want a placeholder and up to %d steps of %% or / by a positive integer, as in <id %% 64>", text, maxSteps)
	if len(fields)%2 == 0 || len(fields)/2 > maxSteps {
		return s, malformed
	}
	s.placeholder = l.Placeholder(fields[0])
	for i := range len(fields) / 2 {
		operator := fields[2*i+1]
		operand, err := strconv.ParseUint(fields[2*i+2], 10, 64)
		if err != nil || operand == 0 || operator != "%" && operator != "/" {
			return s, malformed
		}
		s.steps[i] = step{operator[0], operand}
	}
	return s, nil
}

// IsNumber reports whether some name is computed from a placeholder.
func (l *Layout) IsNumber(placeholder int) bool {
	return slices.ContainsFunc(l.selectors, func(s selector) bool { return s.placeholder == placeholder && s.isNumber() })
}

// Text returns the one value that a placeholder has in a Place's keys, if it has only one.
func (l *Layout) Text(place *Place, placeholder int) (string, bool) {
	if i := slices.Index(l.selectors, selector{placeholder: placeholder}); i >= 0 {
		return place.Values[i], true
	}
	return "", false
}

// AppendRoute appends the Place.Route for the values of a key's placeholders. It reports false if a number is
// wanted and is not there. A number that is negative or too large has a route that no Place has.
func (l *Layout) AppendRoute(dst []byte, values [][]byte) (_ []byte, ok bool) {
	for i := range l.selectors {
		s := &l.selectors[i]
		value := values[s.placeholder]
		if !s.isNumber() {
			dst = append(dst, value...)
		} else if n, isInteger, fits := parseInteger(value); !isInteger {
			return dst, false
		} else if fits {
			dst = strconv.AppendUint(dst, s.apply(n), 10)
		}
		dst = append(dst, 0)
	}
	return dst, true
}

// parseInteger allocates nothing for text that is no number, as strconv would.
func parseInteger(text []byte) (n uint64, isInteger, fits bool) {
	fits = len(text) > 0 && text[0] != '-'
	if !fits && len(text) > 0 {
		text = text[1:]
	}
	for _, b := range text {
		digit := uint64(b - '0')
		if digit > 9 {
			return 0, false, false
		}
		fits = fits && n <= (math.MaxUint64-digit)/10
		n = n*10 + digit
	}
	return n, len(text) > 0, fits
}
