package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var expireCommands = family{
	command.Expire:      inSeconds.binding((*session).expire),
	command.PExpire:     inMillis.binding((*session).expire),
	command.ExpireAt:    atSecond.binding((*session).expire),
	command.PExpireAt:   atMilli.binding((*session).expire),
	command.TTL:         inSeconds.binding((*session).ttl),
	command.PTTL:        inMillis.binding((*session).ttl),
	command.ExpireTime:  atSecond.binding((*session).ttl),
	command.PExpireTime: atMilli.binding((*session).ttl),
	command.Persist:     (*session).persist,
}

// A timeUnit is one of the four ways to give an expiry time.
type timeUnit uint8

const (
	noUnit timeUnit = iota
	inSeconds
	inMillis
	atSecond
	atMilli
)

var unitWords = [...]string{inSeconds: "ex", inMillis: "px", atSecond: "exat", atMilli: "pxat"}

func unitNamed(word []byte) timeUnit {
	for unit := inSeconds; unit <= atMilli; unit++ {
		if resp.Is(word, unitWords[unit]) {
			return unit
		}
	}
	return noUnit
}

func (u timeUnit) binding(run func(*session, [][]byte, timeUnit) error) handler {
	return func(c *session, args [][]byte) error { return run(c, args, u) }
}

func (u timeUnit) isSeconds() bool  { return u == inSeconds || u == atSecond }
func (u timeUnit) isRelative() bool { return u == inSeconds || u == inMillis }

// expireAt converts an amount to Unix milliseconds; ok is false if that overflows.
func (u timeUnit) expireAt(amount, now int64) (expireAt int64, ok bool) {
	if u.isSeconds() {
		if amount > math.MaxInt64/1000 || amount < math.MinInt64/1000 {
			return 0, false
		}
		amount *= 1000
	}
	if u.isRelative() {
		return amount + now, amount <= math.MaxInt64-now
	}
	return amount, true
}

// An expiryOption is EX, PX, EXAT or PXAT with its amount, or the one plain word that excludes them.
type expiryOption struct {
	unit   timeUnit
	amount []byte
	plain  bool
}

// parse takes such an option from the start of words and returns how many it used, 0 for none or a conflict.
func (o *expiryOption) parse(words [][]byte, plainWord string) (used int) {
	if unit := unitNamed(words[0]); unit != noUnit && len(words) > 1 && !o.plain && (o.unit == noUnit || o.unit == unit) {
		o.unit, o.amount = unit, words[1]
		return 2
	}
	if o.unit == noUnit && resp.Is(words[0], plainWord) {
		o.plain = true
		return 1
	}
	return 0
}

// expireAtFrom returns the expiry time that an option gives, or 0 if it gives none.
func (c *session) expireAtFrom(o expiryOption) (int64, error) {
	if o.unit == noUnit {
		return 0, nil
	}
	amount, err := parseInt(o.amount)
	if err != nil {
		return 0, err
	}
	expireAt, ok := o.unit.expireAt(amount, c.engine.now)
	if !ok || amount <= 0 {
		return 0, c.errExpireTime()
	}
	return expireAt, nil
}

func (c *session) errExpireTime() error {
	return resp.Errorf("ERR invalid expire time in '%s' command", c.call.Spec.Name)
}

// An expiryCondition is a set of NX, XX, GT and LT.
type expiryCondition uint8

const (
	ifNoTTL expiryCondition = 1 << iota
	ifTTL
	ifLater
	ifSooner
)

func expiryConditionOf(word []byte) expiryCondition {
	for i, name := range [...]string{"nx", "xx", "gt", "lt"} {
		if resp.Is(word, name) {
			return 1 << i
		}
	}
	return 0
}

// allows reports whether the expiry time may go from old to next. An old one of 0 lies infinitely far ahead.
func (e expiryCondition) allows(old, next int64) bool {
	if old == 0 {
		return e&(ifTTL|ifLater) == 0
	}
	return e&ifNoTTL == 0 && (e&ifLater == 0 || next > old) && (e&ifSooner == 0 || next < old)
}

func parseExpiryConditions(words [][]byte) (all expiryCondition, err error) {
	for _, word := range words {
		condition := expiryConditionOf(word)
		if condition == 0 {
			return 0, resp.Errorf("ERR Unsupported option %s", resp.BeforeNUL(word))
		}
		all |= condition
	}
	switch {
	case all&ifNoTTL != 0 && all != ifNoTTL:
		return 0, resp.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case all&ifLater != 0 && all&ifSooner != 0:
		return 0, resp.Error("ERR GT and LT options at the same time are not compatible")
	}
	return all, nil
}

func (c *session) expire(args [][]byte, unit timeUnit) error {
	condition, err := parseExpiryConditions(args[3:])
	if err != nil {
		return err
	}
	amount, err := parseInt(args[2])
	if err != nil {
		return err
	}
	expireAt, ok := unit.expireAt(amount, c.engine.now)
	if !ok {
		return c.errExpireTime()
	}
	e := c.db.edit(args[1])
	allowed := e.Exists() && condition.allows(e.ExpireAt(), expireAt)
	if allowed {
		c.db.expireKey(args[1], e, expireAt)
	}
	c.out.Flag(allowed)
	return nil
}

func (db *database) expireKey(key []byte, e hashtable.Entry, expireAt int64) {
	if expireAt <= db.engine.now {
		db.delete(key, e)
		return
	}
	db.keys.SetExpireAt(e, expireAt)
	db.changed(key, classGeneric, "expire")
}

func (c *session) ttl(args [][]byte, unit timeUnit) error {
	e := c.inspect(args[1])
	switch {
	case !e.Exists():
		c.out.Int(-2)
	case e.ExpireAt() == 0:
		c.out.Int(-1)
	default:
		amount := e.ExpireAt()
		if unit.isRelative() {
			amount -= c.engine.now
		}
		if unit.isSeconds() {
			amount = amount/1000 + amount%1000/500
		}
		c.out.Int64(amount)
	}
	return nil
}

func (c *session) persist(args [][]byte) error {
	e := c.db.edit(args[1])
	c.out.Flag(e.Exists() && c.db.persist(args[1], e))
	return nil
}

func (db *database) persist(key []byte, e hashtable.Entry) (hadTTL bool) {
	if e.ExpireAt() == 0 {
		return false
	}
	db.keys.SetExpireAt(e, 0)
	db.changed(key, classGeneric, "persist")
	return true
}
