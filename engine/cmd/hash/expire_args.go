package hash

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// openFields reads "key FIELDS n field...". After an error there are no fields.
func openFields(tx *keyspace.Tx, args [][]byte, open func(*keyspace.Tx, []byte) (value.Hash, error)) (h value.Hash, fields [][]byte, err error) {
	h, err = open(tx, args[1])
	switch n, ok := resp.ParseInt(args[3]); {
	case err != nil:
		return h, nil, err
	case !resp.Is(args[2], "fields"):
		return h, nil, resp.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	case !ok || n < 1:
		return h, nil, resp.Error("ERR Number of fields must be a positive integer")
	case n != int64(len(args)-4):
		return h, nil, resp.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	return h, args[4:], nil
}

func parseFieldExpireAt(tx *keyspace.Tx, arg []byte, unit cmd.TimeUnit) (int64, error) {
	const latest = 1<<46 - 1 // as in Redis
	amount, err := cmd.ParseInt(arg)
	if err != nil {
		return 0, err
	}
	if amount < 0 {
		return 0, resp.Error("ERR invalid expire time, must be >= 0")
	}
	expireAt, ok := unit.ExpireAt(amount, tx.Keyspace.Now)
	if !ok || expireAt > latest {
		return 0, cmd.ErrExpireTime(tx)
	}
	return expireAt, nil
}

const (
	errFieldsTwice   resp.Error = "ERR FIELDS keyword specified multiple times"
	errFieldsMissing resp.Error = "ERR missing FIELDS argument"
)

// cutFields takes "n" and n groups of width words from the start of words, which follow FIELDS.
func cutFields(words [][]byte, width int, badCount resp.Error) (fields, rest [][]byte, err error) {
	n, ok := resp.ParseInt(words[0])
	if !ok || n < 1 || n > math.MaxInt32 {
		return nil, nil, badCount
	}
	if end := 1 + int(n)*width; end <= len(words) {
		return words[1:end], words[end:], nil
	}
	return nil, nil, resp.Error("ERR wrong number of arguments")
}

func errUnknownArgument(word []byte) error {
	return resp.Errorf("ERR unknown argument: %s", resp.BeforeNUL(word))
}

func parseExpiringFields(words [][]byte) (fields [][]byte, condition cmd.ExpiryCondition, err error) {
	for len(words) > 0 && err == nil {
		word := words[0]
		words = words[1:]
		switch {
		case cmd.ExpiryConditionOf(word) != 0:
			condition |= cmd.ExpiryConditionOf(word)
		case !resp.Is(word, "fields"):
			err = errUnknownArgument(word)
		case fields != nil:
			err = errFieldsTwice
		case len(words) < 2:
			err = resp.Error("ERR FIELDS requires at least numfields and one field argument")
		default:
			fields, words, err = cutFields(words, 1, "ERR Parameter `numFields` should be greater than 0")
		}
	}
	switch {
	case err != nil:
	case fields == nil:
		err = errFieldsMissing
	case condition&(condition-1) != 0:
		err = resp.Error("ERR Multiple condition flags specified")
	}
	return fields, condition, err
}

// fieldOptions is the arguments of HGETEX or HSETEX.
type fieldOptions struct {
	fields               [][]byte // with their values, for HSETEX
	timed                bool
	expireAt             int64
	plain                bool // PERSIST, or KEEPTTL
	ifMissing, ifPresent bool
}

func parseFieldOptions(tx *keyspace.Tx, words [][]byte, setting bool) (o fieldOptions, err error) {
	plainWord, shownWord, width := "persist", "PERSIST", 1
	if setting {
		plainWord, shownWord, width = "keepttl", "KEEPTTL", 2
	}
	for len(words) > 0 && err == nil {
		word := words[0]
		words = words[1:]
		switch unit, plain := cmd.UnitNamed(word), resp.Is(word, plainWord); {
		case (unit != cmd.NoUnit || plain) && (o.timed || o.plain):
			err = resp.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", shownWord)
		case plain:
			o.plain = true
		case unit != cmd.NoUnit && len(words) == 0:
			err = resp.Error("ERR missing expire time")
		case unit != cmd.NoUnit:
			o.expireAt, err = parseFieldExpireAt(tx, words[0], unit)
			o.timed, words = true, words[1:]
		case setting && (resp.Is(word, "fnx") || resp.Is(word, "fxx")):
			if o.ifMissing || o.ifPresent {
				err = resp.Error("ERR Only one of FXX or FNX arguments can be specified")
			}
			o.ifMissing, o.ifPresent = resp.Is(word, "fnx"), resp.Is(word, "fxx")
		case !resp.Is(word, "fields"):
			err = errUnknownArgument(word)
		case o.fields != nil:
			err = errFieldsTwice
		case len(words) == 0:
			err = resp.WrongArity(tx.Call.Spec.Name)
		default:
			o.fields, words, err = cutFields(words, width, "ERR invalid number of fields")
		}
	}
	if err == nil && o.fields == nil {
		err = errFieldsMissing
	}
	return o, err
}
