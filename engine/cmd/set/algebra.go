package set

import (
	"cmp"
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func sunion(tx *keyspace.Tx, args [][]byte) error {
	operands, err := value.ReadSets(tx, args[1:])
	if err == nil {
		replyResult(tx, operands.Result(value.SetOperands.Union))
	}
	return err
}

func replyResult(tx *keyspace.Tx, result *value.Set) {
	defer result.Discard() // also if the reply is aborted
	replySet(tx, result)
}

// filteringSets makes SINTER if common is set, and else SDIFF.
func filteringSets(operation value.SetOperation, common bool) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		switch operands, err := value.ReadSets(tx, args[1:]); {
		case err != nil:
			return err
		case operands.CanFilter(common):
			start, n := tx.Out.Len(), 0
			operands.Filter(common, func(member []byte) bool {
				tx.Out.Bulk(member)
				n++
				return true
			})
			tx.Out.Wrap(start, resp.Set, n)
		default:
			replyResult(tx, operands.Result(operation))
		}
		return nil
	}
}

func storingSet(operation value.SetOperation) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		operands, err := value.ReadSets(tx, args[2:])
		if err == nil {
			tx.Out.Int(operands.Store(operation, args[1], tx.Call.Spec.Name))
		}
		return err
	}
}

func sinterCard(tx *keyspace.Tx, args [][]byte) error {
	keyCount, err := cmd.ParseAtLeast(args[1], 1, cmd.ErrNumKeys)
	if err != nil {
		return err
	}
	if keyCount > len(args)-2 {
		return resp.Error("ERR Number of keys can't be greater than number of args")
	}
	limit := 0
	for words := args[2+keyCount:]; len(words) > 0; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "limit") {
			return resp.ErrSyntax
		}
		limit, err = cmd.ParseAtLeast(words[1], 0, cmd.ErrNegativeLimit)
		if err != nil {
			return err
		}
	}
	operands, err := value.ReadSets(tx, args[2:2+keyCount])
	if err != nil {
		return err
	}
	tx.Out.Int(operands.CountCommon(cmp.Or(limit, math.MaxInt)))
	return nil
}

// algebraEstimator is for a command whose operands start at an index: 2 if it stores.
func algebraEstimator(result func(*keyspace.Tx, [][]byte) cmd.Size, index int) cmd.Estimator {
	return func(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
		return cmd.Estimate{Data: result(tx, args[index:]).Bytes}
	}
}
