// Package setting is the registry behind CONFIG GET and CONFIG SET. Each package declares the
// settings that it obeys, under Redis's names, and keeps their values itself.
//
// It knows nothing of the config file, which is never rewritten.
package setting

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Setting is one parameter of CONFIG.
type Setting struct {
	Name  string // in lower case
	Alias string // an older name, if any
	Get   func() string
	// Parse checks a new value without changing anything, so that one CONFIG SET
	// applies all of its values or none. The error says why the value is refused.
	Parse func(text string) (apply func(), err error)
}

// Also gives the setting a second name.
func (s Setting) Also(alias string) Setting {
	s.Alias = alias
	return s
}

// Checked also refuses the values, of the right form, that check refuses.
func (s Setting) Checked(check func(text string) error) Setting {
	parse := s.Parse
	s.Parse = func(text string) (func(), error) {
		apply, err := parse(text)
		if err != nil {
			return nil, err
		}
		return apply, check(text)
	}
	return s
}

// Then calls changed after each change.
func (s Setting) Then(changed func()) Setting {
	parse := s.Parse
	s.Parse = func(text string) (func(), error) {
		apply, err := parse(text)
		return func() { apply(); changed() }, err
	}
	return s
}

// Bool is yes or no.
func Bool(name string, v *atomic.Bool) Setting {
	return Setting{
		Name: name,
		Get: func() string {
			if v.Load() {
				return "yes"
			}
			return "no"
		},
		Parse: func(text string) (func(), error) {
			yes := strings.EqualFold(text, "yes")
			if !yes && !strings.EqualFold(text, "no") {
				return nil, errors.New("argument must be 'yes' or 'no'")
			}
			return func() { v.Store(yes) }, nil
		},
	}
}

// Variable holds a number. An *atomic.Int64 is one.
type Variable interface {
	Load() int64
	Store(int64)
}

// At makes a Variable of a plain integer, which must be guarded by the store's lock.
func At[T ~int | ~int64](place *T) Variable { return plain[T]{place} }

type plain[T ~int | ~int64] struct{ place *T }

func (p plain[T]) Load() int64   { return int64(*p.place) }
func (p plain[T]) Store(n int64) { *p.place = T(n) }

// Int is a whole number from least to most.
func Int(name string, v Variable, least, most int64) Setting {
	return number(name, v, least, most, func(text string) (int64, error) {
		if n, ok := resp.ParseInt([]byte(text)); ok {
			return n, nil
		}
		return 0, errors.New("argument couldn't be parsed into an integer")
	})
}

// Size is a number of bytes from least to most, which may be given with a unit.
func Size(name string, v Variable, least, most int64) Setting {
	return number(name, v, least, most, ParseSize)
}

func number(name string, v Variable, least, most int64, parse func(string) (int64, error)) Setting {
	return Setting{
		Name: name,
		Get:  func() string { return strconv.FormatInt(v.Load(), 10) },
		Parse: func(text string) (func(), error) {
			n, err := parse(text)
			if err == nil && (n < least || n > most) {
				err = fmt.Errorf("argument must be between %d and %d inclusive", least, most)
			}
			return func() { v.Store(n) }, err
		},
	}
}

var units = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}

// ParseSize reads a size as Redis does: 1k is 1,000 bytes and 1kb is 1,024.
func ParseSize(text string) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	unit := units[strings.ToLower(suffix)]
	n, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	if err != nil || unit == 0 || n > math.MaxInt64/unit {
		return 0, errors.New("argument must be a memory value")
	}
	return n * unit, nil
}

// Fixed reports a value that cannot change. Setting it to that value succeeds,
// and any other is refused with the reason.
func Fixed(name, value, reason string) Setting {
	return Setting{
		Name: name,
		Get:  func() string { return value },
		Parse: func(text string) (func(), error) {
			if !strings.EqualFold(text, value) {
				return nil, errors.New(reason)
			}
			return func() {}, nil
		},
	}
}

// Never is the longest Duration.
const Never time.Duration = math.MaxInt64

// Duration is n units, and saturates instead of overflowing.
func Duration(n int64, unit time.Duration) time.Duration {
	return time.Duration(min(n, int64(Never/unit))) * unit
}
