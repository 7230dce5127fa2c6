package generic

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func parseExpiryConditions(words [][]byte) (all cmd.ExpiryCondition, err error) {
	for _, word := range words {
		condition := cmd.ExpiryConditionOf(word)
		if condition == 0 {
			return 0, resp.Errorf("ERR Unsupported option %s", resp.BeforeNUL(word))
		}
		all |= condition
	}
	switch {
	case all&cmd.IfNoTTL != 0 && all != cmd.IfNoTTL:
		return 0, resp.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case all&cmd.IfLater != 0 && all&cmd.IfSooner != 0:
		return 0, resp.Error("ERR GT and LT options at the same time are not compatible")
	}
	return all, nil
}

func expire(tx *keyspace.Tx, args [][]byte, unit cmd.TimeUnit) error {
	condition, err := parseExpiryConditions(args[3:])
	if err != nil {
		return err
	}
	amount, err := cmd.ParseInt(args[2])
	if err != nil {
		return err
	}
	expireAt, ok := unit.ExpireAt(amount, tx.Keyspace.Now)
	if !ok {
		return cmd.ErrExpireTime(tx)
	}
	e := tx.DB.Edit(args[1])
	allowed := e.Exists() && condition.Allows(e.ExpireAt(), expireAt)
	if allowed {
		tx.DB.ExpireKey(args[1], e, expireAt)
	}
	tx.Out.Flag(allowed)
	return nil
}

func ttl(tx *keyspace.Tx, args [][]byte, unit cmd.TimeUnit) error {
	e := tx.Inspect(args[1])
	switch {
	case !e.Exists():
		tx.Out.Int(-2)
	case e.ExpireAt() == 0:
		tx.Out.Int(-1)
	default:
		amount := e.ExpireAt()
		if unit.IsRelative() {
			amount -= tx.Keyspace.Now
		}
		if unit.IsSeconds() {
			amount = amount/1000 + amount%1000/500
		}
		tx.Out.Int64(amount)
	}
	return nil
}

func persist(tx *keyspace.Tx, args [][]byte) error {
	e := tx.DB.Edit(args[1])
	tx.Out.Flag(e.Exists() && tx.DB.Persist(args[1], e))
	return nil
}
