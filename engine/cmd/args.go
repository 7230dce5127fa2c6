package cmd

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func ParseInt(arg []byte) (int64, error) { return ParseIntOr(arg, resp.ErrNotInteger) }

func ParseIntOr(arg []byte, invalid resp.Error) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, invalid
	}
	return n, nil
}

// ParseIntIn reads an integer from least to most, with Redis's usual errors.
func ParseIntIn(arg []byte, least, most int64) (int64, error) {
	n, err := ParseInt(arg)
	if err == nil && (n < least || n > most) {
		return 0, resp.Errorf("ERR value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// ParseInts reads two integers, such as the ends of a range.
func ParseInts(a, b []byte) (first, second int64, err error) {
	first, err = ParseInt(a)
	if err == nil {
		second, err = ParseInt(b)
	}
	return first, second, err
}

const (
	ErrNumKeys       resp.Error = "ERR numkeys should be greater than 0"
	ErrNegativeLimit resp.Error = "ERR LIMIT can't be negative"
)

// ParseAtLeast reads a count that has one error for all that can be wrong with it.
func ParseAtLeast(arg []byte, least int64, invalid resp.Error) (int, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < least {
		return 0, invalid
	}
	return int(n), nil
}

// TrimSpaceLeft drops the white space that C's strtod and its kin pass over.
func TrimSpaceLeft(text []byte) []byte { return bytes.TrimLeft(text, " \t\n\v\f\r") }

// TimeoutInSeconds reads the timeout of a blocking list or sorted set command.
func TimeoutInSeconds(tx *keyspace.Tx, arg []byte) (time.Duration, error) {
	seconds, ok := resp.ParseFloat(arg)
	if !ok {
		return 0, resp.Error("ERR timeout is not a float or out of range")
	}
	millis := math.Ceil(seconds * 1000)
	if millis >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return timeoutOf(tx, int64(max(millis, -1)))
}

const errTimeoutRange resp.Error = "ERR timeout is out of range"

// timeoutOf checks a timeout in milliseconds.
func timeoutOf(tx *keyspace.Tx, millis int64) (time.Duration, error) {
	switch {
	case millis < 0:
		return 0, resp.Error("ERR timeout is negative")
	case millis > math.MaxInt64-tx.Keyspace.Now:
		return 0, errTimeoutRange
	}
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
}

// TimeoutInMillis reads the timeout of XREAD or WAIT.
func TimeoutInMillis(tx *keyspace.Tx, arg []byte) (time.Duration, error) {
	millis, err := ParseIntOr(arg, "ERR timeout is not an integer or out of range")
	if err != nil {
		return 0, err
	}
	return timeoutOf(tx, millis)
}

// IndexOfWord returns the place of a keyword among some lower-case names, or -1.
func IndexOfWord(word []byte, names ...string) int {
	return slices.IndexFunc(names, func(name string) bool { return resp.Is(word, name) })
}

// Count applies an action to each item, and returns how often it succeeded.
func Count[T any](items []T, action func(T) bool) (count int) {
	for _, item := range items {
		if action(item) {
			count++
		}
	}
	return count
}

// ParseEither reads one of two keywords, such as those that name a collection's ends.
func ParseEither(word []byte, first, second string) (isSecond bool, err error) {
	isSecond = resp.Is(word, second)
	if !isSecond && !resp.Is(word, first) {
		return false, resp.ErrSyntax
	}
	return isSecond, nil
}
