package cmd

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A TimeUnit is one of the four ways to give an expiry time.
type TimeUnit uint8

const (
	NoUnit TimeUnit = iota
	InSeconds
	InMillis
	AtSecond
	AtMilli
)

// UnitNamed returns NoUnit for any other word than the four.
func UnitNamed(word []byte) TimeUnit {
	return TimeUnit(1 + IndexOfWord(word, "ex", "px", "exat", "pxat"))
}

func (u TimeUnit) Bind(run func(*keyspace.Tx, [][]byte, TimeUnit) error) Handler {
	return func(tx *keyspace.Tx, args [][]byte) error { return run(tx, args, u) }
}

func (u TimeUnit) IsSeconds() bool  { return u == InSeconds || u == AtSecond }
func (u TimeUnit) IsRelative() bool { return u == InSeconds || u == InMillis }

// ExpireAt converts an amount to Unix milliseconds; ok is false if that overflows.
func (u TimeUnit) ExpireAt(amount, now int64) (expireAt int64, ok bool) {
	if u.IsSeconds() {
		if amount > math.MaxInt64/1000 || amount < math.MinInt64/1000 {
			return 0, false
		}
		amount *= 1000
	}
	if u.IsRelative() {
		return amount + now, amount <= math.MaxInt64-now
	}
	return amount, true
}

// An ExpiryOption is EX, PX, EXAT or PXAT with its amount, or the one plain word that excludes them.
type ExpiryOption struct {
	Unit   TimeUnit
	Amount []byte
	Plain  bool
}

// Parse takes such an option from the start of words and returns how many it used, 0 for none or a conflict.
func (o *ExpiryOption) Parse(words [][]byte, plainWord string) (used int) {
	if unit := UnitNamed(words[0]); unit != NoUnit && len(words) > 1 && !o.Plain && (o.Unit == NoUnit || o.Unit == unit) {
		o.Unit, o.Amount = unit, words[1]
		return 2
	}
	if o.Unit == NoUnit && resp.Is(words[0], plainWord) {
		o.Plain = true
		return 1
	}
	return 0
}

// ExpireAtFrom returns the expiry time that an option gives, or 0 if it gives none.
func ExpireAtFrom(tx *keyspace.Tx, o ExpiryOption) (int64, error) {
	if o.Unit == NoUnit {
		return 0, nil
	}
	amount, err := ParseInt(o.Amount)
	if err != nil {
		return 0, err
	}
	expireAt, ok := o.Unit.ExpireAt(amount, tx.Keyspace.Now)
	if !ok || amount <= 0 {
		return 0, ErrExpireTime(tx)
	}
	return expireAt, nil
}

func ErrExpireTime(tx *keyspace.Tx) error {
	return resp.Errorf("ERR invalid expire time in '%s' command", tx.Call.Spec.Name)
}

// An ExpiryCondition is a set of NX, XX, GT and LT.
type ExpiryCondition uint8

const (
	IfNoTTL ExpiryCondition = 1 << iota
	ifTTL
	IfLater
	IfSooner
)

// ExpiryConditionOf returns 0 for any other word than the four.
func ExpiryConditionOf(word []byte) ExpiryCondition {
	if i := IndexOfWord(word, "nx", "xx", "gt", "lt"); i >= 0 {
		return 1 << i
	}
	return 0
}

// Allows reports whether the expiry time may go from old to next. An old one of 0 lies infinitely far ahead.
func (e ExpiryCondition) Allows(old, next int64) bool {
	if old == 0 {
		return e&(ifTTL|IfLater) == 0
	}
	return e&IfNoTTL == 0 && (e&IfLater == 0 || next > old) && (e&IfSooner == 0 || next < old)
}
