// Package bloom serves RedisBloom's commands on Bloom filters.
package bloom

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.BFReserve: {Run: bloomReserve, Estimate: estimateBloomReserve},
	command.BFAdd:     {Run: func(tx *keyspace.Tx, args [][]byte) error { return bloomAdd(tx, args, false) }, Estimate: estimateBloomAdd},
	command.BFMAdd:    {Run: func(tx *keyspace.Tx, args [][]byte) error { return bloomAdd(tx, args, true) }, Estimate: estimateBloomAdd},
	command.BFExists:  {Run: func(tx *keyspace.Tx, args [][]byte) error { return bloomExists(tx, args, false) }},
	command.BFMExists: {Run: func(tx *keyspace.Tx, args [][]byte) error { return bloomExists(tx, args, true) }},
	command.BFInfo:    {Run: bloomInfo},
}

// filterIn returns nil for a missing key, or one of another type.
func filterIn(tx *keyspace.Tx, e hashtable.Entry) *bloom.Filter {
	if !e.Exists() || e.Kind() != keyspace.KindBloom {
		return nil
	}
	boxed, _ := tx.Keyspace.Objects.Of(e).(value.BloomObject)
	return boxed.Filter
}

type bloomOptions struct {
	errorRate           float64
	capacity, expansion int64
}

var defaultBloom = bloomOptions{errorRate: 0.01, capacity: 100, expansion: 2}

func createBloom(db *keyspace.DB, key []byte, o bloomOptions) (*bloom.Filter, error) {
	filter := bloom.New(db.Keyspace.Arena, o.expansion)
	if err := filter.Reserve(o.capacity, o.errorRate); err != nil {
		return nil, err
	}
	db.PutObject(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindBloom}, value.BloomObject{Filter: filter})
	return filter, nil
}

func (o *bloomOptions) parse(words [][]byte) (err error) {
	const loosestRate = 0.25
	rate, ok := resp.ParseFloat(words[0])
	o.capacity, err = cmd.ParseIntOr(words[1], "ERR bad capacity")
	switch {
	case !ok:
		return resp.Error("ERR bad error rate")
	case rate <= 0 || rate >= 1:
		return resp.Error("ERR error rate must be in the range (0.000000, 1.000000)")
	case err != nil:
		return err
	case o.capacity < 1 || o.capacity > 1<<30:
		return resp.Error("ERR capacity must be in the range [1, 1073741824]")
	}
	o.errorRate = min(rate, loosestRate)
	return o.parseGrowth(words[2:])
}

func (o *bloomOptions) parseGrowth(words [][]byte) (err error) {
	fixed, expands := false, false
	for i := 0; i < len(words) && err == nil; i++ {
		switch {
		case resp.Is(words[i], "nonscaling"):
			fixed = true
		case !resp.Is(words[i], "expansion"):
			err = resp.ErrSyntax
		case i+1 == len(words):
			err = resp.Error("ERR no expansion")
		default:
			i++
			o.expansion, err = cmd.ParseIntOr(words[i], "ERR bad expansion")
			expands = o.expansion != 0
		}
	}
	switch {
	case err != nil:
	case fixed && expands:
		err = resp.Error("Nonscaling filters cannot expand")
	case o.expansion < 0 || o.expansion > 32768:
		err = resp.Error("ERR expansion must be in the range [0, 32768]")
	case fixed:
		o.expansion = 0
	}
	return err
}

func bloomReserve(tx *keyspace.Tx, args [][]byte) error {
	if len(args) > 7 {
		return resp.WrongArity("bf.reserve")
	}
	o := defaultBloom
	if err := o.parse(args[2:]); err != nil {
		return err
	}
	e, err := tx.EditAs(args[1], keyspace.KindBloom)
	if e.Exists() {
		return resp.Error("ERR item exists")
	}
	if err == nil {
		_, err = createBloom(tx.DB, args[1], o)
	}
	if err != nil {
		return err
	}
	tx.DB.Changed(args[1], keyspace.ClassModule, "bf.reserve")
	tx.Out.OK()
	return nil
}

// bloomAdd ends its replies with an error at the first item that does not fit.
func bloomAdd(tx *keyspace.Tx, args [][]byte, many bool) error {
	e, err := tx.EditAs(args[1], keyspace.KindBloom)
	filter := filterIn(tx, e)
	if filter == nil && err == nil {
		filter, err = createBloom(tx.DB, args[1], defaultBloom)
	}
	if err != nil {
		return err
	}
	start, replies, changed := tx.Out.Len(), 0, false
	for _, item := range args[2:] {
		added, err := filter.Add(item)
		replies++
		if err != nil {
			tx.Out.Error(err)
			break
		}
		tx.Out.Bool(added)
		changed = changed || added
	}
	if many {
		tx.Out.Wrap(start, resp.Array, replies)
	}
	if changed {
		tx.DB.Changed(args[1], keyspace.ClassModule, "bf.add")
	}
	return nil
}

func bloomExists(tx *keyspace.Tx, args [][]byte, many bool) error {
	filter := filterIn(tx, tx.Read(args[1])) // another type holds no item
	if many {
		tx.Out.Array(len(args) - 2)
	}
	for _, item := range args[2:] {
		tx.Out.Bool(filter != nil && filter.Has(item))
	}
	return nil
}

func bloomInfo(tx *keyspace.Tx, args [][]byte) error {
	if len(args) > 3 {
		return resp.WrongArity("bf.info")
	}
	e, err := tx.ReadAs(args[1], keyspace.KindBloom)
	filter := filterIn(tx, e)
	if err != nil {
		return err
	}
	if filter == nil {
		return resp.Error("ERR not found")
	}
	capacity, items := filter.Totals()
	start, shown, all := tx.Out.Len(), 0, len(args) == 2
	for _, fact := range [...]struct {
		word, label string
		value       int64
	}{
		{"capacity", "Capacity", capacity},
		{"size", "Size", int64(filter.Bytes())},
		{"filters", "Number of filters", int64(len(filter.Layers))},
		{"items", "Number of items inserted", items},
		{"expansion", "Expansion rate", filter.Expansion},
	} {
		if !all && !resp.Is(args[2], fact.word) {
			continue
		}
		shown++
		if all || tx.Out.RESP3 {
			tx.Out.Status(fact.label)
		}
		if fact.word == "expansion" && fact.value == 0 {
			tx.Out.Null()
		} else {
			tx.Out.Int64(fact.value)
		}
	}
	switch {
	case shown == 0:
		return resp.Error("Invalid information value")
	case all || tx.Out.RESP3:
		tx.Out.Wrap(start, resp.Map, shown)
	default:
		tx.Out.Wrap(start, resp.Array, shown)
	}
	return nil
}

func estimateBloomReserve(_ *keyspace.Tx, args [][]byte) cmd.Estimate {
	o := defaultBloom
	if o.parse(args[2:]) != nil {
		return cmd.Estimate{}
	}
	return cmd.Estimate{Data: bloom.LayerBytes(o.capacity, o.errorRate/2)}
}

func estimateBloomAdd(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	if filter := filterIn(tx, tx.DB.Keys.Find(args[1])); filter != nil {
		return cmd.Estimate{Data: filter.GrowthBytes(len(args) - 2)}
	}
	return cmd.Estimate{}
}
